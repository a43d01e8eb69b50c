"""Train the network behind click to fix: python recipes/clicks.py --data DIR

It starts from pmrnet-polyps, and sees training splits only. Run the same command again to resume.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from recipe import Recipe
from rich.progress import Progress
from scenes import SHARES, Scene, Scenes
from torch import Tensor

from pmrseg.core.settings import home
from pmrseg.inference.acceleration.device import pick_device
from pmrseg.interactive.clicks import largest_error
from pmrseg.interactive.prompts import CHANNELS, SIDE, CropClick, prompt
from pmrseg.models.card import ModelCard
from pmrseg.models.library import CLICK_MODEL, find_model
from pmrseg.models.registry import build_network
from pmrseg.models.weights import load_network, save_network
from pmrseg.nets import Network
from pmrseg.training.loop import run_training, training_logits
from pmrseg.training.losses import bce_and_dice
from pmrseg.training.options import TrainingOptions
from pmrseg.training.schedule import Schedule

_POOL = 384
_ANOTHER_CLICK = 0.6  # the chance that a scene gets another click


@dataclass
class _Episode:
    """A scene waits in a pool with the network's last mask, so more clicks cost no extra pass."""

    scene: Scene
    clicks: list[CropClick] = field(default_factory=list)

    def add_click(self, rng: np.random.Generator) -> bool:
        """Add a click on the largest error, mostly in its middle. Say whether there was one."""
        wanted = self.scene.wanted.numpy() > 0.5
        depth = largest_error(np.where(self.scene.clickable, self.scene.mask, wanted), wanted)
        if depth.max() < 1.5:
            return False
        least = rng.choice([1, 0.6, 0.2], p=[0.65, 0.22, 0.13]) * depth.max()
        row, column = divmod(int(rng.choice(np.flatnonzero(depth >= least))), SIDE)
        self.clicks.append(CropClick(row, column, bool(wanted[row, column])))
        return True


def _start() -> tuple[Network, ModelCard]:
    parent = find_model("pmrnet-polyps")
    card = ModelCard(
        parent=parent.card.id,
        purpose="Click to fix",
        network=parent.card.network,
        classes=("object",),
        training_data=sum((find_model(f"pmrnet-{task}").card.training_data for task in SHARES), ()),
        terms=Recipe.of("polyps").terms,
    )
    torch.manual_seed(0)
    network, state = build_network(card, CHANNELS), load_network(parent).state_dict()
    first = "stem.first.conv.weight"
    guides = torch.randn_like(network.state_dict()[first][:, state[first].shape[1] :])
    state[first] = torch.cat([state[first], 0.3 * state[first].std() * guides], dim=1)
    network.load_state_dict(state)
    return network, card


def main(
    data: Annotated[Path, typer.Option()],
    checkpoints: Path = home() / "checkpoints",  # noqa: B008
    out: Path = CLICK_MODEL,
    steps: int = 24_000,
    device: str = "auto",
) -> None:
    options, where = TrainingOptions(steps=steps, batch=24, learning_rate=6e-3), pick_device(device)
    (network, card), scenes = _start(), Scenes(data)
    pool: dict[int, _Episode] = {}

    def loss_at(step: int) -> Tensor:
        rng = np.random.default_rng([options.seed, step])
        places = rng.choice(_POOL, options.batch, replace=False)
        for place in places:
            continues = place in pool and rng.random() < _ANOTHER_CLICK
            while not (continues and pool[place].add_click(rng)):
                pool[place], continues = _Episode(scenes.draw(rng)), True
        episodes = [pool[place] for place in places]
        inputs = np.stack([prompt(e.scene.image, e.scene.mask, e.clicks) for e in episodes])
        wanted = torch.stack([episode.scene.wanted for episode in episodes]).to(where)
        logits = training_logits(network, torch.from_numpy(inputs), where)
        for episode, found in zip(episodes, (logits[:, 0] > 0).cpu().numpy(), strict=True):
            episode.scene.mask = found
        return bce_and_dice(logits, torch.stack([1 - wanted, wanted], 1), by_crop=True)

    with Progress() as bar:
        row = bar.add_task(out.stem, total=1)
        run = run_training(
            network, where, loss_at, Schedule(options, len(scenes)),
            lambda progress: bar.update(row, completed=progress.fraction),
            (checkpoints / out.name, options.model_dump_json()),
        )  # fmt: skip
    save_network(out, network, card.model_copy(update={"training": run}))


if __name__ == "__main__":
    typer.run(main)
