"""What is painted, and what is shown, stays true from case to case and from folder to folder."""

import numpy as np
import pydicom

from journeys.clinician import wait_until
from pmrseg.core.classes import Classes
from pmrseg.jobs.job import JobKind
from samples import cell_image, dicom_series, disc, phantom, picture_of, save


def test_the_brush_keeps_its_class_but_carries_none_into_another_folder(user, cells, tmp_path):
    classes = user.panel.correct.painting.class_choice
    user.open(cells / "images")
    with user.review.reporting():
        user.review.name_classes(user.review.classes, Classes(names=("disc", "cup")))
    user.press("Q")
    user.choose(classes, "cup")
    assert user.panel.correct.tools.fix.isChecked()
    user.go_to(1)
    assert classes.currentText() == "cup"

    user.open(save(tmp_path / "other/a.png", cell_image(9)[0]).parent)
    user.stroke()
    user.review.save()
    assert user.review.project.classes.names == ("vessel",)


def test_after_numbering_the_brush_paints_the_class_again(user, tmp_path):
    user.open(save(tmp_path / "a.png", picture_of(disc(15, 25, 9) | disc(80, 105, 9))))
    user.predict()
    user.press("I")
    assert user.mask.data[user.stroke()].max() == 3
    user.press("I")
    assert user.mask.data[user.stroke(offset=60)].max() == 1


def test_a_class_has_its_colour_in_every_case(user, cells):
    user.open(cells / "images")
    user.stroke()
    vessel = user.mask.get_color(1).copy()
    user.go_to(1)
    user.predict("pmrnet-nuclei")
    assert user.review.classes.names == ("vessel", "nucleus")
    assert not np.allclose(user.mask.get_color(int(user.mask.data.max())), vessel)


def test_the_patients_sides_follow_a_rolled_view(user, tmp_path):
    def sides():
        """Return the letters at the top, the bottom, the left and the right."""
        layer, (down, across) = user.viewer.layers["patient's sides"], user.viewer.dims.displayed
        (hidden,) = user.viewer.dims.not_displayed
        assert (layer.data[:, hidden] == user.viewer.dims.current_step[hidden]).all()
        rows, columns = layer.data[:, down], layer.data[:, across]
        ends = [rows.argmin(), rows.argmax(), columns.argmin(), columns.argmax()]
        return "".join(np.array(layer.text.values)[ends])

    user.open(dicom_series(tmp_path / "ct", phantom()))
    assert sides() == "APRL"
    user.viewer.dims.set_current_step(0, 0)
    assert sides() == "APRL"
    user.viewer.dims.roll()
    assert user.viewer.dims.displayed == (0, 1) and sides() == "ISAP"


def test_the_sample_does_not_show_behind_a_folders_image(user, cells):
    (retina,) = user.viewer.open_sample("napari-pmrseg", "retina")
    user.open(cells / "images")
    assert not retina.visible


def test_a_layer_is_predicted_by_the_model_that_was_just_picked(start):
    user = start()
    user.viewer.add_image(cell_image(0)[0])
    user.choose(user.panel.model.models, "pmrnet-skin")
    user.from_menu(user.panel.images.menu, "Use the layer")
    user.choose(user.panel.model.models, "pmrnet-vessels")
    user.close()
    user = start()
    user.viewer.add_image(cell_image(1)[0])
    user.predict("pmrnet-nuclei")
    assert user.review.open.record.model.name == "pmrnet-nuclei"


def test_export_and_naparis_save_agree_on_who_made_a_mask(user, tmp_path):
    volume = np.stack([cell_image(seed)[0] for seed in range(2)])
    user.open(dicom_series(tmp_path / "ct", volume))
    user.predict()
    user.choose(user.panel.export.format, "DICOM-SEG")
    for wanted in ("AUTOMATIC", "SEMIAUTOMATIC"):
        (out := tmp_path / wanted).mkdir()
        user.will_answer(out)
        user.click(user.panel.export.this)
        user.mask.save(str(out / "saved.dcm"))
        segments = [pydicom.dcmread(path).SegmentSequence[0] for path in out.iterdir()]
        assert [segment.SegmentAlgorithmType for segment in segments] == [wanted] * 2
        user.press("A")


def test_a_bug_offers_its_log(user, expected_bugs):
    assert not user.panel.message.log.isVisible()
    user.review.jobs.start(JobKind.EDIT, "Correcting", lambda _: {}[3], print)
    wait_until(user.panel.message.log.isVisible)
    assert expected_bugs() == ["KeyError"]
