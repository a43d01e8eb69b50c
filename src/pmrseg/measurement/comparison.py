"""Comparing two folders of masks for the same images, such as two readers'."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

import numpy as np

from pmrseg.core.classes import Classes
from pmrseg.core.errors import ImageError, collecting
from pmrseg.core.files import PathLike
from pmrseg.core.progress import OnProgress, each, ignore_progress, subrange
from pmrseg.imaging.scan import MAX_MM, Scan
from pmrseg.io.listing import list_cases
from pmrseg.io.masks.interpretation import Interpretation, MaskOptions
from pmrseg.io.masks.naming import is_made_up
from pmrseg.io.masks.survey import MaskSet
from pmrseg.io.reading import read_case
from pmrseg.masks.example import IGNORE_LABEL
from pmrseg.masks.labels import LabelKind
from pmrseg.measurement.agreement import Agreement, Reliability
from pmrseg.measurement.ruler import Ruler, checked_spacing


@dataclass(frozen=True)
class ClassAgreement:
    """How two masks agree on one class of one case. See `Agreement` for the three figures."""

    case: str
    frame: int  # from 0, where a case has several time points or frames
    name: str  # of the class
    unit: str  # "mm", or "px" where the spacing is not known
    dice: float
    hd95: float | None
    surface_dice: float
    sizes: tuple[float, float]  # the two masks' areas or volumes
    size_unit: str  # such as "mm2" or "px3"


@dataclass
class Comparison:
    """What `compare` found. Each mean is taken within a case first, and then over the cases.

    Attributes
    ----------
    rows : list of ClassAgreement
        One for each class of each case.
    remarks : list of str
        How the masks were read, and which files have no partner.
    problems : list of str
        A sentence for each file that could not be used.
    """

    rows: list[ClassAgreement] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def unit(self) -> str:
        """The unit of `hd95` and `surface_dice`. Where cases differ, those in "mm" count."""
        return "mm" if any(row.unit == "mm" for row in self.rows) else "px"

    def means(self, name: str | None = None) -> dict[str, float | None]:
        """Return the mean "dice", "hd95" and "surface_dice" of one class, or of all."""
        by_case, unit = defaultdict(list), self.unit
        for row in self.rows:
            if name is None or row.name == name:
                by_case[row.case].append(row)
        dice, hd95, surface_dice = [], [], []
        for rows in by_case.values():
            # A class that neither mask has would flatter the rest.
            marked = [row for row in rows if any(row.sizes)] or rows
            in_unit = [row for row in marked if row.unit == unit]
            dice.append(_mean([row.dice for row in marked]))
            hd95.append(_mean([row.hd95 for row in in_unit]))
            surface_dice.append(_mean([row.surface_dice for row in in_unit]))
        return {"dice": _mean(dice), "hd95": _mean(hd95), "surface_dice": _mean(surface_dice)}

    def reliability(self) -> dict[tuple[str, str], Reliability]:
        """Return how alike the sizes are, for each class and unit of size that has enough cases."""
        sizes: dict[tuple[str, str], dict[str, list[tuple[float, float]]]] = {}
        for row in self.rows:
            sizes.setdefault((row.name, row.size_unit), {}).setdefault(row.case, []).append(
                row.sizes
            )
        found = {}
        for key, by_case in sizes.items():
            # The frames of one case are not independent, so they count once.
            pairs = [np.mean(frames, axis=0).tolist() for frames in by_case.values()]
            if reliability := Reliability.of(pairs):
                found[key] = reliability
        return found


def compare(
    images: PathLike,
    masks: PathLike,
    other_masks: PathLike,
    *,
    tolerance: float = 1.0,
    classes: Sequence[str] = (),
    labels: MaskOptions | LabelKind | None = None,
    pixel_mm: float | None = None,
    on_progress: OnProgress = ignore_progress,
) -> Comparison:
    """Find how well two sets of masks agree, for each case and class.

    Parameters
    ----------
    images : path
        An image, or a folder of images. Distances follow their spacing.
    masks, other_masks : path
        Two folders of masks. Their classes are matched by name.
    tolerance : float
        For the surface Dice, in millimetres, or in pixels where the spacing is not known.
    classes : sequence of str
        Names for the labels 1, 2, ...
    labels : MaskOptions or {"classes", "instances"}, optional
        What the masks' numbers mean. Numbered objects are compared as one class.
    pixel_mm : float, optional
        The width of a pixel in millimetres, for the images whose files give none.
    on_progress : callable
        It is called with a `Progress` now and then.

    Returns
    -------
    Comparison
        It has the `rows`, their `means()` and the `reliability()` of the sizes.
    """
    if not 0 <= tolerance <= MAX_MM:
        raise ImageError(f"The tolerance is a distance from 0 to {MAX_MM}.")
    spacing = None if pixel_mm is None else checked_spacing((pixel_mm, pixel_mm))
    listing = list_cases([Path(images)])
    first = MaskSet.survey(listing, [Path(masks)], subrange(on_progress, 0, 3))
    second = MaskSet.survey(listing, [Path(other_masks)], subrange(on_progress, 1, 3))
    readings = _interpret_alike(first, second, MaskOptions.of(labels, classes))
    both = readings[0].classes.including(readings[1].classes)

    found, partners = Comparison(), dict(second.pairs)
    pairs = [(image, mask) for image, mask in first.pairs if image in partners]
    for image, mask in each(pairs, subrange(on_progress, 2, 3)):
        with collecting(found.problems, image.about):
            scan = read_case(image)
            one = readings[0].read(mask, scan).class_labels(both)
            other = readings[1].read(partners[image], scan).class_labels(both)
            ruler = Ruler.of(scan, None if scan.spacing_mm else spacing)
            found.rows += list(_rows(image.name, scan, one, other, both, ruler, tolerance))
    found.problems = list(dict.fromkeys([*first.problems, *second.problems, *found.problems]))
    if not found.rows:
        raise ImageError(next(iter(found.problems), "No image has a mask in both folders."))
    for reading, own in zip(readings, (first, second), strict=True):
        found.remarks += [reading.describe(), *own.warnings, *own.unpaired]
    found.remarks = [*dict.fromkeys(found.remarks), *_left_out(found)]
    return found


def _interpret_alike(
    first: MaskSet, second: MaskSet, labels: MaskOptions
) -> tuple[Interpretation, Interpretation]:
    """Where only one set names its classes, the other's numbers stand for those."""
    one, other = first.interpret(labels), second.interpret(labels)
    if all(map(is_made_up, one.classes.names)) and not all(map(is_made_up, other.classes.names)):
        one = first.interpret(labels, other.classes)
    else:
        other = second.interpret(labels, one.classes)
    if not one.classes.shares_a_name(other.classes):
        raise ImageError(
            f"The two folders share no class: one has {', '.join(one.classes.names)}, "
            f"and the other has {', '.join(other.classes.names)}."
        )
    return one, other


