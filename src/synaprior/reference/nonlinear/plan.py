"""Splitting the hidden variables into independent parts, and choosing how to sum out each."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from synaprior.models.nonlinear.expressions import Expression, variables_in
from synaprior.models.nonlinear.network import NonlinearNetwork
from synaprior.support.checks import Mask

MOST_DIMENSIONS = 2
# A "linear" variable is normal or an equation, and is summed out with the others in closed form.
# A "leaf" has no children, so its own moments are enough. A "computed" one has no noise.
Role = Literal["observed", "linear", "leaf", "computed", "enumerated", "integrated"]


@dataclass(frozen=True)
class Part:
    """Variables that are independent of the rest given the evidence, parents first."""

    model: NonlinearNetwork
    roles: dict[int, Role]

    def having(self, *roles: Role) -> list[int]:
        return [i for i, role in self.roles.items() if role in roles]

    @property
    def hidden(self) -> list[int]:
        return [i for i, role in self.roles.items() if role != "observed"]

    @property
    def angles(self) -> list[int]:
        """Their places among the hidden variables."""
        return [k for k, i in enumerate(self.hidden) if self.model.is_angle[i]]

    @property
    def counts(self) -> list[int]:
        """The enumerated variables that have no last state."""
        return [i for i in self.having("enumerated") if not self.model.states[i]]


def parts(model: NonlinearNetwork, known: Mask, unscored: Mask) -> Iterator[Part]:
    """``unscored`` marks the known variables whose own equations are not in force."""
    arcs = [(i, p) for i in model.order if not unscored[i] for p in model.parents[i]]
    children, parents = np.array([arc for arc in arcs if not known[arc[1]]], int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(children)), (children, parents)), shape=(len(known),) * 2)
    labels = connected_components(graph, directed=False)[1]
    members: dict[int, list[int]] = {}
    for i in model.order[~unscored[model.order]].tolist():
        members.setdefault(labels[i], []).append(i)
    uses = Counter(parents.tolist())
    for own in members.values():
        linear = _Linearity(model, own, known, uses).linear
        yield Part(model, {i: _role(model, i, known[i], linear, uses[i]) for i in own})


def _role(model: NonlinearNetwork, i: int, known: bool, linear: dict[str, int], uses: int) -> Role:
    equation = model.equations[i]
    if known:
        return "observed"
    if model.names[i] in linear:
        return "linear"
    if equation.family == "equals":
        return "computed"
    if not uses:
        return "leaf"
    return "enumerated" if equation.is_discrete else "integrated"


class _Linearity:
    """Finds normal variables that enter only the means of normals, and only linearly."""

    def __init__(
        self, model: NonlinearNetwork, members: list[int], known: Mask, uses: Counter[int]
    ) -> None:
        self._model, self._uses, self._n_lost = model, uses, 0
        self.linear = {
            model.names[i]: i
            for i in members
            if not known[i] and model.equations[i].family in ("normal", "equals")
        }
        means: list[Expression] = []
        for i in members:
            equation = model.equations[i]
            n_means = int(equation.family in ("normal", "equals"))
            means += equation.arguments[:n_means]
            self._give_up(self._beneath(*equation.arguments[n_means:]))
        # Products come last, as a factor may be lost anyway for another reason.
        products = [product for mean in means for product in self._products(mean)]
        self._drop_constant_equations()
        for product in products:
            if self._n_lost > MOST_DIMENSIONS:
                return  # The part will be refused.
            live = [arg for arg in product.args if self.linear.keys() & variables_in(arg)]
            if len(live) > 1:
                for factor in sorted(map(self._beneath, live), key=self._worth)[:-1]:
                    self._give_up(factor)
                self._drop_constant_equations()

    def _products(self, expression: Expression) -> Iterator[Expression]:
        """The products in the linear skeleton. Whatever is inside a function is given up."""
        n_linear = {"+": len(expression.args), "*": len(expression.args), "/": 1}
        kept = n_linear.get(expression.op, 0)
        if expression.args[kept:]:
            self._give_up(self._beneath(*expression.args[kept:]))
        if expression.op == "*":
            yield expression
        for arg in expression.args[:kept]:
            yield from self._products(arg)

    def _beneath(self, *expressions: Expression) -> set[int]:
        """The linear variables in the expressions, and in the equations that they use."""
        found, names = set(), list(variables_in(*expressions))
        while names:
            if (i := self.linear.get(names.pop())) is not None and i not in found:
                found.add(i)
                if not self._is_normal(i):
                    names += [self._model.names[p] for p in self._model.parents[i]]
        return found

    def _worth(self, factor: set[int]) -> tuple[int, int]:
        """Keep the factor with most normals. Losing a shared one settles many products."""
        return sum(map(self._is_normal, factor)), -sum(self._uses[i] for i in factor)

    def _is_normal(self, i: int) -> bool:
        return self._model.equations[i].family == "normal"

    def _give_up(self, variables: set[int]) -> None:
        for i in variables:
            if self.linear.pop(self._model.names[i], None) is not None:
                self._n_lost += self._is_normal(i)

    def _drop_constant_equations(self) -> None:
        names, parents = self._model.names, self._model.parents
        for name, i in list(self.linear.items()):
            if not self._is_normal(i) and not any(names[p] in self.linear for p in parents[i]):
                del self.linear[name]
