"""Rate circuits: accuracy on published networks, speed beside Nengo, and scaling."""

import numpy as np
from common import (
    best_time,
    peak_megabytes,
    published_networks,
    sampled_evidence,
    sparse_network,
    worst_error,
)
from nengo_peer import NengoCircuit

import synaprior as sp


def accuracy(networks):
    print("network: worst error in prior sd and most steps, of 200 cases at 20% and 60% observed")
    for name, model in networks.items():
        circuit, cells = sp.compile_circuit(model), []
        for share in (0.2, 0.6):
            cases = sampled_evidence(model, 200, share)
            result = sp.settle(circuit, cases)
            cells.append(f"{worst_error(model, cases, result.mean):.1e} {result.steps.max():5}")
        print(f"  {name:14}", *cells, sep="   ")


def speed(model):
    cases = sampled_evidence(model, 1000, 0.2)
    peer = NengoCircuit(model, cases.iloc[0])
    build = best_time(peer.build, 3)
    run = best_time(lambda: peer.run(2000), 3)
    error = worst_error(model, cases[:1], [peer.run(2000)])
    print(f"Nengo: build {build:.3f} s, 2,000 steps {run:.3f} s, error {error:.1e}")

    first = best_time(lambda: sp.settle(sp.compile_circuit(model), cases[:1]), 20)
    print(f"compile and first answer: {first * 1e3:.2f} ms, {(build + run) / first:.0f}x Nengo")
    circuit = sp.compile_circuit(model)
    updates = sp.settle(circuit, cases).steps.sum() * circuit.n_neurons
    x = np.random.default_rng(0).normal(size=10_000)
    out = np.empty_like(x)
    exp = best_time(lambda: np.exp(x, out=out), 200) / len(x)
    for threads in (1, 2):
        batch = best_time(lambda n=threads: sp.settle(circuit, cases, n_jobs=n))
        print(
            f"{threads} thread(s): {batch * 1e3:.0f} us per case, {run * 1000 / batch:.0f}x Nengo; "
            f"{batch / updates * 1e9:.2f} ns per update, {batch / updates / exp:.2f}x np.exp"
        )


def scaling():
    seconds = []
    for n in (10_000, 100_000):
        model = sparse_network(n)
        case = sampled_evidence(model, 1, 0.2)
        seconds.append(best_time(lambda m=model, c=case: sp.settle(sp.compile_circuit(m), c), 3))
        print(f"{n:,} variables: {seconds[-1]:.2f} s, peak {peak_megabytes():.0f} MB")
    print(f"ten times the variables take {seconds[1] / seconds[0]:.1f} times as long")


if __name__ == "__main__":
    networks = published_networks()
    accuracy(networks)
    speed(networks["ecoli70"])
    scaling()