def _rows(
    case: str,
    scan: Scan,
    one: np.ndarray,
    other: np.ndarray,
    classes: Classes,
    ruler: Ruler,
    tolerance: float,
) -> Iterator[ClassAgreement]:
    axes = 3 if ruler.is_volume else 2
    for number, frame in enumerate(np.ndindex(scan.mask_shape[:-axes])):
        judged = (one[frame] != IGNORE_LABEL) & (other[frame] != IGNORE_LABEL)
        for label, name in enumerate(classes.names, start=1):
            own, others = (one[frame] == label) & judged, (other[frame] == label) & judged
            found = Agreement.of(own, others, ruler, tolerance)
            yield ClassAgreement(
                case=case,
                frame=number,
                name=name,
                unit=ruler.unit,
                dice=found.dice,
                hd95=found.hd95,
                surface_dice=found.surface_dice,
                sizes=(_size(own, ruler), _size(others, ruler)),
                size_unit=f"{ruler.unit}{axes}",
            )


def _size(marked: np.ndarray, ruler: Ruler) -> float:
    by_slice = np.count_nonzero(marked.reshape(-1, math.prod(marked.shape[-2:])), axis=1)
    return float(by_slice @ ruler.pixel_sizes)


def _left_out(found: Comparison) -> Iterator[str]:
    unit = found.unit
    in_pixels = {row.case for row in found.rows if row.unit != unit}
    if in_pixels:
        yield f"The mean distances leave out the images with no spacing: {len(in_pixels)}."
    one_sided = [row for row in found.rows if any(row.sizes) and not all(row.sizes)]
    if one_sided:
        yield f"HD95 leaves out the structures that only one mask has: {len(one_sided)}."


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
