"""GeNIe's ``.xdsl`` files, of discrete nodes or of linear equations with normal noise."""

from collections import defaultdict
from typing import Any

from defusedxml import DefusedXmlException, ElementTree

from synaprior.errors import InputError
from synaprior.io.expressions import parse_sum, tokenize
from synaprior.io.files import naming
from synaprior.io.xdsl_tables import TABLES, discrete_network
from synaprior.models.gaussian.network import GaussianNetwork, Node
from synaprior.models.kinds import Model
from synaprior.support.names import listing


def parse_xdsl(text: str) -> Model:
    try:
        root = ElementTree.fromstring(text.lstrip())
    except (ElementTree.ParseError, DefusedXmlException) as error:
        raise InputError(f"not plain, valid XML ({error}); save it again from GeNIe") from None
    if root.tag != "smile" or root.find("dynamic") is not None:
        raise InputError("this XML is not a static GeNIe network; save one as .xdsl")
    elements = root.findall("nodes/*")
    if others := [
        f"{e.get('id')} ({e.tag})" for e in elements if e.tag not in (*TABLES, "equation")
    ]:
        raise InputError(
            f"these nodes cannot be read: {listing(others)}; remove them, or change their type in "
            "GeNIe to general chance nodes"
        )
    discrete = [element.get("id") for element in elements if element.tag in TABLES]
    if len(discrete) == len(elements):
        _refuse_agrum_tables(root)
        return discrete_network(elements)
    if discrete:
        raise InputError(
            f"these nodes are discrete, not equations: {listing(discrete)}; "
            "a network's nodes must be all discrete or all linear equations"
        )
    nodes: dict[str, Node] = {}
    for element in elements:
        name = element.get("id", "")
        with naming(f"node '{name}'"):
            if name in nodes:
                raise InputError("it appears twice; give each node its own id")
            nodes[name] = _node(name, element)
    return GaussianNetwork.from_nodes(nodes)


def _refuse_agrum_tables(root: Any) -> None:
    """In pyAgrum 3.3's files the first parent changes fastest, and in GeNIe's the last."""
    is_agrum = any("aGrUM" in genie.get("app", "") for genie in root.findall("extensions/genie"))
    if is_agrum and any(len((p.text or "").split()) > 1 for p in root.findall("nodes/*/parents")):
        raise InputError(
            "pyAgrum wrote this file, and may have put the rows of its tables in another order "
            "than GeNIe's; save the network from pyAgrum as .bif or .net"
        )


def _node(name: str, element: Any) -> Node:
    definition = " ".join(element.findtext("definition", "").split())
    left, _, right = definition.partition("=")
    if left.strip() != name or set(right) & set("#!?;"):
        raise InputError(f"'{definition}' is not a linear equation; write {name}=2*A+Normal(0,1)")
    slopes: dict[str, float] = defaultdict(float)
    intercept = variance = 0.0
    for term in parse_sum(list(tokenize(right))):
        if len(term.names) + len(term.calls) > 1:
            raise InputError(f"'{definition}' multiplies two variables, so it is not linear")
        if term.names:
            slopes[term.names[0].text] += term.factor
        elif not term.calls:
            intercept += term.factor
        else:
            function, sds = term.calls[0]
            if function != "Normal" or len(sds) != 1 or sds[0] < 0:
                raise InputError(f"write the noise in '{definition}' as Normal(mean, sd), sd >= 0")
            spread = term.factor * sds[0]
            variance += spread * spread
    if strangers := slopes.keys() - set(element.findtext("parents", "").split()):
        raise InputError(f"'{min(strangers)}' is in the definition but not in parents; add the arc")
    return Node(dict(slopes), intercept, variance)
