"""The examples that training draws from: a cache of bounded size, filled while training goes on."""

import itertools
import math
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from pmrseg.core.errors import TrainingError
from pmrseg.inference.normalisation import CaseStatistics, frame
from pmrseg.inference.preprocessing import prepare, resize
from pmrseg.masks.example import IGNORE_LABEL, Example, ReadExamples
from pmrseg.models.card import ModelCard
from pmrseg.training.crop_sampling import CropCentres
from pmrseg.training.image_statistics import ImageStatistics
from pmrseg.training.options import TrainingOptions

CACHE_BYTES = 320 * 2**20
_CASES_AT_ONCE = 32  # a stack that is over this share of the cache gives some of its planes
_FIRST_PIXELS = 2**26  # are read before the first step
_LATER_PIXELS = 2**22  # are read at a time after that, or one case if it is larger
_REST = 4  # once every case has been read, the loader rests for this many times its work


@dataclass(frozen=True)
class PreparedExample:
    """An example at the model's working scale."""

    # The image's channels, then each label's share of each pixel, so that one warp moves both.
    maps: Tensor
    deviation: float  # of the image's values
    centres: CropCentres
    weight: float


@dataclass(frozen=True)
class _PreparedCase:
    examples: list[PreparedExample]
    planes: int  # that the case has, of which these are all or some
    pixels: int  # that were read
    label_pixels: Tensor  # the area of each label at the working scale, in all of its planes
    statistics: ImageStatistics

    @property
    def nbytes(self) -> int:
        return sum(each.maps.nbytes + each.centres.nbytes for each in self.examples)


