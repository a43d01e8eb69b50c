"""Crops for the click network to learn from, each with a mask that needs fixing."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from recipe import Recipe
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

from pmrseg.inference.predictor import Model
from pmrseg.inference.preprocessing import resize
from pmrseg.interactive.prompts import SIDE, standardised
from pmrseg.masks.example import Example
from pmrseg.models.library import find_model
from pmrseg.models.weights import load_network
from pmrseg.training.intensity_augmentation import augment_intensity, random_factor
from pmrseg.training.options import Augmentation
from pmrseg.training.spatial_augmentation import sample_crop

SHARES = {"skin": 0.37, "polyps": 0.33, "nuclei": 0.07, "vessels": 0.05, "lungs": 0.03}
_LONGEST = {"polyps": 256, "vessels": 700}  # crops are not averaged, so large ones would alias
_INTENSITY_AUGMENTATION = Augmentation(
    hue=0.08, saturation=1.7, tint=0.2, gamma=1.4, blur_px=1.5, noise=0.15
)
_ROWS, _COLUMNS = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j].astype(np.float32)
_MIDDLE = np.maximum(abs(_ROWS), abs(_COLUMNS)) < 0.55


@dataclass
class Scene:
    """One crop, with the right mask and the mask that the clicks have to fix."""

    image: np.ndarray  # standardised
    wanted: Tensor  # (SIDE, SIDE) shares of the object
    mask: np.ndarray
    clickable: np.ndarray


@dataclass(frozen=True)
class _Picture:
    stack: Tensor  # its channels, its mask, and a bundled model's logits
    objects: list[tuple[slice, slice]]


class Scenes:
    """Draws scenes from the bundled tasks' training images, and from shapes pasted onto them."""

    def __init__(self, data: Path) -> None:
        self._pictures = {task: _pictures(task, data) for task in SHARES}

    def __len__(self) -> int:
        return sum(map(len, self._pictures.values()))

    def draw(self, rng: np.random.Generator) -> Scene:
        task = rng.choice([*SHARES, "shapes"], p=[*SHARES.values(), 1 - sum(SHARES.values())])
        crop = self._pasted_shape(rng) if task == "shapes" else self._object_crop(task, rng)
        image, wanted, logits = _augmented(crop[:-2], rng), crop[-2], crop[-1]
        if task in ("polyps", "shapes") and rng.random() < 0.2:  # only the clicks can tell
            wanted = (4 * (_blurred(wanted, 13) - 0.5) + _waves(rng)).mul(8).sigmoid()
        strength = math.exp(rng.uniform(math.log(0.5), math.log(8)))
        mask = logits + rng.normal(0, 1.2) + strength * _waves(rng) > 0
        if rng.random() < 0.2:  # a large part was missed
            mask &= _waves(rng, most=4) > rng.normal(0, 0.5)
        if task == "vessels":
            mask &= logits > -4
        elif rng.random() < (0.5 if task == "shapes" else 0.22):
            mask[:] = False
        crowded = task in ("nuclei", "vessels")
        return Scene(standardised(image.numpy()), wanted, mask.numpy(), _MIDDLE | (not crowded))

    def _any(self, task: str, rng: np.random.Generator) -> _Picture:
        return self._pictures[task][rng.integers(len(self._pictures[task]))]

    def _object_crop(self, task: str, rng: np.random.Generator) -> Tensor:
        picture = self._any(task, rng)
        if task == "vessels":
            centre = rng.choice(np.argwhere(picture.stack[-2, ::4, ::4].numpy() > 0.5))[::-1] * 4
            return _crop(picture.stack, centre, np.full(2, 56 * random_factor(2, rng)), rng)
        rows, columns = picture.objects[rng.integers(len(picture.objects))]
        low, high = np.array([[columns.start, rows.start], [columns.stop, rows.stop]])
        far = rng.random() < (0.4 if task == "nuclei" else 0.15)
        room = 5 * random_factor(2.5, rng) if far else 1.5 * random_factor(1.7, rng)
        sides = np.maximum(high - low, (high - low).max() / 1.3) * room
        sides = (sides * [random_factor(1.15, rng), 1]).clip(24, 384)
        centre = (low + high) / 2 + rng.normal(0, 0.06, 2) * sides
        return _crop(picture.stack, centre, sides, rng)

    def _texture(self, rng: np.random.Generator) -> Tensor:
        stack = self._any(rng.choice(list(SHARES), p=[0.15, 0.25, 0.1, 0.35, 0.15]), rng).stack
        size = np.array(stack.shape[:0:-1])
        sides = size * rng.uniform(0.15, 0.7)
        crop = _crop(stack, rng.uniform(0.2, 0.8, 2) * size, sides, rng)
        return torch.from_numpy(standardised(crop[:-2].numpy()))

    def _pasted_shape(self, rng: np.random.Generator) -> Tensor:
        """Paste a blob onto a texture, to stand for the objects that no data set here holds."""
        image = self._texture(rng)
        radius = 0.15 * random_factor(3, rng) if rng.random() < 0.3 else rng.uniform(0.35, 0.8)
        centre = rng.normal(0, 0.1 + 0.25 * (radius < 0.3), 2).clip(-0.8, 0.8)
        for _ in range(rng.integers(3)):  # others, which are not meant
            image = self._paste(image, _shape(rng.uniform(-1, 1, 2), radius * 0.7, rng), rng)
        depth = _shape(centre, radius, rng)
        image = self._paste(image, depth, rng)
        if rng.random() < 0.35:  # a part within it
            core = _shape(centre + rng.normal(0, 0.1 * radius, 2), radius * 0.55, rng)
            image = self._paste(image, torch.minimum(core, depth), rng)
        return torch.cat([image, (depth + 0.5).clamp(0, 1)[None], (depth / 2).clamp(-8, 8)[None]])

    def _paste(self, image: Tensor, depth: Tensor, rng: np.random.Generator) -> Tensor:
        shift = rng.choice([-1, 1]) * rng.uniform(0.7, 4) + rng.normal(0, 0.7, (3, 1, 1))
        inner = self._texture(rng) if rng.random() < 0.4 else image
        shading = torch.from_numpy(shift).float() * (1 + 0.25 * _waves(rng))
        cover = (depth / (0.8 * random_factor(3.5, rng))).sigmoid()
        return image.lerp(inner * random_factor(1.6, rng) + shading, cover)


