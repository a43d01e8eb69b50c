"""A study's measurements: two tables, and one page that holds its own pictures."""

import base64
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from importlib.metadata import version

import numpy as np
from PIL import Image

from pmrseg.core.words import counted
from pmrseg.measurement.measurements import Measurements, Row
from pmrseg.measurement.table import cell_text, columns, encode_csv, heading

FILES = ("measurements.csv", "objects.csv", "report.html")
PICTURE_PX = 560

_STYLE = """
body { font: 15px/1.5 sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em }
section { break-inside: avoid; border-top: 1px solid #bbb }
h3 { overflow-wrap: anywhere }
img { max-width: 100%; display: block; margin-bottom: 0.6em }
table { border-collapse: collapse; margin-bottom: 1em }
th, td { padding: 0.2em 0.7em; text-align: right; border-bottom: 1px solid #ddd }
"""
_HOW = (
    "An object is a connected region of one class, diagonal neighbours included, or else a "
    "numbered instance. Area and volume count its pixels. Perimeter and surface follow Crofton's "
    "formula, and the longest diameter is the greatest distance across the object, in three "
    "dimensions for a volume. Mean intensity is in the image's own values, averaged over its "
    "colours or channels unless one was chosen. For vessels, length is that of the skeleton, mean "
    "width is area over length, and density is their share of the image, less any black surround. "
    "Figures are in millimetres where the pixel spacing was in the file or was calibrated, and "
    "otherwise in pixels (px)."
)


@dataclass(frozen=True)
class Sheet:
    """One case's figures and picture."""

    name: str
    approved: str  # yes, partly, no, or unknown for a mask from elsewhere
    model: str
    found: Measurements
    jpeg: bytes

    def rows(self, own: list[Row]) -> list[Row]:
        """Add to some rows whose they are, and what was said on reading the files."""
        lead: Row = {"case": self.name, "approved": self.approved, "model": self.model}
        warned: Row = {"warnings": " ".join(self.found.warnings)} if self.found.warnings else {}
        return [lead | row | warned for row in own]


def as_jpeg(picture: np.ndarray) -> bytes:
    """Encode an (H, W, 3) picture at the report's size."""
    image, content = Image.fromarray(picture), io.BytesIO()
    image.thumbnail((PICTURE_PX, PICTURE_PX))
    image.save(content, "JPEG", quality=85, subsampling=0)
    return content.getvalue()


def encode_report(sheets: Sequence[Sheet], left_out: int) -> dict[str, bytes]:
    """Make the content of each of `FILES`."""
    classes = [row for sheet in sheets for row in sheet.rows(sheet.found.classes)]
    objects = [row for sheet in sheets for row in sheet.rows(sheet.found.objects)]
    page = (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>Measurements</title>'
        f"<style>{_STYLE}</style><h1>Measurements</h1>"
        "<p><b>From research software, not a certified medical device.</b></p>"
        f"<h2>Methods</h2><p>{escape(_methods(sheets, left_out))}</p><h2>Cases</h2>"
        f"{''.join(map(_section, sheets))}</html>"
    )
    contents = encode_csv(classes), encode_csv(objects), page.encode(errors="replace")
    return dict(zip(FILES, contents, strict=True))


def _methods(sheets: Sequence[Sheet], left_out: int) -> str:
    models = Counter(sheet.model for sheet in sheets if sheet.model)
    made = " and ".join(f"{name} ({counted(count, 'mask')})" for name, count in models.items())
    states = Counter(sheet.approved for sheet in sheets)
    sentences = [f"PMR Segment {version('napari-pmrseg')} measured {counted(len(sheets), 'case')}."]
    if left_out:
        sentences.append(f"It left out {left_out} that were skipped, unreadable or without a mask.")
    if made:
        sentences.append(f"Masks were predicted slice by slice or picture by picture with {made}.")
    if states["unknown"]:
        sentences.append("It is not recorded whether a person checked the masks.")
    else:
        in_part = f", and {states['partly']} in part" if states["partly"] else ""
        masks = counted(len(sheets), "mask")
        sentences.append(f"A person approved {states['yes']} of {masks} as a whole{in_part}.")
    return " ".join([*sentences, _HOW])


def _section(sheet: Sheet) -> str:
    names = columns(sheet.found.classes)
    head = "".join(f"<th>{escape(heading(name))}</th>" for name in names)
    body = "".join(
        "<tr>" + "".join(f"<td>{escape(cell_text(row.get(name)))}</td>" for name in names) + "</tr>"
        for row in sheet.found.classes
    )
    warnings = "".join(f"<p><b>Note:</b> {escape(text)}</p>" for text in sheet.found.warnings)
    picture = base64.b64encode(sheet.jpeg).decode()
    return (
        f"<section><h3>{escape(sheet.name)}</h3><p>Approved: {sheet.approved}.</p>{warnings}"
        f'<img alt="The mask on its image" src="data:image/jpeg;base64,{picture}">'
        f"<table><tr>{head}</tr>{body}</table></section>"
    )
