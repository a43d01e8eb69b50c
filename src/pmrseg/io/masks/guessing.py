"""The rules by which a set of foreign masks is judged, where the user has not said."""

from collections import Counter
from collections.abc import Sequence, Set

from pmrseg.core.classes import MAX_CLASSES, MAX_PROJECT_CLASSES
from pmrseg.io.masks.census import Census
from pmrseg.io.masks.meaning import Source, is_colour
from pmrseg.masks.labels import LabelKind

_VOC_VOID = "#e0e0c0"


def palettes_disagree(censuses: Sequence[Census]) -> bool:
    """Say whether the files' palettes were made one by one, so that only their colours count."""
    index_of: dict[int, int] = {}
    for census in censuses:
        for index, colour in census.encoding.palette.items():
            is_alone = list(census.encoding.palette.values()).count(colour) == 1
            if is_alone and index_of.setdefault(colour, index) != index:
                return True
    return False


def edges_are_soft(censuses: Sequence[Census]) -> bool:
    """Say whether most of the masks that have more than two values blend them."""
    varied = [census for census in censuses if len(census.pixels) > 2]
    return 2 * sum(census.texture.is_soft for census in varied) > len(varied)


def ignored_sources(masks: Sequence[Set[Source]]) -> set[Source]:
    """Find the values that mark what nobody labelled, as 255 does beside small numbers."""
    every = set().union(*masks)
    ignored: set[Source] = {each for each in every if isinstance(each, int) and each < 0}
    if _VOC_VOID in every and len(every) > 2:
        ignored.add(_VOC_VOID)
    numbers = {each for each in every if isinstance(each, int) and each > 0}
    top = max(numbers, default=0)
    others = numbers - {top}
    if top in (255, 65535) and others and top - 1 not in others:
        are_small = max(others) <= max(MAX_CLASSES, 4 * len(others))
        if are_small and any(top in mask and mask & others for mask in masks):
            ignored.add(top)
    return ignored


def background_source(pixels: Counter[Source], border: Counter[Source]) -> Source:
    """Take 0 for the background, unless another value clearly surrounds everything."""
    if len(pixels) < 2 or not border:
        return 0
    commonest, count = border.most_common(1)[0]
    share = count / border.total()
    are_small = all(isinstance(each, int) and each <= MAX_CLASSES for each in pixels)
    if 0 not in pixels:
        return commonest if share > (0.75 if are_small else 0.5) else 0
    # Black on white is as likely a lesion that fills the picture, with a hole in it.
    could_be_a_class = is_colour(commonest) or (len(pixels) > 2 and not are_small)
    surrounds = share > 0.9 and border[0] < 0.01 * border.total()
    return commonest if could_be_a_class and surrounds else 0


def kind_of_labels(masks: Sequence[Set[Source]], censuses: Sequence[Census]) -> LabelKind:
    """Tell classes from objects, given what each mask has besides its background."""
    every = set().union(*masks)
    masks = [mask for mask in masks if mask]
    if len(every) > MAX_PROJECT_CLASSES or any(census.is_from_cellpose for census in censuses):
        return "instances"
    if any(census.is_anatomy for census in censuses):
        return "classes"
    # Objects are numbered from 1 in each image, and their count varies.
    counted = [mask for mask in masks if mask == set(range(1, len(mask) + 1))]
    counts = {len(mask) for mask in counted}
    if len(every) <= MAX_CLASSES:
        vary = len(counts) > max(1, min(len(masks) / 2, 4))
        return "instances" if len(counted) == len(masks) and vary and len(every) > 9 else "classes"
    if len(masks) < 3:
        return "instances"
    # An atlas has the same values in each image, or a few of them that come back again and again.
    uses = Counter(source for mask in masks for source in mask)
    is_the_same = all(mask == every for mask in masks)
    are_few = all(isinstance(each, int) for each in every) and 2 * len(counted) < len(masks)
    is_sparse = are_few and uses.total() > 2 * len(every) and _are_scattered(masks)
    return "classes" if is_the_same or is_sparse else "instances"


def _are_scattered(masks: Sequence[Set[Source]]) -> bool:
    """Say whether most masks skip most numbers. Deleting a few objects leaves only small gaps."""
    scattered = [mask for mask in masks if 2 * len(mask) < max(map(int, mask))]
    return 2 * len(scattered) > len(masks)
