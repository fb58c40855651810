"""Exact inference, by the method that suits the kind of model."""

from collections.abc import Callable
from typing import Any, NamedTuple, overload

from synaprior.errors import InputError
from synaprior.models.cases import Cases
from synaprior.models.discrete import evidence as discrete
from synaprior.models.discrete.exact import DiscretePosterior
from synaprior.models.discrete.likelihoods import Likelihood
from synaprior.models.discrete.network import DiscreteNetwork
from synaprior.models.gaussian import evidence as gaussian
from synaprior.models.gaussian.exact import ExactPosterior
from synaprior.models.gaussian.network import GaussianNetwork
from synaprior.models.gaussian.sensors import EvidenceSd
from synaprior.models.kinds import Model, as_model


class _Method(NamedTuple):
    kind: str
    uncertainty: str  # The argument that gives uncertain evidence.
    form: str
    prepare: Callable[..., Any]
    solve: Callable[[Any], ExactPosterior | DiscretePosterior]


_METHODS = {
    GaussianNetwork: _Method(
        "Gaussian", "evidence_sd", "{variable: sd}", gaussian.prepare_evidence, ExactPosterior
    ),
    DiscreteNetwork: _Method(
        "discrete",
        "likelihood",
        "{variable: {state: number}}",
        discrete.prepare_evidence,
        DiscretePosterior,
    ),
}


@overload
def exact(
    model: GaussianNetwork, cases: Cases = None, *, do: Cases = None, evidence_sd: EvidenceSd = None
) -> ExactPosterior: ...
@overload
def exact(
    model: DiscreteNetwork, cases: Cases = None, *, do: Cases = None, likelihood: Likelihood = None
) -> DiscretePosterior: ...
@overload
def exact(
    model: Model,
    cases: Cases = None,
    *,
    do: Cases = None,
    evidence_sd: EvidenceSd = None,
    likelihood: Likelihood = None,
) -> ExactPosterior | DiscretePosterior: ...
def exact(
    model: Model,
    cases: Cases = None,
    *,
    do: Cases = None,
    evidence_sd: EvidenceSd = None,
    likelihood: Likelihood = None,
) -> ExactPosterior | DiscretePosterior:
    """The exact posterior for each case. A blank, or a missing column, means unobserved.

    A Gaussian network gives ``mean`` and ``sd``. A discrete one gives ``probabilities``,
    ``joint(variables)`` and ``most_probable``. Both give ``log_evidence``. ``do``,
    ``evidence_sd`` and ``likelihood`` are as in ``settle``.
    """
    model = as_model(model)
    method = next(method for kind, method in _METHODS.items() if isinstance(model, kind))
    given = {"evidence_sd": evidence_sd, "likelihood": likelihood}
    uncertainty = given.pop(method.uncertainty)
    if unsuited := [name for name, value in given.items() if value is not None]:
        raise InputError(
            f"{unsuited[0]} does not apply to a {method.kind} network; give uncertain evidence "
            f"as {method.uncertainty}={method.form}"
        )
    return method.solve(method.prepare(model, cases, do, uncertainty))
