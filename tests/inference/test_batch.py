"""Many cases in one run: stopped and resumed, side by side, and on a cluster on loopback."""

import os
import time

import numpy as np
import psutil
import pytest
import torch
from PIL import Image

import pmrseg
from pmrseg.inference.batch import job
from samples import cell_folders, cell_image, save

MODEL = "pmrnet-nuclei"


@pytest.fixture
def images(tmp_path):
    return cell_folders(tmp_path, 12) / "images"


def stop_halfway(images, out, model=MODEL, **options):
    def stop(progress):
        if progress.fraction > 0.2:
            raise pmrseg.Cancelled

    with pytest.raises(pmrseg.Cancelled):
        pmrseg.predict_files(model, images, out, on_progress=stop, **options)
    return {path: path.stat().st_mtime_ns for path in out.glob("*.png")}


def assert_masks_are_the_apis(images, out, model=MODEL):
    loaded = pmrseg.load_model(model)
    assert sorted(os.listdir(out)) == sorted(os.listdir(images))  # noqa: PTH208
    for path in images.iterdir():
        stored = np.array(Image.open(out / path.name)) // 255
        assert np.array_equal(stored, loaded.predict(pmrseg.read_image(path)))


def test_a_stopped_run_goes_on_where_it_was(images, tmp_path):
    threads, before = torch.get_num_threads(), stop_halfway(images, out := tmp_path / "out")
    assert 0 < len(before) < 12
    done = pmrseg.predict_files(MODEL, images, out)
    assert (len(done.written), done.resumed, done.problems) == (12, len(before), [])
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in before.items())
    assert_masks_are_the_apis(images, out)
    assert torch.get_num_threads() == threads


def test_another_model_or_a_changed_image_is_never_taken_as_done(images, tmp_path):
    before = stop_halfway(images, out := tmp_path / "out")
    assert len(pmrseg.predict_files("polyresnet-nuclei", images, out).problems) == len(before)
    stop_halfway(images, out, overwrite=True)
    save(images / "cell0.png", cell_image(99)[0])
    assert pmrseg.predict_files(MODEL, images, out, overwrite=True).resumed
    assert_masks_are_the_apis(images, out)


def test_no_bad_file_ends_a_batch(tmp_path, monkeypatch, expected_bugs):
    images = cell_folders(tmp_path, 3) / "images"
    (images / "cut.png").write_bytes((images / "cell0.png").read_bytes()[:200])
    (images / "loop.png").symlink_to("loop.png")
    save(images / ("肺" * 83 + ".png"), cell_image()[0])
    read_case = job.read_case
    monkeypatch.setattr(job, "read_case", lambda c: {}[3] if "1" in c.name else read_case(c))
    done = pmrseg.predict_files(MODEL, images, tmp_path / "out", format="nifti")
    assert [path.name[:5] for path in done.written] == ["cell0", "cell2", "肺" * 5]
    for name in ("cut.png", "loop.png", "cell1.png"):
        assert sum(name in problem for problem in done.problems) == 1
    assert expected_bugs() == ["KeyError"]


def test_a_cluster_that_stops_is_explained(images, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "processes": False}
    with distributed.LocalCluster(n_workers=0, protocol="tcp", **options) as cluster:
        address = cluster.scheduler_address
        with pytest.raises(pmrseg.PmrsegError, match="run the same command again"):
            pmrseg.predict_files(
                MODEL, images, tmp_path, scheduler=address, on_progress=lambda _: cluster.close()
            )


def test_a_cluster_gives_the_same_masks_and_a_killed_worker_loses_no_case(tmp_path):
    distributed = pytest.importorskip("distributed")
    images, out, killed = cell_folders(tmp_path, 60) / "images", tmp_path / "out", []
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        cluster.get_client() as client,
    ):
        pids = list(client.run(os.getpid).values())

        def kill_one(progress):
            while not (killed or any(out.glob("*.png"))):
                time.sleep(0.005)
            if not killed:
                psutil.Process(pids[0]).kill()
                killed.append(len(list(out.glob("*.png"))))

        address = cluster.scheduler_address
        done = pmrseg.predict_files(MODEL, images, out, scheduler=address, on_progress=kill_one)
        loads = client.run(lambda: job._load.cache_info().misses)
    assert killed[0] < 60
    assert (len(done.written), done.problems, max(loads.values())) == (60, [], 1)
    for partial in out.glob(".*.partial"):
        partial.unlink()
    assert_masks_are_the_apis(images, out)
