"""A seeded walk through what can happen to a project: `python -m project.random_walk FOLDER SEED`.

Each change is also tried on copies of the project, in a forked process that is killed, or whose
disk is full, from one of its writes on. It is a script, because pytest's process has threads.
"""

import errno
import itertools
import os
import random
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from pmrseg.core.classes import Classes
from pmrseg.core.errors import StorageError
from pmrseg.models.library import find_model
from pmrseg.project.case_labels import label_of
from pmrseg.project.project import Project
from pmrseg.project.saved import Saved, Source
from pmrseg.project.storage.case_store import StoredArray
from pmrseg.session.open_case import OpenCase
from samples import cell_image, save
from work import brush, predict

SHAPE = (24, 32)
DONE, CUT_OFF = 0, 9
EMPTY = (("",) * (SHAPE[0] * SHAPE[1]), False)
scratch, rng = Path(sys.argv[1]), random.Random(int(sys.argv[2]))
root, names = scratch / "study", (f"n{number}" for number in itertools.count())
os.fsync = lambda descriptor: None  # no machine loses power here, and waiting is slow


def states(folder):
    """Return each image's class names, pixel by pixel, and whether it is approved."""
    project, found = Project.open([folder]), {}
    for case, store in zip(project.cases, project.stores, strict=True):
        saved = Saved.read(Source.read(case), store)
        found[case.name] = EMPTY
        if StoredArray.MASK in saved.arrays:
            labels = saved.arrays[StoredArray.MASK].array().ravel().tolist()
            pixels = tuple(saved.record.classes[label] if label else "" for label in labels)
            assert all(project.classes.label_of(name) for name in set(pixels) - {""})
            found[case.name] = pixels, saved.record.has_approval
    return found


def opened(folder):
    project = Project.open([folder])
    project.move_work_to_images()
    return project


def look_at_every_case(folder):
    project = opened(folder)
    for row, case in enumerate(project.cases):
        with OpenCase(project, row, Source.read(case)) as open_case:
            open_case.save()


def on_a_case(edit):
    row = rng.randrange(len(expected))

    def change(folder):
        project = opened(folder)
        with OpenCase(project, row, Source.read(project.cases[row])) as case:
            edit(case)
            case.save()

    return change


def paint():
    name, top = rng.choice(Project.open([root]).classes.names or ["first"]), rng.randrange(20)

    def edit(case):
        case.offer(case.project.classes.including(Classes(names=(name,))))
        brush(case, np.s_[top : top + 4], label_of(case.class_names, name))

    return on_a_case(edit)


def approve():
    return on_a_case(lambda case: case.approve([0]))


def predict_with_another_model():
    classes = tuple(rng.sample(["lung", "vessel", "disc"], 2))
    labels = np.random.default_rng(rng.randrange(99)).integers(0, 3, SHAPE)
    return on_a_case(lambda case: predict(case, labels, classes, name=classes[0]))


def choose_a_model():
    model = find_model(rng.choice(["pmrnet-nuclei", own_model]))
    return lambda folder: opened(folder).choose_model(model, None)


def rename_a_class():
    before, name = Project.open([root]).classes, next(names)
    old = rng.choice(before.names or [""])
    after = Classes(names=tuple(name if own == old else own for own in before.names))
    renamed_classes[old] = name
    return lambda folder: opened(folder).name_classes(before, after)


def any_folder():
    return rng.choice([root, root / "a", root / "b", root / "a/c"])


def move_an_image():
    old, new = rng.choice(sorted(expected)), any_folder() / f"{next(names)}.png"
    new.parent.mkdir(parents=True, exist_ok=True)
    (root / old).rename(new)
    expected[new.relative_to(root).as_posix()] = expected.pop(old)
    return opened


def copy_an_image():
    new = root / f"{next(names)}.png"
    shutil.copy(root / rng.choice(sorted(expected)), new)
    expected[new.name] = EMPTY
    return opened