class ExampleCache:
    """Holds a small set whole. A larger one passes through it, the oldest cases leaving first.

    Call `refresh` before each step, and use the cache in a `with` block to end its loader.
    """

    def __init__(
        self,
        cases: Sequence[ReadExamples],
        card: ModelCard,
        options: TrainingOptions,
        capacity: float = CACHE_BYTES,
    ) -> None:
        self.examples: list[PreparedExample] = []
        self.probabilities = np.empty(0)  # of drawing each example
        self.label_pixels = torch.zeros(len(card.classes) + 1)
        self._cases, self._card, self._options, self._capacity = cases, card, options, capacity
        self._rng = np.random.default_rng(options.seed)
        self._order = itertools.cycle(self._rng.permutation(len(cases)).tolist())
        self._held: dict[int, _PreparedCase] = {}  # the oldest first
        self._statistics: dict[int, ImageStatistics] = {}  # of each case that was ever held
        self._reads, self._left_out_any = 0, False
        self._threads = torch.get_num_threads()
        self._loader = ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(1,))
        self._loading: Future[dict[int, _PreparedCase]] | None = None
        self._began_at = self._due_at = 0.0

        first = self._read_cases(_FIRST_PIXELS)
        if not first:
            raise TrainingError("There is no image with a mask to learn from.")
        self._admit(first)
        # The number of examples in the whole set. For a large one it is an estimate.
        self.epoch_size = sum(case.planes for case in first.values()) * len(cases) // self._reads

    @classmethod
    def of(cls, examples: Iterable[Example], card: ModelCard, options: TrainingOptions) -> Self:
        """Hold all of some examples, in their order, whatever memory that takes."""
        return cls([lambda: examples], card, options, math.inf)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._loader.shutdown()
        torch.set_num_threads(self._threads)

    def refresh(self) -> None:
        """Take in what the loader has read, and set it reading more. It never waits for a file."""
        if self._loading and self._loading.done():
            self._admit(self._loading.result())
            self._loading = None
            torch.set_num_threads(self._threads)
            if self._reads >= len(self._cases):
                now = time.monotonic()
                self._due_at = now + _REST * (now - self._began_at)
        holds_everything = self._reads >= len(self._cases) and not self._left_out_any
        if not (self._loading or holds_everything) and time.monotonic() >= self._due_at:
            # torch's threads wait for each other, so one that shared its core would slow them all.
            torch.set_num_threads(max(1, self._threads - 1))
            self._began_at = time.monotonic()
            self._loading = self._loader.submit(self._read_cases, _LATER_PIXELS)

    def image_statistics(self) -> ImageStatistics:
        """Describe all the images that have been in the cache."""
        return ImageStatistics.pooled([self._statistics[key] for key in sorted(self._statistics)])

    def _admit(self, cases: dict[int, _PreparedCase]) -> None:
        for index, case in cases.items():
            self._held.pop(index, None)
            self._held[index], self._statistics[index] = case, case.statistics
            self._left_out_any |= len(case.examples) < case.planes
        nbytes = sum(case.nbytes for case in self._held.values())
        while nbytes > self._capacity and len(self._held) > 1:
            nbytes -= self._held.pop(next(iter(self._held))).nbytes
            self._left_out_any = True
        held = [self._held[index] for index in sorted(self._held)]
        self.examples = [example for case in held for example in case.examples]
        weights = np.array([example.weight for example in self.examples])
        self.probabilities = weights / weights.sum()
        self.label_pixels = torch.stack([case.label_pixels for case in held]).sum(0)

    def _read_cases(self, most_pixels: int) -> dict[int, _PreparedCase]:
        """Read the next cases, up to so many pixels, the cache's size or the end of a pass."""
        cases, pixels, nbytes = {}, 0, 0
        for index in self._order:
            case = self._read_case(index)
            self._reads += 1
            if case:
                cases[index] = case
                pixels, nbytes = pixels + case.pixels, nbytes + case.nbytes
            pass_ended = self._reads % len(self._cases) == 0
            if pass_ended or pixels >= most_pixels or nbytes >= self._capacity:
                break
        return cases

    def _read_case(self, index: int) -> _PreparedCase | None:
        examples = list(self._cases[index]())
        if not examples:
            return None
        share = self._capacity / min(len(self._cases), _CASES_AT_ONCE)
        label_count, settings = len(self._card.classes) + 1, self._card.preprocessing
        statistics = CaseStatistics.of_sample(examples[0].stack, examples[0].units, settings)
        kept: dict[int, tuple[Tensor, float, CropCentres]] = {}
        label_pixels, nbytes = torch.zeros(label_count), 0
        for plane in self._rng.permutation(len(examples)).tolist():
            example = examples[plane]
            box = frame(example.picture, settings)
            image = prepare(example.picture[box], settings, case=statistics)
            shares = _label_shares(example.labels[box], label_count, image.shape[1:])
            maps = torch.cat([image.half(), shares])
            centres = CropCentres.of(example, box, self._options.focus)
            kept[plane] = maps, float(image.std(correction=0)), centres
            label_pixels += shares.sum((1, 2), dtype=torch.float32)
            nbytes += maps.nbytes
            if nbytes + maps.nbytes > share:
                break
        stands_for = len(examples) / len(kept)  # so that a long stack keeps its weight
        return _PreparedCase(
            [PreparedExample(*kept[n], examples[n].weight * stands_for) for n in sorted(kept)],
            planes=len(examples),
            pixels=sum(example.labels.size for example in examples),
            label_pixels=label_pixels * stands_for,
            statistics=self._statistics.get(index) or ImageStatistics.of(examples),
        )


def _label_shares(labels: np.ndarray, count: int, size: tuple[int, ...]) -> Tensor:
    """Give each label's share of each pixel at another size, as (count, h, w) float16."""
    highest = labels.max(where=labels != IGNORE_LABEL, initial=0)
    if highest >= count:
        raise TrainingError(
            f"A mask has label {highest}, but the model's last class is {count - 1}."
        )
    planes = (torch.from_numpy(labels == label)[None] for label in range(count))
    return torch.cat([resize(plane.float(), size).half() for plane in planes])
