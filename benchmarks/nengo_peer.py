"""Nengo as a peer: running our own circuit, and running the one that its users would build."""

import nengo
import numpy as np

import synaprior as sp


class ExportedCircuit:
    """Our export, stopped at the first step that is as accurate as our own answer."""

    def __init__(self, circuit, case):
        self.network = sp.to_nengo(circuit, case)
        right, scale = sp.exact(circuit.model, case).mean, sp.exact(circuit.model).sd.to_numpy()
        ours = np.abs((sp.settle(circuit, case).mean - right).to_numpy() / scale).max()
        self.build()
        self.simulator.run(2 * self.network.duration)
        gaps = np.abs((self.simulator.data[self.network.probe] - right.to_numpy()) / scale)
        self.n_steps = 1 + np.flatnonzero(gaps.max(axis=1) <= 1.001 * ours)[0]

    def build(self):
        self.simulator = nengo.Simulator(self.network, progress_bar=False)

    def run(self):
        self.simulator.run_steps(self.n_steps)


class NengoCircuit:
    """The best recipe found: z-scores, a diagonal preconditioner, one loop."""

    def __init__(self, model, case, spiking=False, n_neurons=20, loop_gain=1.0):
        prior = sp.exact(model)
        self.centre, self.scale = prior.mean.iloc[0].to_numpy(), prior.sd.iloc[0].to_numpy()
        errors = model.error_matrix.toarray() * self.scale
        precision = errors.T @ (errors / model.variances[:, None])
        self.z = (case.to_numpy() - self.centre) / self.scale
        self.free = free = np.isnan(self.z)
        diagonal = precision.diagonal()[free, None]
        loop = precision[np.ix_(free, free)] / diagonal
        drive = -precision[np.ix_(free, ~free)] / diagonal @ self.z[~free]
        gain = loop_gain / np.linalg.eigvals(loop).real.max()
        self.spiking, self.n_neurons = spiking, n_neurons
        self.recurrent, self.drive = np.eye(free.sum()) - gain * loop, gain * drive

    def build(self):
        synapse = 0.1 if self.spiking else 0
        solver = nengo.solvers.LstsqL2(reg=0.01 if self.spiking else 1e-5)
        with nengo.Network(seed=0) as network:
            network.config[nengo.Connection].solver = solver
            array = nengo.networks.EnsembleArray(
                self.n_neurons,
                len(self.drive),
                radius=3.5,
                neuron_type=nengo.LIF() if self.spiking else nengo.Sigmoid(),
            )
            nengo.Connection(array.output, array.input, transform=self.recurrent, synapse=synapse)
            nengo.Connection(nengo.Node(self.drive), array.input, synapse=synapse)
            self.probe = nengo.Probe(array.output)
        no_cache = nengo.builder.Model(decoder_cache=nengo.cache.NoDecoderCache())
        self.simulator = nengo.Simulator(network, model=no_cache, progress_bar=False)

    def run(self, n_steps):
        self.simulator.reset()
        self.simulator.run_steps(n_steps)
        record = self.simulator.data[self.probe]
        z = self.z.copy()
        z[self.free] = record[n_steps // 2 :].mean(axis=0) if self.spiking else record[-1]
        return self.centre + self.scale * z
