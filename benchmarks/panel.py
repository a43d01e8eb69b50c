"""The panel in a real viewer: xvfb-run python benchmarks/panel.py

A stall is the longest time for which the window answered nothing.
"""

import io
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import nibabel
import numpy as np
from qtpy.QtWidgets import QApplication
from skimage import data, transform
from timing import machine

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from journeys.clinician import Clinician
from samples import cell_image, dicom_slice, save


def watch(start: Callable[[], object], done: Callable[[], object]) -> tuple[float, float]:
    """Seconds until `done`, and the stall meanwhile."""
    began = last = time.perf_counter()
    stall = 0.0
    start()
    while True:
        QApplication.processEvents()
        now = time.perf_counter()
        stall, last = max(stall, now - last), now
        if done():
            return now - began, stall
        time.sleep(0.001)


def idle() -> bool:
    return not user.review.jobs.running


def time_listing(name: str, content: Callable[[int], bytes], suffix: str) -> None:
    (folder := root / name).mkdir()
    for number in range(5000):
        (folder / f"{number}{suffix}").write_bytes(content(number))
    user.review.put_away()
    before = user.review.worklist
    seconds, stall = watch(
        lambda: user.review.open_paths([folder]), lambda: user.review.worklist is not before
    )
    user.settle()
    print(f"list 5,000 {name}: {seconds:.2f} s, stall {1000 * stall:.0f} ms")


def dicom_file(number: int) -> bytes:
    """Slices of 25 series."""
    content = io.BytesIO()
    dicom_slice(
        np.zeros((16, 16)),
        SeriesInstanceUID=f"1.2.{number // 200}",
        ImagePositionPatient=[0, 0, number],
        ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
    ).save_as(content, enforce_file_format=True)
    return content.getvalue()


def time_review() -> None:
    for number in range(6):
        retina = transform.resize(np.rot90(data.retina(), number), (584, 565))
        save(root / "fundus" / f"{number}.png", (255 * retina).astype(np.uint8))
    user.open(root / "fundus")
    user.predict("pmrnet-vessels")
    for name, button in (
        ("Predict, to the mask", user.panel.model.predict),
        ("Approve and next, to the next mask", user.panel.correct.approve),
    ):
        seconds = statistics.median(watch(button.click, idle)[0] for _ in range(5))
        print(f"{name} at 565x584: {1000 * seconds:.0f} ms")


def time_learning() -> None:
    """On the six cases of `time_review`, with the brush going all the while."""
    user.click(user.panel.correct.approve)
    improving, layer, rng = user.panel.workspace.improving, user.mask, np.random.default_rng(0)
    improving.options = improving.options.lasting(20)

    def dab_until_done() -> bool:
        if improving.curves.loss:  # by then, the case has been read
            layer.paint(tuple(rng.integers(0, 560, 2)), 1)
        return idle()

    seconds, stall = watch(user.panel.improve.improve.click, dab_until_done)
    assert improving.trial, user.message
    print(f"learn for 20 s while painting: {seconds:.0f} s, stall {1000 * stall:.0f} ms")


def time_painting() -> None:
    image, mask = cell_image(shape=(512, 512))
    volume = np.broadcast_to(image.astype(np.int16), (400, 512, 512))
    nibabel.Nifti1Image(volume.T, np.diag([-1, -1, 2, 1])).to_filename(root / "volume.nii")
    user.open(root / "volume.nii")
    case, layer = user.review.open, user.mask
    case.take_mask(np.broadcast_to(mask, volume.shape))
    plane, path = user.panel.workspace.layers.current_plane(), case.files.path("mask")

    def paint_for(seconds: float) -> float:
        end, rng = time.perf_counter() + seconds, np.random.default_rng(0)

        def dab() -> bool:
            layer.paint((plane, *rng.integers(0, 512, 2)), int(rng.integers(1, 9)))
            return time.perf_counter() > end

        return watch(lambda: None, dab)[1]

    paint_for(1)
    with_autosave, delays = paint_for(10), []
    for label in range(10, 15):
        case.save()
        written = path.stat().st_mtime_ns
        delay, _ = watch(
            lambda label=label: layer.paint((plane, 9, 9), label),
            lambda written=written: path.stat().st_mtime_ns != written,
        )
        delays.append(delay)
    user.review._autosave.abandon()
    without = paint_for(10)
    print(
        f"paint in 512x512x400: stall {1000 * with_autosave:.0f} ms with autosave, "
        f"{with_autosave / without:.1f}x that without; on disk within {max(delays):.2f} s"
    )


with tempfile.TemporaryDirectory() as scratch:
    root = Path(scratch)
    os.environ["PMRSEG_HOME"] = str(root / "home")
    print(machine())
    user = Clinician()
    time_review()
    time_learning()
    png = save(root / "one.png", cell_image()[0]).read_bytes()
    time_listing("PNG files", lambda _: png, ".png")
    time_listing("DICOM files", dicom_file, "")
    time_painting()
    user.close()
