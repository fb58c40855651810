"""A small inference from the command line, beside importing pandas and Numba."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from common import best_time

import synaprior as sp

MODEL = Path(sp.__file__).with_name("examples") / "cues.txt"
COMMANDS = [
    ["-c", "import pandas, numba"],
    ["-m", "synaprior", "circuit", "infer", MODEL, "--given", "sight=4"],
    ["-m", "synaprior", "--help"],
]


def seconds(arguments):
    command = [sys.executable, *arguments]
    return best_time(lambda: subprocess.run(command, check=True, capture_output=True), 1)


if __name__ == "__main__":
    rounds = [[seconds(command) for command in COMMANDS] for _ in range(12)]
    imports, infer, help_ = np.median(rounds[1:], axis=0)  # The first round warms the cache.
    print(f"imports {imports:.2f} s, --help {help_:.2f} s")
    print(f"circuit infer {infer:.2f} s, {infer / imports:.2f}x the imports")
