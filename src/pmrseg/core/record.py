"""The base of everything that is validated and stored as JSON."""

import json

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def as_json(self) -> bytes:
        """Unlike pydantic's own JSON, this carries file names that are not valid Unicode."""
        return json.dumps(self.model_dump(), default=str).encode()
