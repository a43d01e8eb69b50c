"""Finding an image's work by its content, after the image was renamed or moved."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from pmrseg.core.case import Case
from pmrseg.core.checksum import files_checksum
from pmrseg.core.errors import StorageError
from pmrseg.core.progress import OnProgress, each
from pmrseg.project.record import CaseRecord, FileStamp, Fingerprint
from pmrseg.project.storage.case_store import CaseStore

# Stored work, its image's fingerprint, and the row whose name it is under (None for an orphan).
type _Candidate = tuple[CaseStore, Fingerprint, int | None]


def find_moved_work(
    cases: Sequence[Case],
    stores: Sequence[CaseStore],
    records: Sequence[CaseRecord],
    orphans: Sequence[CaseStore],
    on_progress: OnProgress,
) -> dict[int, CaseStore]:
    """Return the store for each row whose work lies under another name.

    `stores` and `records` are what lies under each case's own name. `orphans` are stores under
    whose name there is no image. An image is read only if its size fits some candidate's.
    """

    @functools.cache
    def checksum(row: int) -> int | None:
        with suppress(OSError):
            return files_checksum(cases[row].files)
        return None

    candidates: dict[int | None, list[_Candidate]] = defaultdict(list)
    for store in sorted(orphans, key=CaseStore.saved_at, reverse=True):
        with suppress(StorageError):
            if image := store.read_record()[0].image:
                candidates[image.stamp.size if image.stamp else None].append((store, image, None))
    settled = set()
    for row, record in enumerate(records):
        if record.image and record.image.stamp:
            if record.image.stamp == FileStamp.of(cases[row].files):
                settled.add(row)
            else:
                candidates[record.image.stamp.size].append((stores[row], record.image, row))

    stamps = {}
    for row, case in enumerate(cases if candidates else ()):
        if row not in settled and (stamp := FileStamp.of(case.files)):
            stamps[row] = stamp
    # A renamed image keeps its stamp, and has a better claim than a copy of it.
    known = {image.stamp for group in candidates.values() for _, image, _ in group}
    found: dict[int, CaseStore] = {}
    for row in each(sorted(stamps, key=lambda row: stamps[row] not in known), on_progress):
        stamp = stamps[row]
        own = records[row].image
        for size in (stamp.size, None):
            for candidate in sorted(candidates.get(size, ()), key=lambda c: c[1].stamp != stamp):
                store, image, owner = candidate
                if row in found or owner == row or not _may_be(image, stamp, owner is None):
                    continue
                has_own_work = own and own.files == checksum(row)
                is_taken = owner is not None and image.files == checksum(owner)
                if image.files == checksum(row) and not has_own_work and not is_taken:
                    found[row] = store
                    candidates[size].remove(candidate)
    return found


def _may_be(image: Fingerprint, stamp: FileStamp, is_orphan: bool) -> bool:
    """A copied folder has new stamps throughout, and reading all of its images would be slow."""
    if is_orphan or image.stamp is None:
        return True
    return image.stamp.inode == stamp.inode or image.stamp.modified_ns == stamp.modified_ns
