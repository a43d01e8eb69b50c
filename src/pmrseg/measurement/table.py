"""Rows of figures, as a CSV file that a spreadsheet opens rightly, and in words."""

import csv
import io
import re
from collections.abc import Sequence

from pmrseg.measurement.measurements import Row

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_FIRST = ("case", "approved", "model", "frame", "class", "object", "count")
_UNITS = {
    "mm": "mm",
    "mm2": "mm²",
    "ml": "ml",
    "px": "px",
    "px2": "px²",
    "px3": "px³",
    "percent": "%",
}


def columns(rows: Sequence[Row]) -> list[str]:
    """List the rows' keys in a table's order. Millimetres and pixels never share a column."""
    names = dict.fromkeys(name for row in rows for name in row)
    first = [name for name in _FIRST if name in names]
    rest = [name for name in names if name not in _FIRST]
    return first + sorted(rest, key=lambda name: name == "warnings")


def heading(column: str) -> str:
    """Put a column's key into words, as in "Area (mm²)"."""
    name, _, unit = column.rpartition("_")
    text = f"{name} ({_UNITS[unit]})" if unit in _UNITS else column
    return text[0].upper() + text[1:].replace("_", " ")


def cell_text(value: str | float | None) -> str:
    """Round a figure for reading."""
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return "" if value is None else str(value)


def encode_csv(rows: Sequence[Row]) -> bytes:
    """Encode a table so that a spreadsheet shows every name as text, and runs none."""
    text = io.StringIO()
    writer = csv.DictWriter(text, columns(rows) or ["case"])
    writer.writeheader()
    writer.writerows({name: _inert(value) for name, value in row.items()} for row in rows)
    # Without the byte order mark, Excel garbles names that are not ASCII.
    return text.getvalue().encode("utf-8-sig", errors="replace")


def _inert(value: str | float | None) -> str | float | None:
    if isinstance(value, str):
        return "'" + value if _FORMULA.match(value) else value
    return float(f"{value:.7g}") if isinstance(value, float) else value
