"""Hugin's ``.net`` files of discrete chance nodes."""

import re
from itertools import pairwise

from synaprior.errors import InputError
from synaprior.io.blocks import (
    Block,
    Declarations,
    Family,
    Statement,
    blocks,
    opening,
    probabilities,
    shown,
    words,
)
from synaprior.io.files import naming
from synaprior.models.discrete.network import DiscreteNetwork, check_table_size

_SIGNATURE = re.compile(r"(?m)^[ \t]*(?:net|(?:\w+ )?node\s+[\w.]+)\s*(?:%.*\s*)?\{")
_NODE = re.compile(r"(?:discrete\s+)?node\s+(.+)")
_POTENTIAL = re.compile(r"potential\s*\(([^|]*)\|?([^|]*)\)")


def is_net(head: bytes) -> bool:
    return bool(_SIGNATURE.search(opening(head)))


def parse_net(text: str) -> DiscreteNetwork:
    nodes, potentials = [], []
    for block in blocks(text, ignored="%.*"):
        line, title = block.head
        if found := _NODE.fullmatch(title):
            name = " ".join(words(found[1]))
            nodes.append((line, name, _states(name, block)))
        elif found := _POTENTIAL.fullmatch(title):
            potentials.append((words(found[1]), words(found[2]), block))
        elif title != "net":
            raise InputError(
                f"line {line}: '{shown(title)}' cannot be read; "
                "save a Hugin .net file whose nodes are all discrete chance nodes, with no classes"
            )
    declared = Declarations(nodes)
    for children, given, block in potentials:
        fields = _fields(block)
        with naming(f"line {block.head.line}"):
            if len(children) != 1:
                raise InputError(f"'{shown(block.head.text)}' must have one node before the |")
            name, *parents = declared.find(children + given)
            shape = [len(declared.states[node]) for node in [*parents, name]]
            check_table_size(name, shape)
            if "data" not in fields:
                raise InputError(
                    f"node '{name}' has no data; give its table, since expressions are not read"
                )
        line, data = fields["data"]
        with naming(f"line {line}: node '{name}'"):
            table = probabilities(re.sub("[()]", " ", data), shape)
        declared.add(name, Family(parents, table, line), block.head.line)
    return declared.network()


def _fields(block: Block) -> dict[str, Statement]:
    fields: dict[str, Statement] = {}
    for line, text in block.body:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise InputError(f"line {line}: '{shown(text)}' is not a field; write name = value;")
        if key in fields and key in ("states", "data"):
            raise InputError(f"line {line}: {key} is also on line {fields[key].line}; keep one")
        fields[key] = Statement(line, value)
    return fields


def _states(name: str, block: Block) -> list[str]:
    fields = {key: value.text for key, value in _fields(block).items()}
    listed = fields.get("states", "")
    if listed[:1] + listed[-1:] != "()" or "=" in re.sub(r'"[^"]*"', "", listed.replace('\\"', "")):
        raise InputError(
            f"line {block.head.line}: node '{name}' has no list of states; "
            'write it as: states = ("yes" "no");'
        )
    labels = words(listed[1:-1])
    if any(labels):
        return labels
    # Numbered, interval and Boolean nodes may leave their labels empty.
    values = words(fields.get("state_values", "").strip("()"))
    by_subtype = {
        "interval": [f"{low} - {high}" for low, high in pairwise(values)],
        "boolean": ["false", "true"],
    }
    found = by_subtype.get(fields.get("subtype", ""), values)
    return found if len(found) == len(labels) else labels
