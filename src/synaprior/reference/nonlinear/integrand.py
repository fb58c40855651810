"""One part's density and moments, given its enumerated states and its coordinates.

Variables are visited parents first. The linear ones are held as a mean and loadings on
independent standard normals, and each normal that gets a value updates them, as in a
square-root Kalman filter.
"""

import math
from collections.abc import Sequence

import numpy as np

from synaprior.errors import ComputationError
from synaprior.models.nonlinear.equation import Equation
from synaprior.models.nonlinear.expressions import Expression, evaluate, variables_in
from synaprior.reference.nonlinear.estimates import Estimates, at_points
from synaprior.reference.nonlinear.plan import Part
from synaprior.reference.nonlinear.probes import probes_in
from synaprior.support.checks import Array

OUTSIDE = -1e6  # The log density at the edge of a uniform. It falls on, and so leads back inside.
_LOG_NEGLIGIBLE = math.log(1e-9)


class Integrand:
    """Its quantities are each hidden variable or, for an angle, its cosine; then the angles' sines;
    then each state; then each count's tail.

    ``n_counts`` is how many values of a hidden count are enumerated.
    """

    def __init__(self, part: Part, n_counts: int) -> None:
        model = part.model
        self.part, self.n_counts = part, n_counts
        self.rows = {model.names[i]: row for row, i in enumerate(part.having("linear"))}
        self.n_noises = sum(model.equations[i].family == "normal" for i in part.having("linear"))
        self.sizes = [len(model.states[i]) or n_counts for i in part.having("enumerated")]
        self.inputs = {*part.having("observed")} | (
            {p for i in part.roles for p in model.parents[i]} - part.roles.keys()
        )
        self.n_states = sum(len(model.states[i]) for i in part.hidden)
        arguments = [arg for i in part.roles for arg in model.equations[i].arguments]
        self.probes = []
        if part.having("integrated"):
            moving = {model.names[i] for i in part.having("integrated", "computed")}
            self.probes = [
                p for p in probes_in(*arguments) if moving & {*variables_in(p.expression)}
            ]
        state, n_updates = len(self.rows) * (1 + self.n_noises), len(part.roles) - len(self.rows)
        self.width = 8 * (len(part.roles) + self.n_states) + len(self.probes) + state
        terms = sum(arg.n_terms for arg in arguments + [p.expression for p in self.probes])
        self.cost = 4 * self.width + terms * (1 + self.n_noises) + state * n_updates

    def __call__(self, cases: Array, rows: Array, states: Array, *coordinates: Array) -> Estimates:
        """``rows`` picks each point's case, and ``states`` numbers its combination of states."""
        model, point = self.part.model, _Points(self, len(rows))
        point.values = {model.names[i]: cases[rows, i] for i in self.inputs}
        chosen = iter(np.unravel_index(states, self.sizes) if self.sizes else ())
        places = iter(coordinates)
        for i, role in self.part.roles.items():
            name, equation = model.names[i], model.equations[i]
            args = point.arguments(name, equation, role != "computed")
            if role == "observed":
                point.observe(name, equation, args)
            elif role == "linear":
                point.add_linear(name, args)
            elif role == "computed":
                point.values[name] = args[0]
            elif role == "leaf":
                point.add_leaf(name, equation, args)
            elif role == "enumerated":
                point.choose(name, equation, args, next(chosen).astype(float))
            else:
                point.place(name, equation, args, next(places))
        return point.estimates()


