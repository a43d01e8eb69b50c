"""The base of everything that is validated and stored as JSON."""

import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """An immutable set of fields, which refuses any that it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a JSON file, which an editor may have saved with a byte order mark or in UTF-16."""
        return cls.model_validate(json.loads(path.read_bytes()))

    def as_json(self) -> bytes:
        """Return JSON that, unlike pydantic's own, can carry file names that are not Unicode."""
        return json.dumps(self.model_dump(), default=str).encode()
