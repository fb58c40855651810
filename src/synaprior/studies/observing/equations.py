"""What an observer believes, and how the world really makes what they sense."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from synaprior.errors import InputError
from synaprior.io.equations.statements import quoted
from synaprior.io.equations.text import parse_unchecked
from synaprior.models.graph import sort_nodes
from synaprior.models.nonlinear.angles import Angles
from synaprior.models.nonlinear.equation import Equation
from synaprior.models.nonlinear.expressions import evaluate, variables_in
from synaprior.models.nonlinear.ranges import with_ancestors
from synaprior.studies.responders import words_in
from synaprior.support.checks import Floats
from synaprior.support.names import NameIndex, listing

Limits = dict[str, tuple[float, float, float]]
Equations = Mapping[str, Equation]
# The circuit's own numbers, each with the least and the most that it can be.
OWN = {
    "retention": (0, 1),
    "choice_noise": (1e-6, 1e6),
    "n_samples": (1, 10_000),
    "n_spikes": (0, 1000),
}
MOTOR = {"noise_sd": (1e-12, np.inf), "lapse": (0, 1)}
_FREE = re.compile(
    r"(?:^|(?<=;))[^\S\n]*([\w.]+|`[^`\n]+`)\s*=\s*free\(([^;\n#]*)\)(?=[^\S\n]*(?:[;#]|$))", re.M
)
_DEFINED = re.compile(r"(?:^|;)\s*([\w.]+|`[^`\n]+`)\s*[~=]", re.M)


def without_free(text: str) -> tuple[str, Limits]:
    """The text less its lines such as ``gain = free(1, 0, 2)``, and those limits."""
    found = {}
    for name, inside in _FREE.findall(text):
        (arguments,) = (
            own.arguments for own in parse_unchecked(f"x ~ categorical({inside})").values()
        )
        if len(arguments) not in (1, 3):
            raise InputError(f"'{name}': write free(start) or free(start, low, high)")
        start, low, high, *_ = *map(float, arguments), -np.inf, np.inf
        found[name.strip("`")] = start, low, high
    if re.search(r"^[^#\n]*\bfree\s*\(", rest := _FREE.sub("", text), re.M):
        raise InputError("free() needs a name of its own, as in spread = free(10, 1, 100)")
    return rest, found


class Values(dict[str, Any]):
    """Given values, from which each variable with no noise follows when it is first asked for."""

    def __init__(self, equations: Equations, given: Mapping[str, Any]) -> None:
        super().__init__(given)
        self.equations = equations

    def __missing__(self, name: str) -> Floats:
        if self.equations[name].family != "equals":
            raise KeyError(name)
        self[name] = evaluate(self.equations[name].arguments[0], self)
        return self[name]


@dataclass(frozen=True, eq=False)
class Beliefs:
    """Each mapping has parents first. Parameters and inputs are flat in both."""

    equations: Equations
    world: Equations  # The same, but for the true equations of any that are sensed.
    parameters: tuple[str, ...]
    sensed: tuple[str, ...]
    given: Mapping[str, str]  # Each variable's column.

    @classmethod
    def read(
        cls, text: str, world: str, parameters: Sequence[str], sensed: Sequence[str], given: Any
    ) -> "Beliefs":
        if re.search(r"^[^#\n]*\blag\s*\(", f"{text}\n{world}", re.M):
            raise InputError("an observer's trials are separate cases; write it without lag()")
        used = words_in(text) | words_in(world) | {*OWN, *MOTOR}
        if unused := [name for name in parameters if name not in used]:
            raise InputError(f"parameter '{unused[0]}' is not in the equations; use it or drop it")
        believed = _parsed(text, parameters)
        own = _parsed(world, list(believed), may_redefine=True) if world.strip() else {}
        true = believed | {k: v for k, v in own.items() if v.family != "flat" or k not in believed}
        drawn = [k for k, v in believed.items() if v.family not in ("flat", "equals")]
        index = NameIndex(drawn, "the model's variables with noise")
        sensed = [drawn[k] for k in index.find_each(sensed, "sensed")]
        given = dict(
            zip((drawn[k] for k in index.find_each(given, "given")), given.values(), strict=True)
        )
        changed = (k for k in drawn if true[k] is not believed[k] and k not in sensed)
        if name := next(changed, None):
            raise InputError(f"world has an equation for '{name}', which is not sensed; drop it")
        found = cls(
            _parents_first(believed), _parents_first(true), tuple(parameters), tuple(sensed), given
        )
        found._check_sensed()
        return found

    def above(self, names: Iterable[str], in_world: bool = False) -> list[str]:
        """These variables and their ancestors, parents first."""
        return list(with_ancestors(self.world if in_world else self.equations, names))

    def is_drawn(self, name: str) -> bool:
        return self.world[name].family not in ("flat", "equals")

    @cached_property
    def inputs(self) -> list[str]:
        """The flat variables that are not parameters."""
        return [
            k for k, own in self.world.items() if own.family == "flat" and k not in self.parameters
        ]

    @cached_property
    def truths(self) -> list[str]:
        """The variables of which the table may have the true values."""
        names = (k for k in self.equations if k not in (*self.sensed, *self.given))
        return [k for k in names if any(map(self.is_drawn, self.above([k])))]

    @cached_property
    def angles(self) -> set[str]:
        return Angles(self.equations).names

    def _check_sensed(self) -> None:
        if len(self.sensed) > 2:
            raise InputError(
                f"sensed names {listing(self.sensed)}, past the limit of two; merge the cues that "
                "always have one cause into one"
            )
        for name in self.sensed:
            for equations in (self.equations, self.world):
                if heard := [
                    k for k, own in equations.items() if name in variables_in(*own.arguments)
                ]:
                    raise InputError(
                        f"'{heard[0]}' depends on '{name}', which is sensed; let only the true "
                        "values have children"
                    )
            kinds = {
                (own.is_discrete, own.support == "circle")
                for own in (self.equations[name], self.world[name])
            }
            if name in self.given or len(kinds) > 1 or not self.is_drawn(name):
                raise InputError(
                    f"'{name}' is sensed, so it cannot be given, and world must draw it as the "
                    "same kind of number"
                )


def _parsed(text: str, others: Sequence[str], may_redefine: bool = False) -> dict[str, Equation]:
    defined = {name.strip("`") for name in _DEFINED.findall(text)}
    if not may_redefine and (twice := defined.intersection(others)):
        raise InputError(f"'{min(twice)}' is a parameter, and has an equation too; drop one")
    lines = (f"{quoted(name)} ~~ flat" for name in others if name not in defined)
    return dict(
        parse_unchecked("\n".join([text, *lines]), "world" if may_redefine else "equations")
    )


def _parents_first(equations: Equations) -> Equations:
    names = tuple(equations)
    index = NameIndex(names, "the equations or the parameters")
    parents = [
        tuple(index.find_each(variables_in(*own.arguments), "name")) for own in equations.values()
    ]
    return {names[i]: equations[names[i]] for i in sort_nodes(names, parents)[0]}
