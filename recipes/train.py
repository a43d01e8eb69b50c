"""Train a bundled model from its recipe: python recipes/train.py pmrnet-vessels --data DIR

DIR holds <set>/train and <set>/test, each with images/ and masks/. The test split is only scored,
once, for the card. Run the same command again to resume.
"""

import math
from pathlib import Path
from typing import Annotated

import typer
from recipe import Recipe
from rich.progress import Progress

from pmrseg.core.progress import ignore_progress
from pmrseg.core.settings import home
from pmrseg.inference.acceleration.device import pick_device
from pmrseg.inference.evaluation import score
from pmrseg.inference.predictor import Model
from pmrseg.models.card import ModelCard, Score, TrainingRun
from pmrseg.models.library import BUNDLED, ModelEntry
from pmrseg.models.weights import load_network, save_network
from pmrseg.training.finetune.initialisation import new_network
from pmrseg.training.fit import fit
from pmrseg.training.options import TrainingOptions


def main(
    name: str,
    data: Annotated[Path, typer.Option()],
    checkpoints: Path = home() / "checkpoints",  # noqa: B008
    out: Path = BUNDLED,
    device: str = "auto",
) -> None:
    kind, task = name.split("-")
    recipe, where, file = Recipe.of(task), pick_device(device), f"{name}.safetensors"
    card, examples = recipe.start(kind, data)
    network = new_network(card, recipe.options.seed)
    imitation = recipe.teacher and recipe.teacher.imitation(network, examples, checkpoints)

    def run(card: ModelCard, options: TrainingOptions, checkpoint: str) -> ModelCard:
        with Progress() as bar:
            row = bar.add_task(checkpoint, total=1)
            return fit(
                network, card, [lambda: examples], options, where, checkpoints / checkpoint,
                lambda progress: bar.update(row, completed=progress.fraction), extra_loss=imitation,
                cache_bytes=math.inf,  # the teacher finds each example by its place in the cache
            )  # fmt: skip

    card = run(card, recipe.options_for(kind), file)
    finish = recipe.finish.get(kind)
    if finish:
        first = card.training
        card = card.with_preprocessing(field_px=finish.field_px).model_copy(update={"domains": ()})
        card = run(card, recipe.options.model_copy(update=finish.options), f"finish-{file}")
        steps, seconds = first.steps + card.training.steps, first.seconds + card.training.seconds
        card = card.model_copy(update={"training": TrainingRun(steps=steps, seconds=seconds)})

    # The scores are those of the weights as they are stored, in float16.
    save_network(out / file, network, card)
    model = Model(load_network(ModelEntry(out / file, card)), card, where)
    scores = []
    for source in recipe.data:
        result = score(model, source.open(data, "test"), ignore_progress)
        print(source.name, result.mean)
        dice, iou = result.mean.dice, result.mean.iou
        scores.append(Score(test_set=source.name, images=len(result.cases), dice=dice, iou=iou))
    save_network(out / file, network, card.model_copy(update={"scores": tuple(scores)}))


if __name__ == "__main__":
    typer.run(main)
