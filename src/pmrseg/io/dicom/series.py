"""Which DICOM files belong together, and in what order."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from pmrseg.io.dicom.instance import VOLUME_TAGS, Instance
from pmrseg.io.dicom.layout import position_ranks
from pmrseg.io.dicom.peek import peek, text
from pmrseg.io.dicom.spacing import is_same_spacing
from pmrseg.io.limits import damage_named

_JITTER = 2e-3  # by which a direction cosine may differ between the slices of one stack
# Where makers keep what the standard tags leave out. They are read only if those do not suffice.
_MAKERS_TAGS = {
    0x0019100C: "Siemens b-value",
    0x0019100E: "Siemens gradient",
    0x0043102F: "GE image type",
    0x00431039: "GE b-value",
    0x20011003: "Philips b-value",
    0x20011008: "Philips phase",
    0x20051413: "Philips gradient",
    0x20051429: "Philips label",
}


@dataclass(frozen=True)
class Stack:
    """The files of one case, in order."""

    slices: list[Instance]
    key: str  # names its work, so it must stay the same from release to release


def stacks(instances: Iterable[Instance]) -> list[Stack]:
    """Group one folder's files into cases. Each echo, phase or b-value of a series is its own."""
    found, slices, parts = [], [], []
    for instance in instances:
        if instance.depth is not None:
            slices.append(instance)
        elif instance.tags.get("ConcatenationUID"):
            parts.append(instance)
        else:
            found.append(Stack([instance], instance.path.name))
    # The parts of a concatenation are one multi-frame file that was cut up.
    for name, members in grouped(parts, lambda part: text(part.tags["ConcatenationUID"])).items():
        found.append(Stack(members, stack_key(members, name, 0)))
    for layout, members in _by_layout(slices).items():
        volumes = [volume for part in _by_pixel_size(members) for volume in _volumes(part)]
        for number, volume in enumerate(volumes):
            found.append(Stack(by_depth(volume), stack_key(volume, layout, number)))
    return found


def stack_key(members: list[Instance], layout: str, number: int) -> str:
    """Name a stack's work: after its file if there is one, and otherwise by a checksum."""
    if len(members) == 1:
        return members[0].path.name
    return "series-" + hashlib.sha256(f"{layout} {number}".encode()).hexdigest()[:12]


def by_depth(slices: list[Instance]) -> list[Instance]:
    """Sort slices by their position along the normal."""
    return sorted(slices, key=lambda instance: instance.depth or 0)


def grouped[K: Hashable](
    instances: Iterable[Instance], key: Callable[[Instance], K]
) -> dict[K, list[Instance]]:
    """Group files by a key, and keep their order."""
    groups = defaultdict(list)
    for instance in instances:
        groups[key(instance)].append(instance)
    return groups


def in_turn(slices: list[Instance]) -> list[list[Instance]]:
    """Deal slices out in the order of acquisition: one at a place that is taken starts anew."""
    taken: Counter[float | None] = Counter()
    rounds = defaultdict(list)
    for instance in sorted(slices, key=lambda instance: instance.order):
        rounds[taken[instance.depth]].append(instance)
        taken[instance.depth] += 1
    return list(rounds.values())


def _by_layout(slices: list[Instance]) -> dict[str, list[Instance]]:
    """Group slices by series, size and orientation, even where jitter straddles a rounding."""
    merged: dict[str, list[list[Instance]]] = defaultdict(list)
    for layout, members in grouped(slices, lambda instance: instance.layout).items():
        neighbours = merged[layout.partition(" [")[0]]
        for group in neighbours[-20:]:
            if np.abs(np.subtract(group[0].cosines, members[0].cosines)).max() < _JITTER:
                group += members
                break
        else:
            neighbours.append(members)
    return {
        " ".join(sorted({instance.layout for instance in group})): group
        for groups in merged.values()
        for group in groups
    }


