"""A model as a bioimage.io package, in format 0.5."""

import hashlib
import io
import json
import re
import zipfile
from typing import Any

import numpy as np
import scipy
import torch

from pmrseg.inference.acceleration.device import CPU
from pmrseg.inference.predictor import Model
from pmrseg.interop.onnx_graph import OPSET
from pmrseg.models.library import ModelEntry
from pmrseg.models.weights import load_network
from pmrseg.nets.base import with_background

_SIDE = 128
_CAUTION = "Research software, not a certified medical device."
_USE = (
    "The input is a whole image in its own values, with a grey one repeated in all three channels, "
    "and CT in Hounsfield units. The model scales it by itself, so do not cut it into tiles. The "
    "output is the probability of the background and of each class."
)


def package(entry: ModelEntry, onnx: bytes) -> bytes:
    """Zip a model's ONNX file with its description, and with a test input and output."""
    card, picture = entry.card, _test_picture(entry)
    card = card.model_copy(update={"drops_specks": False})  # ONNX cannot find objects
    logits = Model(load_network(entry), card, CPU, torch.float32).logits(picture)
    about = "\n".join(f"- {heading}: {text}" for heading, text in card.describe())
    files = {
        "weights.onnx": onnx,
        "test_input.npy": _npy(np.moveaxis(picture, 2, 0)[None]),
        "test_output.npy": _npy(with_background(logits).softmax(0)[None].numpy()),
        "README.md": "\n\n".join(
            [f"# {entry.name}", _CAUTION, _USE, "# Validation", about]
        ).encode(),
    }

    def file(name: str) -> dict[str, str]:
        return {"source": name, "sha256": hashlib.sha256(files[name]).hexdigest()}

    def tensor(name: str, test: str, channels: list[str], sizes: list[Any]) -> list[dict[str, Any]]:
        axes = [
            {"type": "batch", "size": 1},
            {"type": "channel", "channel_names": channels},
            *({"type": "space", "id": a, "size": s} for a, s in zip("yx", sizes, strict=True)),
        ]
        return [{"id": name, "axes": axes, "test_tensor": file(test)}]

    any_size = [{"min": 16, "step": 1}] * 2
    same_size = [{"tensor_id": "image", "axis_id": axis} for axis in "yx"]
    labels = [f"class_{number}" for number in range(1, len(card.classes) + 1)]
    description = {
        "format_version": "0.5.4",
        "type": "model",
        "name": "PMR Segment " + re.sub(r"[^A-Za-z0-9_\- ()]", "_", entry.name)[:50],
        "description": f"{card.summary()[:900]} {_CAUTION}".strip(),
        "documentation": "README.md",
        "tags": ["2d", "semantic-segmentation"],
        "inputs": tensor("image", "test_input.npy", ["red", "green", "blue"], any_size),
        "outputs": tensor("probabilities", "test_output.npy", ["background", *labels], same_size),
        "weights": {"onnx": file("weights.onnx") | {"opset_version": OPSET}},
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rdf.yaml", json.dumps(description, indent=2))  # JSON is YAML too
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def _test_picture(entry: ModelEntry) -> np.ndarray:
    """Simulate a picture, as a package is for sharing and must hold no patient's."""
    noise = np.random.default_rng(0).standard_normal((_SIDE, _SIDE, 1))
    shades = scipy.special.expit(60 * scipy.ndimage.gaussian_filter(noise, 4) - 3)
    if entry.card.preprocessing.intensity == "hounsfield":
        return np.repeat(40 - 900 * shades, 3, axis=2).astype(np.float32)
    return (40 + shades * [200, 150, 120]).astype(np.float32)


def _npy(array: np.ndarray) -> bytes:
    content = io.BytesIO()
    np.save(content, np.ascontiguousarray(array))
    return content.getvalue()
