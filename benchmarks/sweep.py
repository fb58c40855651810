"""A sweep of 1,000 small cells from the command line, on one worker and on two."""

import subprocess
import sys
import tempfile
from pathlib import Path

from common import best_time, shared

import synaprior as sp

SPEC = """
experiment = "circuit"
seeds = 250
settings = {{ model = '{model}', n_cases = {n_cases} }}
grid = {{ n_neurons = [20, 40], observed = [0.2, 0.6] }}
"""


def timed_table(spec, n_jobs):
    with tempfile.TemporaryDirectory() as folder:
        path, output = Path(folder, "spec.toml"), Path(folder, "table.csv")
        path.write_text(spec)
        command = [sys.executable, "-m", "synaprior", "sweep", path, "-o", output, f"-j{n_jobs}"]
        return best_time(lambda: subprocess.run(command, check=True), 1), output.read_text()


if __name__ == "__main__":
    cues = Path(sp.__file__).with_name("examples") / "cues.txt"
    for model, n_cases in ((shared("networks/json/ecoli70.json"), 10), (cues, 1)):
        spec = SPEC.format(model=model, n_cases=n_cases)
        rounds = [(timed_table(spec, 1), timed_table(spec, 2)) for _ in range(3)]
        (one, table), (two, again) = map(min, zip(*rounds, strict=True))
        print(
            f"{model.stem}, {n_cases} cases a cell: {one:.1f} s on one worker, {two:.1f} s on two, "
            f"{one / two:.2f}x; identical tables: {table == again}"
        )