def _by_pixel_size(slices: list[Instance]) -> list[list[Instance]]:
    """Part the slices of a series whose field of view was changed along the way."""
    parts: list[list[Instance]] = []
    for same in grouped(slices, lambda instance: instance.tags.get("PixelSpacing")).values():
        for part in parts[-20:]:
            if is_same_spacing(part[0].pixel_mm, same[0].pixel_mm):
                part += same
                break
        else:
            parts.append(same)
    return parts


def _volumes(slices: list[Instance]) -> list[list[Instance]]:
    """Split the parallel slices of one series, in the order in which the parts were acquired."""
    if _is_one_even_stack(slices):
        return [slices]
    ranks = position_ranks([instance.depth or 0 for instance in slices])
    if max(ranks) == 0:
        return in_turn([replace(instance, depth=0.0) for instance in slices])
    # Slices at one position get the very same depth, so that they can be compared.
    depths = dict(zip(ranks, (instance.depth for instance in slices), strict=True))
    slices = [
        each if each.depth == depths[rank] else replace(each, depth=depths[rank])
        for each, rank in zip(slices, ranks, strict=True)
    ]
    volumes = []
    for part in _split(_without_copies(slices), VOLUME_TAGS):
        parts = [part]
        if _has_repeats(part):
            parts = _split(list(map(_with_makers_tags, part)), tuple(_MAKERS_TAGS.values()))
        for each in parts:
            volumes += in_turn(each)
    commonest = Counter(instance.depth for instance in slices).most_common(1)[0][0]

    def acquired(volume: list[Instance]) -> tuple[object, ...]:
        first = next((each for each in volume if each.depth == commonest), volume[0])
        return first.order, first.path.name

    return sorted(volumes, key=acquired)


def _without_copies(slices: list[Instance]) -> list[Instance]:
    """Keep the first of the files that hold the same instance."""
    groups = grouped(slices, lambda instance: (instance.depth, *sorted(instance.tags.items())))
    kept = []
    for copies in groups.values():
        kept += copies[:1] if copies[0].tags.get("SOPInstanceUID") else copies
    return kept


def _split(slices: list[Instance], tags: tuple[str, ...]) -> list[list[Instance]]:
    """Split slices by each tag in turn whose values mark volumes of the same stretch of body."""
    if _is_one_even_stack(slices):
        return [slices]
    for done, tag in enumerate(tags, start=1):
        groups = list(grouped(slices, lambda instance: instance.tags.get(tag)).values())  # noqa: B023
        if len(groups) > 1 and _are_volumes(groups, slices):
            return [volume for group in groups for volume in _split(group, tags[done:])]
    return [slices]


def _are_volumes(groups: list[list[Instance]], slices: list[Instance]) -> bool:
    """Tell volumes from the successive slabs of one volume, and from a tag that merely drifts."""
    depths = [sorted({instance.depth or 0 for instance in group}) for group in groups]
    if _has_repeats(slices):
        most_repeats = Counter(instance.depth for instance in slices).most_common(1)[0][1]
        if len(groups) > most_repeats:
            return False
    elif not all(len(group) > 2 and _is_one_even_stack(group) for group in groups):
        return False
    longest = max(depths, key=len)
    for own in depths:
        shared = [depth for depth in own if longest[0] <= depth <= longest[-1]]
        if len(shared) < min(len(own), 2):
            return False
    return True


def _has_repeats(slices: list[Instance]) -> bool:
    return len({instance.depth for instance in slices}) < len(slices)


def _is_one_even_stack(slices: list[Instance]) -> bool:
    gaps = np.diff(sorted(instance.depth or 0 for instance in slices))
    return not gaps.size or bool(gaps.min() > max(0.8 * gaps.max(), 0.011))


def _with_makers_tags(instance: Instance) -> Instance:
    with damage_named(instance.path.name, "DICOM"):
        return replace(instance, tags={**instance.tags, **peek(instance.path, _MAKERS_TAGS)})
