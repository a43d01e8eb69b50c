"""The panel in a real viewer: xvfb-run python benchmarks/panel.py

A stall is the longest time for which the window answered nothing.
"""

import io
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import inputs
import numpy as np
import psutil
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication
from skimage import data

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from journeys.clinician import Clinician
from napari_pmrseg.commands import Commands
from napari_pmrseg.dialogs.measurements import MeasurementTable
from pmrseg.jobs.job import JobKind
from pmrseg.project.storage.case_store import StoredArray
from samples import cell_image, dicom_slice, save, workers


def watch(start: Callable[[], object], done: Callable[[], object]) -> tuple[float, float]:
    """Give the seconds until `done`, and the stall meanwhile."""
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
    folder = root / name
    folder.mkdir()
    for number in range(5000):
        (folder / f"{number}{suffix}").write_bytes(content(number))
    user.review.close_and_clear()
    before = user.review.worklist
    seconds, stall = watch(
        lambda: user.review.open_paths([folder]), lambda: user.review.worklist is not before
    )
    user.settle()
    print(f"list 5,000 {name}: {seconds:.2f} s, stall {1000 * stall:.0f} ms")


def dicom_file(number: int) -> bytes:
    """Make one slice. Every 200 of them form a series."""
    content = io.BytesIO()
    dicom_slice(
        np.zeros((16, 16)),
        SeriesInstanceUID=f"1.2.{number // 200}",
        ImagePositionPatient=[0, 0, number],
        ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
    ).save_as(content, enforce_file_format=True)
    return content.getvalue()


