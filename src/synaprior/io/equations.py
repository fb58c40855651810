"""lavaan-style equation text, which is also the format to type by hand."""

import math
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from synaprior._names import suggestion
from synaprior.errors import InputError
from synaprior.gaussian.network import GaussianNetwork, Node
from synaprior.gaussian.structure import Equation, Structure
from synaprior.io.expressions import Term, Token, parse_sum, tokenize
from synaprior.io.files import naming

_CONSTRAINT = "constraints between parameters are not supported; write their values instead"
_REFUSED = {
    "<~": "a composite (<~) is not supported; write it with ~ and a variance of 0",
    "~*~": "scaling factors (~*~) belong to ordinal variables, which are not Gaussian",
    "|": "thresholds (|) belong to ordinal variables, which are not Gaussian",
    ":": "levels and groups are not one network; write one model for each",
    "=": "'=' is not an operator here; write an equation as y ~ 3 + 0.5*x",
    "==": _CONSTRAINT,
    "<": _CONSTRAINT,
    ">": _CONSTRAINT,
}
_OPERATORS = {"~", "~~", "=~", ":=", *_REFUSED}
_FLAT = ("flat", "Flat", "FLAT", "Inf", "inf")
_INTERCEPT, _VARIANCE = 0, 1  # These stand in a parameter's key where a parent's name would.


@dataclass
class _Parameter:
    line: int
    value: float | None = None
    labels: set[str] = field(default_factory=set)


def parse_equations(text: str, source: str = "equations") -> GaussianNetwork:
    """A model whose text gives every slope and variance. A missing intercept is 0."""
    reader = _Reader(text, source, fitting=False)
    structure = reader.structure()
    for (name, part), parameter in reader.parameters.items():
        if parameter.value is None:
            what = _describe(part)
            raise InputError(
                f"{source}:{parameter.line}: the {what} of '{name}' has no value; write one, "
                "as in y ~ 3 + 0.5*x and y ~~ 2*y, or fit it with 'synaprior circuit fit'"
            )
    defined = [name for name, equation in structure.items() if equation.variance is not None]
    nodes = {}
    for name, equation in structure.items():
        if equation.variance is None:
            guess = suggestion(name, defined)
            written = quoted(name)
            remedy = f"give it a variance, as in {written} ~~ 1*{written}"
            fault = "has no variance" if equation != Equation() else "is not defined"
            raise InputError(
                f"{source}:{reader.first_line[name]}: '{name}' {fault}; "
                + (f"{guess} Otherwise {remedy}" if guess.endswith("?") else remedy)
            )
        slopes = {parent: slope or 0.0 for parent, slope in equation.parents.items()}
        nodes[name] = Node(slopes, equation.intercept or 0.0, equation.variance)
    return GaussianNetwork.from_nodes(nodes)


def parse_equation_structure(
    text: str, source: str = "structure", columns: Collection[str] = ()
) -> Structure:
    """A model to fit to a table with these columns. Parameters that the text gives stay fixed."""
    return _Reader(text, source, fitting=True, columns=columns).structure()


def quoted(name: str) -> str:
    """A name as equation text must spell it."""
    plain = [token[:2] for token in tokenize(name)] == [("name", name)]
    return name if plain and name not in (*_FLAT, "NA") else "`" + name.replace("`", "``") + "`"


