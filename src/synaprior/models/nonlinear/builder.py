"""Building a model in Python, one variable at a time."""

from collections.abc import Iterable, Sequence

from synaprior.errors import InputError
from synaprior.models.kinds import Model
from synaprior.models.nonlinear.expressions import Expression, Operand, as_expression, variable
from synaprior.models.nonlinear.network import Equation, NodeError
from synaprior.models.nonlinear.reduction import simplest


class ModelBuilder:
    """Each method adds a variable, and returns it for use in later arguments.

    Variables combine with ``+ - * / **``, ``abs``, ``sum``, ``@``, NumPy's ``exp``, ``log``,
    ``sqrt``, ``tanh``, ``sin`` and ``cos``, ``scipy.special.expit`` and ``np.logaddexp(0, x)``.
    """

    def __init__(self) -> None:
        self._equations: dict[str, Equation] = {}

    def build(self) -> Model:
        """A Gaussian or discrete network if the model is one, and else a nonlinear one."""
        return simplest(self._equations)

    def normal(self, name: str, mean: Operand, sd: Operand) -> Expression:
        return self._add(name, "normal", (mean, sd))

    def student_t(self, name: str, df: Operand, location: Operand, scale: Operand) -> Expression:
        return self._add(name, "student_t", (df, location, scale))

    def laplace(self, name: str, location: Operand, scale: Operand) -> Expression:
        return self._add(name, "laplace", (location, scale))

    def lognormal(self, name: str, log_mean: Operand, log_sd: Operand) -> Expression:
        return self._add(name, "lognormal", (log_mean, log_sd))

    def exponential(self, name: str, rate: Operand) -> Expression:
        return self._add(name, "exponential", (rate,))

    def gamma(self, name: str, shape: Operand, rate: Operand) -> Expression:
        return self._add(name, "gamma", (shape, rate))

    def beta(self, name: str, a: Operand, b: Operand) -> Expression:
        return self._add(name, "beta", (a, b))

    def uniform(self, name: str, low: Operand, high: Operand) -> Expression:
        return self._add(name, "uniform", (low, high))

    def half_normal(self, name: str, sd: Operand) -> Expression:
        return self._add(name, "half_normal", (sd,))

    def half_cauchy(self, name: str, scale: Operand) -> Expression:
        return self._add(name, "half_cauchy", (scale,))

    def bernoulli(self, name: str, p: Operand) -> Expression:
        return self._add(name, "bernoulli", (p,))

    def categorical(
        self, name: str, *p: "Operand | Iterable[Operand]", states: Sequence[str] = ()
    ) -> Expression:
        """The probabilities may come one by one or as a list. In arithmetic it is 0, 1, ..."""
        chances = p[0] if len(p) == 1 and isinstance(p[0], Iterable) else p
        return self._add(name, "categorical", chances, states)

    def poisson(self, name: str, rate: Operand) -> Expression:
        return self._add(name, "poisson", (rate,))

    def flat(self, name: str) -> Expression:
        return self._add(name, "flat", ())

    def equals(self, name: str, value: Operand) -> Expression:
        """A variable with no noise."""
        return self._add(name, "equals", (value,))

    def __repr__(self) -> str:
        return f"ModelBuilder({len(self._equations)} variables)"

    def _add(
        self, name: str, family: str, arguments: Iterable[object], states: Sequence[str] = ()
    ) -> Expression:
        if not isinstance(name, str) or not name:
            raise InputError(f"the name is {name!r:.60}; give the variable's name first, as text")
        if name in self._equations:
            raise InputError(f"node '{name}' appears twice; give each node its own name")
        try:
            equation = Equation(family, tuple(map(as_expression, arguments)), tuple(states))
        except InputError as error:
            raise NodeError.at(name, str(error)) from None
        self._equations[name] = equation
        return variable(name)