def move_or_copy_a_folder():
    folders = sorted({name.partition("/")[0] for name in expected if "/" in name})
    if folders:
        old, new, copying = rng.choice(folders), next(names), len(expected) < 7
        (shutil.copytree if copying else shutil.move)(root / old, root / new)
        for name in [name for name in expected if name.startswith(f"{old}/")]:
            expected[new + name.removeprefix(old)] = (
                expected[name] if copying else expected.pop(name)
            )
    return opened


def damage_a_file():
    files = [path for path in sorted(root.rglob("pmrseg-work/**/*.*")) if path.is_file()]
    path = rng.choice([path for path in files if "damaged" not in path.parts])
    content = path.read_bytes()
    half = len(content) // 2
    if rng.random() < 0.3:
        path.unlink()
    else:
        path.write_bytes(content[:half] + rng.choice([b"", bytes(len(content) - half)]))
    return look_at_every_case


def run_until_write(change, folder, number, killed):
    """Make a change in a process that fails from one write on. Return whether it got there."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (DONE, CUT_OFF)
        return status == CUT_OFF
    count = 0

    def write(needs_room=True, descriptor=None):
        nonlocal count
        count += 1
        if count > number and descriptor:
            os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
        if count > number and killed:
            os._exit(CUT_OFF)
        if count > number and needs_room:
            raise OSError(errno.ENOSPC, "No space left on device")

    def watch(event, arguments):
        if event in ("os.rename", "os.remove", "os.rmdir"):
            write(needs_room=False)
        elif event == "open" and arguments[2] & os.O_CREAT and isinstance(arguments[0], str):
            write(needs_room=not Path(arguments[0]).exists())

    sys.addaudithook(watch)
    os.fsync = lambda descriptor: write(descriptor=descriptor)
    try:
        change(folder)
    except StorageError:
        assert count > number
    os._exit(CUT_OFF if count > number else DONE)


def copy_of_study():
    shutil.rmtree(scratch / "copy", ignore_errors=True)
    return shutil.copytree(root, scratch / "copy")


def check_faults(change, numbers):
    folder = copy_of_study()
    before = states(folder)
    change(folder)
    complete = states(folder)
    for number in numbers:
        for killed in (True, False):
            if not run_until_write(change, folder := copy_of_study(), number, killed):
                return
            faults[killed] += 1
            found = states(folder)
            assert all(found[name] in (before[name], complete[name]) for name in before), number
            look_at_every_case(folder)
            assert states(folder) == found, number


for seed in range(3):
    save(root / ("a" if seed else "") / f"{seed}.png", cell_image(seed, SHAPE)[0])
own_model = Path(shutil.copy(find_model("pmrnet-skin").path, scratch / "own.safetensors"))
expected, faults, done = states(root), Counter(), set()
STEPS = [paint, approve, predict_with_another_model, choose_a_model, rename_a_class]
STEPS += [move_an_image, move_or_copy_a_folder, copy_an_image, damage_a_file]
later = [*STEPS, *STEPS[:3], move_an_image, damage_a_file, damage_a_file] * 2
for step in [predict_with_another_model, approve, *rng.sample(later, len(later))]:
    print(step.__name__)
    renamed_classes = {}
    change = step()
    assert states(root) == expected
    check_faults(change, [rng.randrange(12)] if step in done else itertools.count())
    done.add(step)
    change(root)
    after = states(root)
    for name, (pixels, is_approved) in expected.items():
        pixels = tuple(renamed_classes.get(own, own) if own else "" for own in pixels)
        if step is paint:
            assert after[name][0] == pixels or not after[name][1], "an edit withdraws approval"
        elif step is approve or (is_approved and step is predict_with_another_model):
            assert after[name][0] == pixels and after[name][1] >= is_approved
        elif step is not predict_with_another_model:
            assert after[name] == (pixels, is_approved)
    expected = after
print(faults[True], faults[False])
