import gc
import os

import numpy as np
import pytest


def pytest_configure():
    # Workers inherit this. They fill the cores, so BLAS's own threads would only spin.
    os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_collection_finish():
    # Otherwise every full collection of garbage walks all the modules and all the tests.
    gc.freeze()


@pytest.fixture
def drawn(monkeypatch):
    """For each saved figure: its meshes, and the [point, x or y] of its lines and scatters."""
    from matplotlib.collections import QuadMesh
    from matplotlib.figure import Figure

    figures, save = [], Figure.savefig

    def watched(figure, *arguments, **options):
        save(figure, *arguments, **options)
        parts = [line.get_xydata() for ax in figure.axes for line in ax.lines]
        for own in (own for ax in figure.axes for own in ax.collections):
            parts.append(own.get_array() if isinstance(own, QuadMesh) else own.get_offsets())
        figures.append([np.asarray(part, float) for part in parts if len(part)])

    monkeypatch.setattr(Figure, "savefig", watched)
    return figures


@pytest.fixture
def in_kernel(monkeypatch):
    """For tests that settle many small Gaussian circuits, which by default run slowly in NumPy."""
    monkeypatch.setattr("synaprior.codes.gaussian.clamping._FEW_VARIABLES", 0)
