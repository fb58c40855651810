"""A small inference from the command line, beside importing pandas and Numba."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import best_time

import synaprior as sp

MODEL = Path(sp.__file__).with_name("examples") / "cues.txt"
COMMANDS = [
    ["-c", "import pandas, numba"],
    ["-m", "synaprior", "circuit", "infer", MODEL, "--given", "sight=4"],
    ["-m", "synaprior", "--help"],
    ["-m", "synaprior", "example", "cues"],
]


def seconds(arguments):
    """With an empty kernel cache."""
    with tempfile.TemporaryDirectory() as folder:
        options = {"env": os.environ | {"NUMBA_CACHE_DIR": folder}, "cwd": folder, "check": True}
        command = [sys.executable, *arguments]
        return best_time(lambda: subprocess.run(command, capture_output=True, **options), 1)


if __name__ == "__main__":
    rounds = [[seconds(command) for command in COMMANDS] for _ in range(8)]
    imports, infer, help_, example = np.median(rounds[1:], axis=0)  # The first reads the disk.
    print(f"imports {imports:.2f} s, --help {help_:.2f} s")
    print(f"circuit infer {infer:.2f} s, {infer / imports:.2f}x the imports")
    print(f"example cues {example:.2f} s, {example / imports:.2f}x the imports")
