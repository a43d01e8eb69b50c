"""How the frames of a DICOM case are arranged into slices, volumes or a cine loop."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pmrseg.core.words import counted
from pmrseg.io.dicom.frames import Place

SAME_PLACE_MM = 0.01
_PARALLEL_WITHIN = 0.011  # in each direction cosine
_NO_VOLUME = (
    "The frames do not form whole, parallel stacks, so each is measured alone and there is no "
    "volume."
)


@dataclass(frozen=True)
class Layout:
    """Which stored frame goes where in a scan's array."""

    frames: np.ndarray  # each plane's stored frame, with an axis for each letter of `axes`
    axes: str  # those before YX
    places: Sequence[Place] = ()  # of the slices of one volume
    warnings: tuple[str, ...] = ()

    @classmethod
    def unplaced(cls, count: int, axis: str = "F", warnings: tuple[str, ...] = ()) -> Layout:
        """Keep frames that have no position in their stored order, along one axis."""
        if count == 1:
            return cls(np.array(0), "")
        return cls(np.arange(count), axis, warnings=warnings)


def arrange(places: Sequence[Place], volume_key: Callable[[int], tuple[object, ...]]) -> Layout:
    """Sort placed frames into one volume, or into several that share their slices' positions."""
    kept = _parallel_frames(places)
    if len(kept) < 0.8 * len(places):
        return Layout.unplaced(len(places), warnings=(_NO_VOLUME,))
    normal = places[kept[0]].axes[2]
    ranks = position_ranks([places[frame].origin @ normal for frame in kept])
    by_position: list[list[int]] = [[] for _ in range(max(ranks) + 1)]
    for frame, rank in zip(kept, ranks, strict=True):
        by_position[rank].append(frame)
    if len({len(frames) for frames in by_position}) > 1:
        return Layout.unplaced(len(places), warnings=(_NO_VOLUME,))
    if (np.diff([frames[0] for frames in by_position]) < 0).all():
        by_position.reverse()  # a file that is stored from the other end stays so
    if len(by_position[0]) > 1:
        by_position = [sorted(frames, key=volume_key) for frames in by_position]

    table = np.array(by_position).T
    axes = "".join(axis for axis, length in zip("TZ", table.shape, strict=True) if length > 1)
    warnings = []
    if len(kept) < len(places):
        others = counted(len(places) - len(kept), "frame")
        warnings.append(f"Only the main stack is used, without {others} in other planes.")
    return Layout(
        table.squeeze(), axes, [places[frame] for frame in table[0].tolist()], tuple(warnings)
    )


def position_ranks(depths: Sequence[float]) -> list[int]:
    """Number the distinct positions along a normal from 0, in rising order."""
    order = np.argsort(depths)
    is_new = np.diff(np.asarray(depths)[order], prepend=-np.inf) > SAME_PLACE_MM
    ranks = np.empty(len(order), int)
    ranks[order] = np.cumsum(is_new) - 1
    return list(ranks.tolist())


def _parallel_frames(places: Sequence[Place]) -> list[int]:
    """List the frames that have the commonest orientation."""
    cosines = np.array([place.axes[:2].ravel() for place in places])
    rounded = [tuple(row) for row in cosines.round(2).tolist()]
    commonest = Counter(rounded).most_common(1)[0][0]
    differences = np.abs(cosines - cosines[rounded.index(commonest)]).max(1)
    return list(np.flatnonzero(differences < _PARALLEL_WITHIN).tolist())
