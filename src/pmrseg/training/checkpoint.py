"""The state of an unfinished training run, as one safetensors file."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.optim import Optimizer

from pmrseg.core.errors import TrainingError, explained
from pmrseg.core.files import write_atomically
from pmrseg.models.card import TrainingRun


@dataclass(frozen=True)
class Checkpoint:
    """The file that keeps a network and its optimiser between two parts of a run."""

    path: Path
    fingerprint: str  # of the settings and the data: only the same run may resume
    network: nn.Module
    optimiser: Optimizer

    def save(self, run: TrainingRun) -> None:
        """Write the present state, and how far the run has got."""
        tensors = {f"network/{name}": value for name, value in self.network.state_dict().items()}
        for index, state in self.optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": value for name, value in state.items()}
        packed = {name: value.cpu().contiguous() for name, value in tensors.items()}
        header = {"fingerprint": self.fingerprint, "run": run.model_dump_json()}
        write_atomically(self.path, save(packed, header))

    def restore(self) -> TrainingRun:
        """Put the saved state into the network and the optimiser, and say how far it got."""
        groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
        with (
            explained(TrainingError, f"{self.path.name} is not a readable checkpoint"),
            safe_open(self.path, "pt") as file,
        ):
            header = file.metadata() or {}
            if header.get("fingerprint") != self.fingerprint:
                raise TrainingError(
                    f"{self.path.name} is from a run with other data or settings: "
                    "remove it, or name another checkpoint."
                )
            for key in file.keys():  # noqa: SIM118 - not a dict
                group, name = key.split("/")
                groups[group][name] = file.get_tensor(key).clone()
        self.network.load_state_dict(groups.pop("network"))
        for index, parameter in enumerate(self.network.parameters()):
            self.optimiser.state[parameter] = {
                name: value if name == "step" else torch.empty_like(parameter).copy_(value)
                for name, value in groups[str(index)].items()
            }
        return TrainingRun.model_validate_json(header["run"])
