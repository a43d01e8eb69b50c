"""Saves one mask after another until it is killed, and prints each turn that it has finished."""

import itertools
import sys
from pathlib import Path

import numpy as np

from platforms.user import User


def mask_of(turn, shape):
    return np.random.default_rng(turn).integers(0, 2, shape)


def approves(turn):
    return turn % 2 == 0


if __name__ == "__main__":
    user = User(Path(sys.argv[1]))
    for turn in itertools.count(int(sys.argv[2])):
        user.mask[:] = mask_of(turn, user.mask.shape)
        if approves(turn):
            user.approve()
        else:
            user.save()
        print(turn, flush=True)
