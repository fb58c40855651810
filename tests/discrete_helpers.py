"""Random discrete networks, and their answers by writing out the whole joint distribution."""

import numpy as np

from synaprior.models.discrete.network import DiscreteNetwork, DiscreteNode


def random_discrete(seed, n=7, zero_share=0.0):
    """Up to three parents and four states each, listed in no useful order."""
    rng = np.random.default_rng(seed)
    sizes, nodes = rng.choice([1, 2, 3, 4], n, p=[0.05, 0.5, 0.3, 0.15]), {}
    for i in range(n):
        parents = rng.choice(i, min(i, rng.integers(4)), replace=False)
        table = rng.dirichlet(np.ones(sizes[i]), tuple(sizes[parents]))
        table[(rng.random(table.shape) < zero_share) & (table < table.max(-1, keepdims=True))] = 0
        nodes[f"v{i}"] = DiscreteNode(
            [f"s{k}" for k in range(sizes[i])],
            table / table.sum(-1, keepdims=True),
            [f"v{p}" for p in parents],
        )
    return DiscreteNetwork.from_nodes({name: nodes[name] for name in rng.permutation(list(nodes))})


def discrete_cases(model, n_cases, share, seed=0):
    rng = np.random.default_rng(seed)
    cases = model.sample(n_cases, rng=rng)
    return cases.mask(rng.random(cases.shape) > share)


def enumerated(model, case=None, do=None, likelihood=None):
    """P(every variable, evidence), with an axis for each. Likelihoods are lists in state order."""
    case, do, likelihood = ({} if x is None else dict(x) for x in (case, do, likelihood))
    grid = np.indices([len(states) for states in model.states])
    joint = np.ones(grid.shape[1:])
    for i, name in enumerate(model.names):
        if not isinstance(do.get(name), str):
            joint *= model.tables[i][tuple(grid[[*model.parents[i], i]])]
        for state in (case.get(name), do.get(name)):
            if isinstance(state, str):
                joint *= grid[i] == model.states[i].index(state)
        if name in likelihood:
            joint *= np.asarray(likelihood[name])[grid[i]]
    return joint


def marginals_of(joint):
    """Each variable's probabilities, end to end."""
    axes = set(range(joint.ndim))
    return np.concatenate([joint.sum(tuple(axes - {i})) for i in range(joint.ndim)]) / joint.sum()
