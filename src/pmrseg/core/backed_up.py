"""JSON files that survive damage: each carries a checksum, and has a backup beside it."""

import itertools
import json
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pmrseg.core.errors import StorageError, explained
from pmrseg.core.files import write_atomically
from pmrseg.core.record import Record

_DAMAGED_FOLDER = "damaged"


def backup_path(path: Path) -> Path:
    """Return where a file's backup lies."""
    return path.with_suffix(".bak")


def write_with_backup(path: Path, record: Record) -> None:
    """Write a record, and then its backup, into a folder that exists."""
    fields = json.loads(record.as_json())
    content = json.dumps(fields | {"checksum": _checksum(fields)}, indent=2).encode()
    write_atomically(path, content, make_folder=False)
    write_atomically(backup_path(path), content, make_folder=False)


def read_with_backup[R: Record](
    kind: type[R], path: Path, *, check_backup: bool = True
) -> tuple[R | None, list[Path]]:
    """Return the record from a file or else from its backup, and the files that are damaged.

    A missing file counts as damaged only if its backup shows that it was there.
    """
    records, damaged = [], []
    for candidate in (path, backup_path(path)):
        try:
            records.append(kind.model_validate(read_fields(candidate)))
        except FileNotFoundError:
            if candidate == path and backup_path(path).exists():
                damaged.append(path)
        except ValueError:
            damaged.append(candidate)
        if records and not check_backup:
            break
    return (records[0] if records else None), damaged


def read_fields(path: Path) -> dict[str, Any]:
    """Return a file's JSON object. Raise ValueError if it has a checksum that does not fit it."""
    try:
        fields = json.loads(path.read_bytes())
    except FileNotFoundError, NotADirectoryError:
        raise FileNotFoundError(path) from None
    except OSError:  # it may well be whole, so it must not be taken for damaged
        with explained(StorageError, f"{path} could not be read"):
            raise
    if not isinstance(fields, dict):
        raise ValueError("it holds no JSON object")
    stated = fields.pop("checksum", None)
    if stated is not None and stated != _checksum(fields):
        raise ValueError("its checksum does not fit")
    return fields


def copy_to_damaged_folder(paths: Iterable[Path], folder: Path) -> None:
    """Copy damaged files into `folder`/damaged, so that their repair overwrites nothing."""
    for path in filter(Path.is_file, paths):
        with explained(StorageError, f"The damaged {path.name} could not be set aside"):
            (folder / _DAMAGED_FOLDER).mkdir(exist_ok=True)
            copies = (folder / _DAMAGED_FOLDER / f"{n}-{path.name}" for n in itertools.count(1))
            write_atomically(next(copy for copy in copies if not copy.exists()), path.read_bytes())


def describe_damage(paths: Iterable[Path], owner: str) -> str:
    """Return the sentence that reports damaged files."""
    names = ", ".join(path.name for path in paths)
    return f"Found damage to {names} of {owner}. Such files are set aside in “{_DAMAGED_FOLDER}”."


def _checksum(fields: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(fields, sort_keys=True).encode())
