import numpy as np
import pytest

from pmrseg.masks import morphology
from pmrseg.project.case_files import read_labels
from pmrseg.project.training_set import ApprovedCases
from pmrseg.session.editing.editor import Editor
from pmrseg.session.editing.instances import InstanceTools
from pmrseg.session.editing.tools import CorrectionTools
from pmrseg.session.models.predict_all import predict_all
from pmrseg.session.models.prediction import Modelling
from samples import cell_image, dice, save


@pytest.fixture
def tools(opened, cells, settle):
    """Opens the cells anew, with the first one predicted."""
    made = []

    def start():
        review = opened(cells / "images")
        made.append(modelling := Modelling(review))
        modelling.choose("pmrnet-nuclei")
        if review.open.record.status == "new":
            modelling.predict()
            settle(review)
        editor = Editor(review)
        return (
            review,
            modelling,
            CorrectionTools(review, modelling, editor),
            InstanceTools(review, modelling, editor),
        )

    yield start
    for modelling in made:
        modelling.close()


def test_after_reopening_the_brush_is_still_told_from_the_tools(tools, settle):
    review, _, correcting, _ = tools()
    brushed = review.open.mask[:3] == 0
    review.open.mask[:3] = 1
    for _ in range(2):  # the second waits for the first
        correcting.tidy(morphology.grow, (), 1)
    review.save()
    grown = review.open.mask.copy()
    assert grown[4].all()

    review, _, correcting, _ = tools()
    for _ in range(6):
        correcting.tidy(morphology.shrink, (), 1)
    settle(review)
    assert review.open.mask[:3][brushed].all()
    assert review.open.mask[3:].sum() < grown[3:].sum() / 4
    assert review.notice.text == "What you brushed was kept."


def test_numbers_survive_predicting_and_restoring_and_teach_one_class(tools, settle):
    review, modelling, _, numbering = tools()
    numbering.toggle()
    review.save()
    case, numbers = review.open, review.open.mask.copy()
    assert numbers.max() > 2
    assert case.record.status == "predicted"
    modelling.choose("polyresnet-nuclei")
    modelling.predict()
    settle(review)
    both = (case.mask > 0) & (numbers > 0)
    assert np.array_equal(case.mask[both], numbers[both])

    case.revert_to_prediction()
    assert case.mask.max() == 1
    version = case.files.versions()[0]
    case.take_mask(read_labels(version.path), numbered=version.numbered)
    case.approve([0])
    review.go_on()
    settle(review)
    assert ApprovedCases.open(review.worklist.approved()).highest_label == 1
    assert review.open.mask.max() > 2


def test_the_next_case_is_ready_but_never_stale(tools, settle, cells):
    review, *_ = tools()
    ahead = review.ahead
    assert ahead.probabilities is not None
    assert review.worklist.records[1].status == "new"
    review.go_to(1)
    review.jobs.finish("open")
    assert review.source is ahead.source
    assert review.open.record.status == "predicted"

    settle(review)
    image, wanted = cell_image(9)
    save(cells / "images" / "cell2.png", image)
    review.go_to(2)
    settle(review)
    assert dice(review.open.mask, wanted) > 0.9


def test_predicting_all_goes_on_beside_the_user_and_past_a_bad_file(tools, settle, cells):
    review, modelling, *_ = tools()
    (cells / "images" / "cell1.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    modelling.choose("polyresnet-nuclei")
    predict_all(review, modelling)
    review.open.mask[:3] = 1
    painted = review.open.mask.copy()
    settle(review)
    assert np.array_equal(review.open.mask, painted)
    assert [record.status for record in review.worklist.records] == ["edited", "new", "predicted"]
    assert "cell1.png" in review.notice.details[0]
