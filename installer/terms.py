"""Write the terms that the installer shows, from the licence and the bundled models' own cards."""

import json
import textwrap
from collections import defaultdict
from pathlib import Path

from safetensors import safe_open

WARNING = "PMR Segment is research software, not a certified medical device."
MODELS = "The models that come with PMR Segment have terms of their own."
LIBRARIES = (
    "This installer also holds Python and other people's libraries. Their licences are installed "
    "with them, in folders whose names end in .dist-info. Qt and PySide6 are under the GNU Lesser "
    "General Public License, version 3, which is installed as qt-licence.txt. You may "
    "replace them, and their source is at https://code.qt.io."
)


def installer_terms(root: Path) -> str:
    """Return the terms as plain text, for the repository at `root`."""
    models_by_terms = defaultdict(list)
    for path in sorted((root / "src/pmrseg/weights").rglob("*.safetensors")):
        with safe_open(path, "numpy") as file:
            card = json.loads(file.metadata()["pmrseg.card"])
        models_by_terms[card["terms"]].append(path.stem)

    paragraphs = [WARNING, MODELS]
    for terms, models in models_by_terms.items():
        paragraphs.append(f"{', '.join(models)}: {terms}")
    paragraphs += [LIBRARIES, "PMR Segment's own code is under this licence:"]
    wrapped = [textwrap.fill(text, 78, break_on_hyphens=False) for text in paragraphs]
    return "\n\n".join([*wrapped, (root / "LICENSE").read_text(encoding="utf-8")])