def _pictures(task: str, data: Path) -> list[_Picture]:
    models = []
    for kind in ("pmrnet", "polyresnet"):
        entry = find_model(f"{kind}-{task}")
        card = entry.card.with_preprocessing(tta_views=1)
        models.append(Model(load_network(entry), card, torch.device("cpu")))
    examples = (e for source in Recipe.of(task).data for e in source.open(data, "train").examples())
    return [
        _picture(example, models[number % 2], _LONGEST.get(task, math.inf))
        for number, example in enumerate(examples)
        if example.labels.any()
    ]


def _picture(example: Example, model: Model, longest: float) -> _Picture:
    pixels = torch.tensor(np.atleast_3d(example.picture).astype(np.float32)).permute(2, 0, 1)
    pixels = pixels.clamp(min=-1024)  # CT's padding
    pixels = (pixels - pixels.min()) / (pixels.max() - pixels.min())
    marked = torch.from_numpy(example.labels > 0)[None]
    stack = torch.cat([pixels, marked, model.logits(example.picture).clamp(-10, 10) + 10])
    scale = min(1, longest / max(stack.shape))
    stack = resize(stack, tuple(round(n * scale) for n in stack.shape[1:]))
    objects = ndimage.find_objects(ndimage.label(stack[-2].numpy() > 0.5)[0])
    longer = np.array([max(span.stop - span.start for span in box) for box in objects])
    kept = np.flatnonzero(longer > longer.max() / 5)  # JPEG left specks in some masks
    return _Picture(stack.half(), [objects[index] for index in kept])


def _crop(stack: Tensor, centre: np.ndarray, sides: np.ndarray, rng: np.random.Generator) -> Tensor:
    """Cut a turned crop that lies on the picture. `centre` and `sides` are (x, y) in pixels."""
    size = np.array(stack.shape[:0:-1])
    sides = np.minimum(sides, size)
    centre = np.clip(centre, sides / 2, size - sides / 2)
    axes = np.diag(rng.choice([-1.0, 1.0], 2))[rng.permutation(2)]
    if rng.random() < (0.7 if (sides < 0.8 * size).all() else 0.25):
        angle = rng.uniform(0, 2 * math.pi)
        axes = axes @ [[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]
    transform = np.column_stack([axes * (sides / size)[:, None], 2 * centre / size - 1])
    crop = sample_crop(transform, stack, SIDE)
    crop[-1] -= 10  # stored from 0, so that what lies off the picture is background
    return crop


def _augmented(image: Tensor, rng: np.random.Generator) -> Tensor:
    if rng.random() < 0.08:
        image = image.mean(0, keepdim=True)
    image = augment_intensity(image, float(image.std()), _INTENSITY_AUGMENTATION, rng)
    if rng.random() < 0.1:
        image = image[rng.permutation(3)] * rng.choice([-1, 1])
    return image


def _waves(rng: np.random.Generator, most: int = 7) -> Tensor:
    """Make a smooth random field whose deviation is about 1."""
    coarse = torch.from_numpy(
        rng.standard_normal((1, 1, *rng.integers(3, most + 1, 2)), np.float32)
    )
    return F.interpolate(coarse, (SIDE, SIDE), mode="bicubic")[0, 0]


def _blurred(plane: Tensor, width: int) -> Tensor:
    return torch.from_numpy(ndimage.uniform_filter(plane.numpy(), width))


def _shape(centre: np.ndarray, radius: float, rng: np.random.Generator) -> Tensor:
    """Draw a random blob, as each pixel's signed distance from its outline, positive inside."""
    rows, columns = _ROWS - float(centre[0]), _COLUMNS - float(centre[1])
    angle, roughness = np.arctan2(rows, columns), 0.35 * rng.random() ** 2
    outline = 1 + sum(
        rng.normal(0, roughness / lobes) * np.cos(lobes * angle + rng.uniform(0, 2 * math.pi))
        for lobes in range(2, 7)
    )
    return torch.from_numpy((radius * outline - np.hypot(rows, columns)) * SIDE / 2).float()