class _Reader:
    def __init__(
        self, text: str, source: str, fitting: bool, columns: Collection[str] = ()
    ) -> None:
        self.source, self.fitting, self.columns = source, fitting, columns
        self.first_line: dict[str, int] = {}
        self.parameters: dict[tuple[str, str | int], _Parameter] = {}
        self.first_loadings: dict[str, str] = {}
        for statement in _statements(unicodedata.normalize("NFC", text)):
            self.line = statement[0].line
            with naming(f"{source}:{self.line}"):
                self._read(statement)
        if not self.first_line:
            raise InputError(f"{source}: there are no equations; write some, as in y ~ 0.5*x")

    def structure(self) -> Structure:
        for factor, indicator in self.first_loadings.items():
            loading = self.parameters[indicator, factor]
            if loading.value is None and "NA" not in loading.labels:
                loading.value = 1.0  # lavaan's convention, which sets the factor's scale.
        self._share_labelled_values()
        structure = {name: Equation() for name in self.first_line}
        for (name, part), parameter in self.parameters.items():
            if isinstance(part, str):
                structure[name].parents[part] = parameter.value
            elif part == _INTERCEPT:
                structure[name].intercept = parameter.value
            else:
                structure[name].variance = parameter.value
        return structure

    def _share_labelled_values(self) -> None:
        groups: dict[str, list[_Parameter]] = {}
        for parameter in self.parameters.values():
            for label in parameter.labels - {"NA"}:
                groups.setdefault(label, []).append(parameter)
        for label, group in groups.items():
            place = f"{self.source}:{group[-1].line}"
            if label in self.first_line or label in self.columns:
                raise InputError(
                    f"{place}: the variable '{label}' stands where a coefficient or label "
                    "should; write number*variable, since a product of variables is not linear"
                )
            values = {parameter.value for parameter in group} - {None}
            if len(group) > 1 and len(values) != 1:
                raise InputError(
                    f"{place}: repeating the label '{label}' is an equality constraint, which "
                    "needs exactly one value; give it one, or use different labels"
                )
            for parameter in group:
                parameter.value = next(iter(values), None)

    def _read(self, statement: list[Token]) -> None:
        at = next((i for i, token in enumerate(statement) if _is(token, _OPERATORS)), None)
        if at is None:
            start = " ".join(token.text for token in statement[:6])
            raise InputError(f"'{start}' is not an equation; write y ~ 0.5*x, or # for a comment")
        operator = statement[at].text
        if operator in _REFUSED:
            raise InputError(_REFUSED[operator])
        if operator == ":=":  # A derived quantity, which changes nothing in the model.
            return
        for left in parse_sum(statement[:at]):
            if left != Term(names=left.names[:1]):
                raise InputError(f"only names can stand before {operator}; quote odd ones in `...`")
            name = self._variable(left.names[0])
            terms = parse_sum(statement[at + 1 :])
            if operator == "~~" and len(terms) > 1 and not all(term.names for term in terms):
                raise InputError("a variance is one number; put a sum in brackets")
            for term in terms:
                _check_calls(term)
                {"~": self._regress, "~~": self._vary, "=~": self._load}[operator](name, term)

    def _regress(self, name: str, term: Term) -> None:
        labels, parent = term.names[:-1], term.names[-1:]
        if parent and term.times_one and term.number != 1:
            self._set(name, _INTERCEPT, term.number, term.names)
        elif parent and not term.times_one:
            if parent[0].kind == "name" and parent[0].text in _FLAT:
                raise InputError(f"write a flat prior as {quoted(name)} ~~ flat")
            self._set(name, self._variable(parent[0]), term.number, labels)
        elif term.number == 1 and (parent or term.calls or (self.fitting and not term.times_one)):
            self._set(name, _INTERCEPT, None, term.names)  # lavaan's free intercept, y ~ 1.
        elif term.number == -1 and self.fitting and not term.times_one:
            raise InputError("-1 is unclear; write 0*1 for no intercept, or -1*1 to fix it at -1")
        else:
            self._set(name, _INTERCEPT, term.number, ())

    def _vary(self, name: str, term: Term) -> None:
        names = [token for token in term.names if token.kind == "quoted" or token.text not in _FLAT]
        value = math.inf if len(names) < len(term.names) else term.number
        other = self._variable(names[-1]) if names else name
        if other == name:
            if value is not None and value < 0:
                raise InputError(f"variance {value:g} of '{name}' is negative; give 0 or more")
            self._set(name, _VARIANCE, value, tuple(names[:-1]))
        elif value != 0:
            raise InputError(
                f"a covariance between '{name}' and '{other}' cannot be part of a Bayesian "
                "network; give them a common parent, or an arc from one to the other"
            )

    def _load(self, factor: str, term: Term) -> None:
        if not term.names:
            raise InputError("each term after =~ must name an indicator")
        indicator = self._variable(term.names[-1])
        self.first_loadings.setdefault(factor, indicator)
        self._set(indicator, factor, term.number, term.names[:-1])

    def _variable(self, token: Token) -> str:
        self.first_line.setdefault(token.text, token.line)
        return token.text

    def _set(
        self, name: str, part: str | int, value: float | None, labels: tuple[Token, ...]
    ) -> None:
        if part == name:
            raise InputError(f"'{name}' is regressed on itself; for a variance, write ~~")
        parameter = self.parameters.setdefault((name, part), _Parameter(self.line))
        parameter.labels |= {label.text for label in labels}
        if value is not None and parameter.value is not None:
            what = _describe(part)
            raise InputError(
                f"the {what} of '{name}' is given twice, as {parameter.value:g} on line "
                f"{parameter.line} and as {value:g}; keep one"
            )
        if value is not None:
            parameter.value, parameter.line = value, self.line


def _describe(part: str | int) -> str:
    return f"slope on '{part}'" if isinstance(part, str) else ("intercept", "variance")[part]


def _check_calls(term: Term) -> None:
    for function, _ in term.calls:
        if function == "c":
            raise InputError("c(...) gives values for several groups; write one model for each")
        if function != "start":
            raise InputError(f"{function}() is not supported here; give the variance as y ~~ 2*y")


def _is(token: Token, symbols: set[str]) -> bool:
    return token.kind == "symbol" and token.text in symbols


def _statements(text: str) -> Iterator[list[Token]]:
    """Split at line ends and semicolons, except where an operator carries a line on."""
    joining = {"+", "-", "*", "/", "~", "~~", "=~"}
    statement: list[Token] = []
    ended = False
    for token in tokenize(text):
        if token.kind == "end":
            ended = True
            continue
        if ended and statement and not (_is(statement[-1], joining) or _is(token, joining)):
            yield statement
            statement = []
        statement.append(token)
        ended = False
    if statement:
        yield statement