class _Points:
    def __init__(self, integrand: Integrand, n: int) -> None:
        self._integrand, self._n, self._n_used = integrand, n, 0
        self.values: dict[str, Array] = {}
        self._linear = np.zeros((n, len(integrand.rows), 1 + integrand.n_noises))
        self._prior, self._likelihood, self._best = np.zeros((3, n))
        self._leaves: dict[str, tuple[Array, Array, Array]] = {}
        self._chances: list[Array] = []
        self._tails: list[Array] = []

    def arguments(self, name: str, equation: Equation, checked: bool) -> list[Array]:
        args = [self._evaluate(arg) for arg in equation.evaluated]
        kinds, matters = [*equation.distribution.arguments.items()], self._prior > _LOG_NEGLIGIBLE
        for k, arg in enumerate(args if checked else ()):
            (what, kind), value = kinds[min(k, len(kinds) - 1)], arg[:, 0] if arg.ndim == 2 else arg
            low = -np.inf if kind == "real" else -1e-12
            high = 1 + 1e-12 if kind == "probability" and equation.support != "category" else np.inf
            if (wrong := matters & ~((low <= value) & (value <= high))).any():
                raise ComputationError(
                    f"the {what} of '{name}' is {value[wrong.argmax()]:g} at values that its "
                    "parents can take; write it so that it is always in range"
                )
        return args

    def observe(self, name: str, equation: Equation, args: list[Array]) -> None:
        x, density = self.values[name], equation.log_density
        if equation.family == "normal":
            args = self._condition(x, *args)
        logs = density(x, *args)
        best = np.zeros(1) if equation.is_discrete else density(equation.mode(*args), *args)
        if not np.isfinite(best).all():  # Where the mode is a pole, the median stands in for it.
            best = np.where(np.isfinite(best), best, density(equation.quantile(0.5, *args), *args))
        if equation.support == "interval":
            away = np.maximum(args[0] - x, x - args[1]) / (args[1] - args[0])
            logs = np.where((away > 0) & (args[1] > args[0]), OUTSIDE * (1 + away), logs)
        self._likelihood += logs
        self._best += np.maximum(best, logs)

    def add_linear(self, name: str, args: list[Array]) -> None:
        row = self._linear[:, self._integrand.rows[name]]
        row[:] = self._as_linear(args[0])
        if len(args) == 2:
            self._n_used += 1
            row[:, self._n_used] = args[1]

    def add_leaf(self, name: str, equation: Equation, args: list[Array]) -> None:
        self._leaves[name] = equation.moments(*args)
        if equation.states:
            self._chances += list(equation.chances(*args))

    def choose(self, name: str, equation: Equation, args: list[Array], x: Array) -> None:
        self.values[name] = x
        self._prior += equation.log_density(x, *args)
        self._chances += [x == k for k in range(len(equation.states))]
        if not equation.states:
            edge = self._integrand.n_counts * 7 // 8
            self._tails.append(np.maximum(equation.distribution.beyond(edge, *args), x > edge))

    def place(self, name: str, equation: Equation, args: list[Array], coordinate: Array) -> None:
        is_normal = equation.family == "normal"
        own = self._predicted(*args) if is_normal else args
        x, logs = equation.distribution.placed(coordinate, *own)
        if is_normal:
            self._condition(x, *args)
        self.values[name] = x
        self._prior += logs

    def estimates(self) -> Estimates:
        part, rows = self._integrand.part, self._integrand.rows
        shares, n_hidden = self._chances + self._tails, len(part.hidden) + len(part.angles)
        mean, deviation, variance = np.zeros((3, self._n, n_hidden + len(shares)))
        for k, name in enumerate(part.model.names[i] for i in part.hidden):
            if name in rows:
                own = self._linear[:, rows[name]]
                mean[:, k], variance[:, k] = own[:, 0], _dot(own[:, 1:], own[:, 1:])
                deviation[:, k] = np.sqrt(variance[:, k])
            elif name in self._leaves:
                mean[:, k], deviation[:, k], variance[:, k] = self._leaves[name]
            else:
                mean[:, k] = self.values[name]
        for sine, k in enumerate(part.angles, len(part.hidden)):
            # Only the sum of the two variances is read, so they may as well be equal.
            length, half = np.exp(-variance[:, [k]] / 2), -np.expm1(-variance[:, [k]]) / 2
            mean[:, [k, sine]] = length * np.column_stack([np.cos(mean[:, k]), np.sin(mean[:, k])])
            variance[:, [k, sine]], deviation[:, [k, sine]] = half, np.sqrt(half)
        for k, own in enumerate(shares, n_hidden):
            mean[:, k] = own
        deviation[:, n_hidden:] = variance[:, n_hidden:] = 1  # A probability's error is absolute.
        probes = np.empty((self._n, len(self._integrand.probes)))
        for k, probe in enumerate(self._integrand.probes):
            probes[:, k] = probe(self.values)
        # Overflow far out in a tail gives NaN, where the density is 0.
        logs = (self._prior + self._likelihood, self._prior + self._best, probes)
        log_mass, log_ceiling, probes = (np.where(own < np.inf, own, -np.inf) for own in logs)
        return at_points(log_mass, log_ceiling, probes, mean, deviation, variance)

    def _evaluate(self, expression: Expression) -> Array:
        """A number for each point or, if it uses a linear variable, a mean and loadings."""
        op, rows = expression.op, self._integrand.rows
        if op == "variable" and expression.value in rows:
            return self._linear[:, rows[expression.value]].copy()
        if op not in ("+", "*", "/") or not rows:
            return np.broadcast_to(evaluate(expression, self.values), self._n)
        args = [self._evaluate(arg) for arg in expression.args]
        if op == "/":
            return (args[0].T / args[1]).T
        if op == "*":
            return math.prod(arg.T for arg in args).T  # type: ignore[union-attr]
        return self._sum(args)

    def _sum(self, terms: Sequence[Array]) -> Array:
        plain = sum((term for term in terms if term.ndim == 1), np.zeros(self._n))
        linear = [term for term in terms if term.ndim == 2]
        return sum(linear, self._as_linear(plain)) if linear else plain

    def _as_linear(self, value: Array) -> Array:
        if value.ndim == 2:
            return value
        row = np.zeros((self._n, self._linear.shape[2]))
        row[:, 0] = value
        return row

    def _predicted(self, mean: Array, sd: Array) -> list[Array]:
        if mean.ndim == 1:
            return [mean, sd]
        return [mean[:, 0], np.sqrt(_dot(mean[:, 1:], mean[:, 1:]) + sd**2)]

    def _condition(self, x: Array, mean: Array, sd: Array) -> list[Array]:
        """Take in a normal's value, and give the mean and sd that were predicted for it."""
        centre, spread = self._predicted(mean, sd)
        if mean.ndim == 2:
            direction = mean[:, 1:] / spread[:, None]
            gain = np.einsum("nvk,nk->nv", self._linear[:, :, 1:], direction)
            self._linear[:, :, 0] += gain * ((x - centre) / spread)[:, None]
            shrink = direction / (1 + sd / spread)[:, None]
            self._linear[:, :, 1:] -= gain[:, :, None] * shrink[:, None]
        return [centre, spread]


def _dot(left: Array, right: Array) -> Array:
    return np.einsum("nk,nk->n", left, right)
