"""The base of everything that is validated and stored as JSON."""

import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Also as a text editor saves it, with a byte order mark or in UTF-16."""
        return cls.model_validate(json.loads(path.read_bytes()))

    def as_json(self) -> bytes:
        """Unlike pydantic's own JSON, this carries file names that are not valid Unicode."""
        return json.dumps(self.model_dump(), default=str).encode()
