"""Replacing all of a case's mask: by a prediction, an import or an earlier version.

Each is one undo step, and keeps a version of what it replaces.
"""

from dataclasses import replace

import numpy as np

from pmrseg.core.classes import Classes
from pmrseg.core.errors import PmrsegError
from pmrseg.core.probabilities import labels_at
from pmrseg.masks.instances import renumbered
from pmrseg.project.prediction import Prediction
from pmrseg.project.provenance import Provenance, class_labels, inferred_provenance
from pmrseg.project.record import DEFAULT_THRESHOLD
from pmrseg.project.storage.planes import PackedPlanes
from pmrseg.project.storage.regridding import old_mask_on_present_grid
from pmrseg.project.storage.versions import Version
from pmrseg.session.live_mask import Context
from pmrseg.session.open_case import OpenCase


def take_prediction(case: OpenCase, prediction: Prediction) -> bool:
    """Apply a prediction wherever nobody has decided or approved. Return whether anybody had."""
    live, model = case.live, prediction.model
    if prediction.labels.shape != case.mask.shape:
        raise PmrsegError("That prediction was made for an image of another size.")
    with case.replacing("predicted"):
        if model and not model.labels:
            own = case.pin_classes(model.as_classes())
            prediction = replace(prediction, model=model.model_copy(update={"labels": own}))
        has_work = case.record.has_approval or bool(live.provenance.any())
        labels, instance_label = prediction.class_map(), live.context.instance_label
        if instance_label and not _marks_only(prediction, instance_label):
            if has_work:
                name = case.class_names[instance_label]
                raise PmrsegError(
                    f"This mask numbers the objects of “{name}”, and that model marks other "
                    "classes: turn the numbering off first."
                )
            instance_label = 0
        if has_work:
            kept = (live.provenance != Provenance.MODEL) | case.approved_pixels()
            labels = np.where(kept, live.class_map(), labels)
        if instance_label:
            labels = renumbered(live.labels, labels != 0, int(live.labels.max()))
        live.replace(labels, live.provenance, Context(prediction, instance_label))
    return has_work


def revert_to_prediction(case: OpenCase) -> None:
    """Drop every correction, and go back to the default threshold."""
    prediction = case.live.context.prediction
    if prediction is None:
        raise PmrsegError("The model's prediction is gone: predict again.")
    if prediction.probabilities and prediction.threshold != DEFAULT_THRESHOLD:
        labels = PackedPlanes.of(labels_at(prediction.probabilities.array()))
        prediction = replace(prediction, labels=labels, threshold=DEFAULT_THRESHOLD)
    with case.replacing():
        undecided = np.zeros(case.mask.shape, np.uint8)
        case.live.replace(prediction.class_map(), undecided, Context(prediction))
    case.annotate(import_warnings=())


def take_import(
    case: OpenCase,
    mask: np.ndarray,
    classes: Classes,
    instances: bool = False,
    ignored: np.ndarray | None = None,
) -> None:
    """Take a mask from a file, whose background counts as decided too.

    Its labels 1, 2, ... stand for `classes` or, with `instances`, count the first class's objects.
    `ignored` marks the pixels that the file leaves undecided.
    """
    with case.replacing():
        own = case.pin_classes(classes, permanent=True)
        if not instances:
            mask = np.array([0, *own], np.min_scalar_type(max(own)))[mask]
        provenance = np.full(mask.shape, Provenance.IMPORT, np.uint8)
        if ignored is not None:
            provenance[ignored] = Provenance.IGNORED
        context = Context(case.live.context.prediction, own[0] if instances else 0)
        case.live.replace(mask, provenance, context)


def restore_version(case: OpenCase, version: Version) -> None:
    """Bring an earlier version back. It stays as it is under the present prediction's threshold."""
    state, prediction = case.store.versions.read(version), case.live.context.prediction
    if not version.number:
        state = replace(state, mask=old_mask_on_present_grid(state.mask, case.source.scan))
    if state.mask.shape != case.mask.shape:
        raise PmrsegError("That version was made for an image of another size.")
    mask = state.mask.array()
    classes = class_labels(mask, state.instance_label)
    provenance = inferred_provenance(classes, prediction.class_map() if prediction else None)
    if state.provenance:
        stored = state.provenance.array()
        # A person chose another model's pixels over this one's.
        provenance = np.where(stored, stored, (provenance != 0) * np.uint8(Provenance.TOOL))
    with case.replacing():
        case.live.replace(mask, provenance, Context(prediction, state.instance_label))


def _marks_only(prediction: Prediction, label: int) -> bool:
    found = np.array(sorted(prediction.labels.values()), np.uint8)
    return bool((prediction.in_case_labels(found) == label).all())
