"""Whether "settled" holds on 1,000 models with zero variances, against rational arithmetic."""

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers import judged_against_rationals, wide_model

if __name__ == "__main__":
    seeds = range(1000)
    settled, excess, sd_error = map(
        np.array, zip(*map(judged_against_rationals, seeds), strict=True)
    )
    noises = [model.variances[model.variances > 0] for model in map(wide_model, seeds)]
    narrow = np.array([noise.max(initial=0) <= 1e8 * noise.min(initial=np.inf) for noise in noises])
    print(f"{settled.sum()} settle; within 1e8, {settled[narrow].sum()} of {narrow.sum()}")
    print(f"worst excess over error, of the model's largest number: {excess[settled].max():.1e}")
    print(f"worst relative error of an sd: {sd_error[settled].max():.1e}")