def time_opening() -> None:
    """Time the menu click, in a new process that has only imported napari."""
    program = (
        "import time, napari; from qtpy.QtWidgets import QApplication as App;"
        "window = napari.Viewer().window; App.processEvents(); start = time.perf_counter();"
        "window.add_plugin_dock_widget('napari-pmrseg', 'Segment'); App.processEvents();"
        "print(f'Menu click, to the panel: {time.perf_counter() - start:.2f} s')"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def until_drawn(
    name: str, start: Callable[[], object], done: Callable[[], object], rounds: int = 5
) -> None:
    """Print the median time from a window at rest to the first frame after `done`."""
    times, canvas = [], user.window._qt_viewer.canvas.native
    for _ in range(rounds):
        user.settle()
        QTest.qWait(400)
        began = time.perf_counter()
        watch(start, done)
        canvas.repaint()
        times.append(time.perf_counter() - began)
    print(f"{name}: {1000 * statistics.median(times):.0f} ms")


def has_no(*kinds: JobKind) -> Callable[[], bool]:
    return lambda: not user.review.jobs.is_running(*kinds)


def time_tools(rounds: int) -> None:
    work, rng = user.panel.workspace, np.random.default_rng(0)
    plane = work.layers.view.plane()
    marked = np.argwhere(user.mask.data[plane])
    user.press("Q")
    until_drawn(
        "  click to fix",
        lambda: work.tools.fix((*plane, *map(int, rng.choice(marked))), 1),
        has_no(JobKind.EDIT),
    )
    for title in ("Fill holes", "Grow", "Raise the threshold"):
        until_drawn(
            f"  {title.lower()}", Commands.of(work)[title].run, has_no(JobKind.EDIT), rounds
        )
    user.panel.export.measure.click()
    table = user.window.findChild(MeasurementTable)
    print(f"  measure: {watch(lambda: None, lambda: table.rows.found.classes)[0]:.2f} s")
    table.window().close()


def time_review() -> None:
    for number in range(6):
        save(
            root / "fundus" / f"{number}.png",
            inputs.resized(np.rot90(data.retina(), number)[number:], (584, 565)),
        )
    user.open(root / "fundus")
    user.predict("pmrnet-vessels")
    print("565x584 with pmrnet-vessels:")
    until_drawn("  Predict, to the mask", user.panel.model.predict.click, has_no(JobKind.PREDICT))
    until_drawn(
        "  Approve and next, to the next mask",
        user.panel.correct.approve.click,
        has_no(JobKind.OPEN, JobKind.PREDICT),
    )
    time_tools(rounds=3)


def time_large(path: Path, model: str) -> None:
    user.review.close_and_clear()
    user.panel.workspace.predicting.close()  # so that neither holds memory from before
    user.open(path)
    user.panel.workspace.tools.warm_up()
    user.choose(user.panel.model.models, model)
    processes, peaks = [psutil.Process(), workers()[0]], [0, 0]

    def watching(done: Callable[[], object]) -> Callable[[], object]:
        def check() -> object:
            peaks[:] = [
                max(peak, each.memory_info().rss)
                for peak, each in zip(peaks, processes, strict=True)
            ]
            return done()

        return check

    first, _ = watch(
        user.panel.model.predict.click,
        watching(lambda: user.panel.workspace.predicting.first_slice or idle()),
    )
    rest, stall = watch(lambda: None, watching(idle))
    print(
        f"{path.name} with {model}: first mask {first:.2f} s, all {first + rest:.1f} s, "
        f"stall {stall:.2f} s; "
        f"window {peaks[0] / 1e9:.2f} GB, child {peaks[1] / 1e9:.2f} GB"
    )
    user.review.save()
    time_tools(rounds=1)


def time_all(count: int = 100) -> None:
    user.open(inputs.photographs(root / "skin", count, (1500, 2000)))
    user.choose(user.panel.model.models, "polyresnet-skin")
    seconds, stall = watch(user.panel.model.predict_all.click, has_no(JobKind.PREDICT_ALL))
    print(f"Predict all, {count} of 2000x1500: {seconds:.1f} s, stall {1000 * stall:.0f} ms")
    until_drawn(
        "  Approve and next, to the next mask",
        user.panel.correct.approve.click,
        has_no(JobKind.OPEN, JobKind.PREDICT),
    )
    time_tools(rounds=1)


def time_learning() -> None:
    """Fine-tune on the six cases of `time_review`, while painting without a pause."""
    user.click(user.panel.correct.approve)
    finetuning, layer, rng = user.panel.workspace.finetuning, user.mask, np.random.default_rng(0)
    finetuning.options = finetuning.options.lasting(20)

    def dab_until_done() -> bool:
        if finetuning.curves.loss:  # by then, the case has been read
            layer.paint(tuple(rng.integers(0, 560, 2)), 1)
        return idle()

    seconds, stall = watch(user.panel.improve.improve.click, dab_until_done)
    assert finetuning.trial, user.message
    print(f"learn for 20 s while painting: {seconds:.0f} s, stall {1000 * stall:.0f} ms")


def time_painting() -> None:
    """Paint in the volume that `time_large` left open."""
    case, layer = user.review.open, user.mask
    plane, path = (
        user.panel.workspace.layers.view.current_plane(),
        case.store.array_path(StoredArray.MASK),
    )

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
    user.review._autosave.stop()
    without = paint_for(10)
    print(
        f"paint in 512x512x400: stall {1000 * with_autosave:.0f} ms with autosave, "
        f"{with_autosave / without:.1f}x that without; on disk within {max(delays):.2f} s"
    )


with tempfile.TemporaryDirectory() as scratch:
    root = Path(scratch)
    os.environ["PMRSEG_HOME"] = str(root / "home")
    time_opening()
    user = Clinician()
    time_review()
    time_learning()
    png = save(root / "one.png", cell_image()[0]).read_bytes()
    time_listing("PNG files", lambda _: png, ".png")
    time_listing("DICOM files", dicom_file, "")
    time_all()
    time_large(inputs.nuclei(root, 4000, 6000), "pmrnet-nuclei")
    time_large(inputs.chest(root), "pmrnet-lungs")
    time_painting()
    user.close()
