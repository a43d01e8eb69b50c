"""File → Open Sample."""

from typing import Any

from skimage import data


def retina() -> list[tuple[Any, dict[str, Any], str]]:
    """Return a healthy left eye (Mikael Häggström, CC0), from scikit-image's wheel."""
    return [(data.retina(), {"name": "retina", "rgb": True}, "image")]
