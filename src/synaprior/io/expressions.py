"""Sums of products, as equation text and GeNIe write them. Parsed, never evaluated as code."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from synaprior import _limits
from synaprior.errors import InputError

_TOKEN = re.compile(
    r"""(?P<space>[^\S\n]+|[\u200b\ufeff])
      | (?P<comment>[#!][^\n]*)
      | (?P<end>[\n;])
      | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+\u2212]?[0-9]+)?)
      | (?P<name>(?:[^\W\d]|\.)[\w.\u0300-\u036f]*)
      | (?P<quoted>`(?:[^`\n]|``)+`|"[^"\n]+"|'[^'\n]+'|\u201c[^\u201d\n]+\u201d)
      | (?P<symbol>~[ \t]*~|=~|<~|~\*~|:=|==|\*\*|.)""",
    re.VERBOSE,
)
_TYPOGRAPHIC = str.maketrans("\u2212\u2013\u00d7\u00b7\u223c", "--**~")
_FUNCTIONS: dict[str, Callable[[float], float]] = {
    "sqrt": math.sqrt,
    "exp": math.exp,
    "log": math.log,
}


class Token(NamedTuple):
    kind: str
    text: str
    line: int


@dataclass(frozen=True)
class Term:
    """A product. ``number`` is None when none was written, as in ``x`` but not ``1*x``."""

    number: float | None = None
    names: tuple[Token, ...] = ()
    calls: tuple[tuple[str, tuple[float, ...]], ...] = ()
    times_one: bool = False  # It ends in ``*1``, which is how lavaan marks an intercept.

    @property
    def factor(self) -> float:
        return 1.0 if self.number is None else self.number

    def times(self, other: "Term") -> "Term":
        neither = self.number is None and other.number is None
        number = None if neither else self.factor * other.factor
        names, calls = self.names + other.names, self.calls + other.calls
        return Term(number, names, calls, times_one=other == Term(1.0))


def tokenize(text: str) -> Iterator[Token]:
    line = 1
    for match in _TOKEN.finditer(text):
        kind, found = str(match.lastgroup), match.group()
        if kind == "quoted":
            yield Token(kind, found[1:-1].replace("``", "`"), line)
        elif kind in ("symbol", "number"):
            yield Token(kind, "".join(found.translate(_TYPOGRAPHIC).split()), line)
        elif kind not in ("space", "comment"):
            yield Token(kind, found, line)
        line += found == "\n"


def parse_sum(tokens: list[Token]) -> list[Term]:
    """The terms of one whole expression."""
    parser = _Parser(tokens)
    terms = parser.sum()
    if parser.position < len(tokens):
        raise parser.unexpected()
    return terms


class _Parser:
    def __init__(self, tokens: list[Token]) -> None:
        self.tokens, self.position, self.depth = tokens, 0, 0

    def take(self, *symbols: str) -> str | None:
        for token in self.tokens[self.position : self.position + 1]:
            if token.kind == "symbol" and token.text in symbols:
                self.position += 1
                return token.text
        return None

    def sum(self) -> list[Term]:
        terms = self.product()
        while sign := self.take("+", "-"):
            terms += _negated(self.product()) if sign == "-" else self.product()
        return terms

    def product(self) -> list[Term]:
        terms = self.signed()
        while operator := self.take("*", "/", "?"):
            other = self.signed()
            if operator == "?":  # lavaan's starting value, which fixes nothing.
                terms = other
                continue
            if operator == "/":
                other = [Term(_calculate(lambda x: 1 / x, _constant(other)))]
            if len(terms) > 1 and len(other) > 1:
                raise InputError("a product of two sums is not linear; multiply it out")
            terms = [left.times(right) for left in terms for right in other]
        return terms

    def signed(self) -> list[Term]:
        self.depth += 1
        if self.depth > _limits.NESTING:
            raise InputError(f"the expression nests more than {_limits.NESTING} deep; simplify it")
        if sign := self.take("+", "-"):
            terms = _negated(self.signed()) if sign == "-" else self.signed()
        else:
            terms = self.atom()
            if self.take("^", "**"):
                terms = [Term(_calculate(math.pow, _constant(terms), _constant(self.signed())))]
        self.depth -= 1
        return terms

    def atom(self) -> list[Term]:
        if self.take("("):
            terms = self.sum()
            self.close()
            is_constant = not any(term.names or term.calls for term in terms)
            return [Term(_constant(terms))] if is_constant else terms
        if self.position == len(self.tokens) or self.tokens[self.position].kind == "symbol":
            raise self.unexpected()
        token = self.tokens[self.position]
        self.position += 1
        if token.kind == "number":
            return [Term(_calculate(float, token.text))]
        if token.kind == "quoted" or not self.take("("):
            return [Term(names=(token,))]
        if token.text not in (*_FUNCTIONS, "start", "Normal", "c"):
            raise InputError(f"{token.text}() is not supported; write numbers and linear terms")
        arguments = [_constant(self.sum())]
        while self.take(","):
            arguments.append(_constant(self.sum()))
        self.close()
        if token.text in _FUNCTIONS:
            return [Term(_calculate(_FUNCTIONS[token.text], *arguments))]
        return [Term(calls=((token.text, tuple(arguments)),))]

    def close(self) -> None:
        if not self.take(")"):
            raise self.unexpected()

    def unexpected(self) -> InputError:
        if self.position == len(self.tokens):
            return InputError("the expression ends too soon; add the missing term or ')'")
        token = self.tokens[self.position]
        remedies = {
            ":": "an interaction is not linear, so make the product a variable of its own",
            ",": "write decimals with a point, and join terms with +",
        }
        remedy = remedies.get(
            token.text,
            "join terms with + and factors with *, and put a name that has spaces or "
            "starts with a digit in `backticks`",
        )
        return InputError(f"unexpected '{token.text}'; {remedy}")


def _negated(terms: list[Term]) -> list[Term]:
    return [replace(term, number=-term.factor) for term in terms]


def _constant(terms: list[Term]) -> float:
    for term in terms:
        for name in [token.text for token in term.names] + [name for name, _ in term.calls]:
            raise InputError(f"'{name}' stands where only a number can, so this is not linear")
    return sum(term.factor for term in terms)


def _calculate(function: Callable[..., float], *arguments: object) -> float:
    try:
        if math.isfinite(result := function(*arguments)):
            return result
    except (ArithmeticError, ValueError, TypeError):
        pass
    shown = ", ".join(map(str, arguments))
    raise InputError(f"the arithmetic on {shown} gives no finite number; correct it")
