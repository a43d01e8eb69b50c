"""PMR-Net with 1 to 4 branches on skin, for equal time: python benchmarks/branches.py [SECONDS]

With one branch it is UNet++. Compare the paper's tables 8 and 9.
"""

import sys

import torch
from data import dataset
from timing import machine

from pmrseg.core.progress import ignore_progress
from pmrseg.inference.evaluation import score
from pmrseg.inference.predictor import Model
from pmrseg.models.card import ModelCard, PMRNetSpec, Preprocessing
from pmrseg.training.finetune.initialisation import new_network
from pmrseg.training.fit import fit
from pmrseg.training.options import TrainingOptions

seconds, cpu = float(sys.argv[1] if sys.argv[1:] else 120), torch.device("cpu")
train, test = list(dataset("isic2017", "train").examples())[::3], dataset("isic2017", "test")
square = Preprocessing(intensity="relative", field_px=128, framing="square")
print(f"{machine()}, {torch.get_num_threads()} threads, {seconds:g} s each")
for branches in (1, 2, 3, 4):
    spec = PMRNetSpec(layers=3, branches=branches)
    card = ModelCard(network=spec, classes=["lesion"], preprocessing=square)
    network = new_network(card, seed=0)
    card = fit(network, card, [lambda: train], TrainingOptions(seconds=seconds), cpu)
    mean = score(Model(network, card, cpu), test, ignore_progress).mean
    size = sum(parameter.numel() for parameter in network.parameters())
    print(f"{branches} branches: {size} parameters, {card.training.steps} steps,", end=" ")
    print(f"IoU {mean.iou:.4f}, AUC {mean.auc:.4f}", flush=True)
