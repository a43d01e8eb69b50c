"""Who decided each pixel, and what follows from that."""

import numpy as np
import pytest

from pmrseg import PmrsegError
from pmrseg.jobs.job import JobKind
from pmrseg.masks import morphology
from pmrseg.project.provenance import Provenance
from pmrseg.session.editing.replacing import restore_version, revert_to_prediction
from pmrseg.session.editing.uncertainty import set_threshold
from pmrseg.session.exchange import import_masks
from pmrseg.session.live_mask import LiveMask, empty_state
from pmrseg.session.models.predict_all import predict_all, unpredicted
from pmrseg.session.navigation import open_next_to_do
from samples import cell_image, dice, dicom_series, disc, phantom, picture_of, save
from work import brush, learned_from, predict, settle, training_set

LEFT_ONE, RIGHT_ONE = disc(30, 25, 10), disc(70, 105, 10)


@pytest.fixture
def predicted(bench, cells):
    """Opens the cells anew, with the first one predicted."""

    def start():
        work = bench(cells / "images", "pmrnet-nuclei")
        if work.review.open.record.status == "new":
            work.predicting.predict()
            settle(work.review)
        return work

    return start


@pytest.fixture
def two_cells(tmp_path):
    return save(tmp_path / "images" / "two.png", picture_of(LEFT_ONE | RIGHT_ONE)).parent


def test_a_stroke_decides_every_pixel_under_it(opened, two_cells):
    case = opened(two_cells).open
    predict(case, LEFT_ONE | RIGHT_ONE)
    brush(case, np.s_[25:35], 1)
    brush(case, np.s_[90:], 0)  # where there was nothing to erase
    case = opened(two_cells).open
    assert predict(case, np.zeros_like(case.mask))
    assert case.mask[25:35].all() and case.mask.sum() == 10 * 128
    predict(case, np.ones_like(case.mask))
    assert case.mask[:90].all() and not case.mask[90:].any()


def test_an_approved_slice_is_not_a_corrected_one(opened, tmp_path):
    review = opened(dicom_series(tmp_path / "ct", phantom()))
    case = review.open
    predict(case, phantom(), logit=1)
    case.approve([0])
    set_threshold(case, 0.9)
    assert case.mask[0].any() and not case.mask[1].any()
    (example,) = learned_from(review.project)
    assert example.corrected is None
    case.withdraw_approval()
    set_threshold(case, 0.95)
    assert not case.mask.any() and not case.has_human_work()


def test_objects_that_were_joined_are_a_persons_work(bench, two_cells, tmp_path):
    work = bench(two_cells)
    review = work.review
    predict(review.open, LEFT_ONE | RIGHT_ONE)
    work.instances.toggle()
    settle(review)
    assert not review.open.has_human_work()
    work.instances.join((30, 25), (70, 105))
    settle(review)
    import_masks(review, [save(tmp_path / "masks/two.png", LEFT_ONE * np.uint8(255)).parent])
    settle(review)
    assert "Imported 0" in review.notice.text
    assert review.open.mask[30, 25] == review.open.mask[70, 105] != 0


def test_an_undone_click_no_longer_acts(bench, two_cells):
    work, steps = bench(two_cells), []
    live = work.review.open.live
    live.stepped.connect(steps.append)

    def click(*point):
        work.tools.fix(point, 1)
        settle(work.review)

    click(30, 25)
    alone = live.labels.copy()
    for point in ((30, 31), (24, 25), (70, 105)):
        click(*point)
    for step in reversed(steps):
        live.swap(step)
    assert not live.labels.any() and not live.provenance.any() and not live.context.clicks
    click(30, 25)
    np.testing.assert_array_equal(live.labels, alone)


def test_the_tools_refuse_the_background(bench, two_cells):
    work = bench(two_cells)
    predict(work.review.open, LEFT_ONE)
    with pytest.raises(PmrsegError, match="Pick a class"):
        work.tools.tidy(morphology.grow, (), 0)


def test_a_large_stack_holds_any_number_of_objects():
    live = LiveMask(empty_state((33, 1024, 1024)), None)
    assert live.labels.dtype == np.uint8
    box, numbers = np.s_[3:4, :1, :1000], np.arange(1000).reshape(1, 1, -1)
    live.edit(box, numbers, numbers > 0)
    assert live.packed()[0].mask.values() == set(range(1, 1000))
    assert (live.provenance[box][numbers > 0] == Provenance.TOOL).all()


def test_after_reopening_the_brush_is_still_told_from_the_tools(predicted):
    work = predicted()
    brush(work.review.open, np.s_[:3], 1)
    for _ in range(2):  # the second waits for the first
        work.tools.tidy(morphology.grow, (), 1)
    work.review.save()
    grown = work.review.open.mask.copy()
    assert grown[4].all()

    work = predicted()
    for _ in range(6):
        work.tools.tidy(morphology.shrink, (), 1)
    settle(work.review)
    assert work.review.open.mask[:3].all()
    assert work.review.open.mask[3:].sum() < grown[3:].sum() / 4
    assert work.review.notice.text == "What you brushed was kept."


def test_numbers_survive_predicting_and_restoring_and_train_one_class(predicted):
    work = predicted()
    review, marked = work.review, work.review.open.mask > 0
    work.instances.toggle()
    review.save()
    case, numbers = review.open, review.open.mask.copy()
    assert numbers.max() > 2 and np.array_equal(numbers > 0, marked)
    assert case.record.status == "predicted"
    work.picker.choose("polyresnet-nuclei")
    work.predicting.predict()
    settle(review)
    both = (case.mask > 0) & (numbers > 0)
    assert np.array_equal(case.mask[both], numbers[both])

    revert_to_prediction(case)
    assert case.mask.max() == 1
    restore_version(case, case.store.versions.listed()[0])
    assert case.mask.max() > 2
    case.approve([0])
    open_next_to_do(review)
    settle(review)
    assert training_set(review.project).highest_label == 1
    assert review.open.mask.max() > 2


def test_the_next_case_is_ready_but_never_stale(predicted, cells):
    review = predicted().review
    ready = review.prefetched
    assert ready.prediction is not None
    assert review.project.records[1].status == "new"
    review.go_to(1)
    review.jobs.wait_for(JobKind.OPEN)
    assert review.source is ready.source
    assert review.open.record.status == "predicted"

    settle(review)
    image, wanted = cell_image(9)
    save(cells / "images" / "cell2.png", image)
    review.go_to(2)
    settle(review)
    assert dice(review.open.mask, wanted) > 0.9


def test_predicting_all_goes_on_beside_the_user_and_past_a_bad_file(predicted, cells):
    work = predicted()
    review = work.review
    (cells / "images" / "cell1.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    work.picker.choose("polyresnet-nuclei")
    predict_all(review, work.predicting)
    review.open.mask[:3] = 1
    painted = review.open.mask.copy()
    settle(review)
    assert np.array_equal(review.open.mask, painted)
    assert [record.status for record in review.project.records] == ["edited", "new", "predicted"]
    assert "cell1.png" in review.notice.details[0]

    assert unpredicted(review.project, work.picker.model) == [1]
    work.picker.set_object_size(60)
    assert unpredicted(review.project, work.picker.model) == [1, 2]
