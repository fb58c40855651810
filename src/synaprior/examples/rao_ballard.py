"""One layer of predictive coding after Rao and Ballard (1999), with tanh and a sparse prior.

They learned their weights from photographs. These are fixed Gabor patches.
"""

import itertools

import numpy as np
from matplotlib.axes import Axes

import synaprior as sp
from synaprior.plot.canvas import panels
from synaprior.support.checks import Floats

SIDE, NOISE = 16, 0.1
PIXELS = [f"pixel{i}" for i in range(SIDE**2)]


def gabor_weights() -> Floats:
    """[pixel, cause]: four places, four orientations and two phases."""
    y, x = np.indices((SIDE, SIDE)).reshape(2, -1)
    angles, phases, patches = np.arange(4) * np.pi / 4, (0, np.pi / 2), []
    for x0, y0, angle, phase in itertools.product((4, 11), (4, 11), angles, phases):
        across = (x - x0) * np.cos(angle) + (y - y0) * np.sin(angle)
        patches.append(np.cos(across + phase) * np.exp(-((x - x0) ** 2 + (y - y0) ** 2) / 18))
    return np.transpose(patches)


def noisy_image(weights: Floats, rng: int = 0) -> Floats:
    """Of five causes, strong enough to saturate some pixels."""
    generator = np.random.default_rng(rng)
    chosen = generator.choice(weights.shape[1], 5, replace=False)
    return generator.normal(np.tanh(weights[:, chosen] @ generator.choice([-1.5, 1.5], 5)), NOISE)


def run(_name: str) -> Axes:
    weights, builder = gabor_weights(), sp.ModelBuilder()
    causes = np.array([builder.student_t(f"cause{k}", 3, 0, 0.3) for k in range(weights.shape[1])])
    for name, row in zip(PIXELS, weights, strict=True):
        builder.normal(name, np.tanh(row @ causes), NOISE)
    circuit, image = sp.compile_circuit(builder.build()), noisy_image(weights)

    course = sp.simulate(circuit, dict(zip(PIXELS, image, strict=True)), steps=30, rates=True)
    errors = NOISE * course.states["error"][PIXELS]  # The cells count in sd of the noise.
    found = course.mode.drop(columns=PIXELS).iloc[-1]
    rms = (errors**2).mean(axis=1) ** 0.5
    print(f"{circuit.n_neurons:,} neurons explain {len(PIXELS)} pixels by {len(causes)} causes.")
    print(f"The error cells fall from {rms.iloc[0]:.4f} to {rms.iloc[-1]:.4f} rms.")
    print(f"The pixels' own noise is {NOISE}. The strongest causes:\n")
    print(found[found.abs().nlargest(8).index].round(4).to_string())

    axs = panels(4, width=3.2, height=3.2)
    pictures = {
        "Input": image,
        "Reconstruction": np.tanh(weights @ found.to_numpy()),
        "Error cells at the mode": errors.iloc[-1].to_numpy(),
    }
    for ax, (title, picture) in zip(axs, pictures.items(), strict=False):
        shown = ax.imshow(picture.reshape(SIDE, SIDE), cmap="RdBu_r", vmin=-1.2, vmax=1.2)
        ax.set_title(title)
        ax.set_axis_off()
    axs[0].figure.colorbar(shown, ax=axs[2], shrink=0.8)
    axs[3].plot(rms, ".-", label="error cells")
    axs[3].axhline(NOISE, color="0.5", linestyle="--", label="pixel noise")
    axs[3].set(xlabel="step", ylabel="rms error", ylim=(0, None))
    axs[3].legend(frameon=False)
    return axs[0]
