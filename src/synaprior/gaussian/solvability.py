"""Whether evidence has exactly one answer.

Only two things can go wrong. Flat priors can leave variables undetermined, and zero
variances can make observations repeat or contradict one another. Both are linear
dependencies among path coefficients. Nothing here computes a posterior.
"""

from collections.abc import Iterator

import numpy as np

from synaprior._checks import Array
from synaprior._names import listing
from synaprior.errors import InputError
from synaprior.gaussian.network import GaussianNetwork

Form = dict[int, float]  # A sparse linear form: the coefficient of each position.
_CANCELLED = 1e-12
_AGREES = 1e-9
_CONSTANT = -1


def check_determined(model: GaussianNetwork, clamped: Array, in_force: Array, row: int) -> None:
    """Raise if some mix of the unobserved flat variables changes no observation."""
    flat = np.isinf(model.variances) & ~clamped
    if not flat.any():
        return
    forms = _trace_back(model, through=in_force & ~clamped, needed=in_force, kept=flat)
    effects: dict[int, Form] = {root: {} for root in np.flatnonzero(flat).tolist()}
    for observed in np.flatnonzero(clamped & in_force).tolist():
        for root, effect in forms[observed].items():
            if root != _CONSTANT:
                effects[root][observed] = effect
    loose = sorted({root for _, mix in _dependencies(effects) for root in mix})
    if loose:
        raise InputError(
            f"row {row + 1}: the evidence does not determine the flat-prior variables "
            f"{listing(model.names[i] for i in loose)}, so there is no unique answer; "
            "observe more variables, or give these a finite variance"
        )


def redundant_equations(
    model: GaussianNetwork, clamped: Array, in_force: Array, values: Array, rows: Array
) -> list[int]:
    """Observed zero-variance nodes that other evidence already fixes. Raises if they differ."""
    exact = (model.variances == 0) & in_force
    if not (exact & clamped).any():
        return []
    forms = _trace_back(model, through=exact & ~clamped, needed=exact, kept=np.ones_like(exact))
    unknown_parts = {
        node: {i: c for i, c in forms[node].items() if i != _CONSTANT and not clamped[i]}
        for node in model.order[(exact & clamped)[model.order]].tolist()
    }
    known = np.column_stack([np.nan_to_num(values[rows]), np.ones(len(rows))])
    redundant = []
    for node, mix in _dependencies(unknown_parts):
        balance: Form = {}
        for member, share in mix.items():
            _add(balance, {member: 1.0}, share)
            _add(balance, forms[member], -share)
        terms = known[:, list(balance)] * list(balance.values())
        excess = terms.sum(axis=1)
        for k in np.flatnonzero(np.abs(excess) > _AGREES * np.abs(terms).sum(axis=1)):
            seen = known[k, node]
            sources = "its parents" if len(mix) == 1 else "the other exact observations"
            raise InputError(
                f"row {rows[k] + 1}: '{model.names[node]}' has zero variance and {sources} give "
                f"{seen - excess[k]:.12g}, not {seen:.12g}; correct the evidence, leave it "
                "blank, or give the node a variance"
            )
        redundant.append(node)
    return redundant


def pinned_variables(model: GaussianNetwork, clamped: Array, in_force: Array) -> Array:
    """The unobserved variables that exact equations and the evidence leave no freedom."""
    pinned = np.zeros(len(model.names), bool)
    if model.variances.all():
        return pinned
    exact = (model.variances == 0) & in_force
    forms = _trace_back(model, through=exact & ~clamped, needed=exact, kept=~clamped)
    for form in forms.values():
        form.pop(_CONSTANT, None)
    basis: dict[int, Form] = {}
    for node in model.order[(exact & clamped)[model.order]].tolist():
        form = forms[node]
        while form and (pivot := max(form)) in basis:
            _add(form, basis[pivot], -form[pivot] / basis[pivot][pivot])
        if form:
            basis[max(form)] = form
    # Write each variable in terms of those that stay free. A pinned one has no terms.
    solved: dict[int, Form] = {}
    for pivot in sorted(basis):
        form, solved[pivot] = basis[pivot], {}
        lead = form.pop(pivot)
        for i, coefficient in form.items():
            _add(solved[pivot], solved.get(i, {i: 1.0}), -coefficient / lead)
    for node in np.flatnonzero(exact & ~clamped).tolist():
        solved[node] = {}
        for i, coefficient in forms[node].items():
            _add(solved[node], solved.get(i, {i: 1.0}), coefficient)
    pinned[[i for i, form in solved.items() if not form]] = True
    return pinned


def _trace_back(
    model: GaussianNetwork, through: Array, needed: Array, kept: Array
) -> dict[int, Form]:
    """Each needed node's prediction, with the nodes in ``through`` replaced by their own."""
    forms: dict[int, Form] = {}
    for node in model.order[needed[model.order]].tolist():
        form = forms[node] = {_CONSTANT: float(model.intercepts[node])}
        for parent, slope in model.parents_of(node).items():
            if through[parent]:
                _add(form, forms[parent], slope)
            elif kept[parent]:
                _add(form, {parent: 1.0}, slope)
    return forms


def _dependencies(forms: dict[int, Form]) -> Iterator[tuple[int, Form]]:
    """Each form that earlier ones span, with the mix of forms that sums to zero."""
    basis: dict[int, tuple[Form, Form]] = {}
    for key, original in forms.items():
        form, mix = dict(original), {key: 1.0}
        while form and (pivot := max(form)) in basis:
            other, other_mix = basis[pivot]
            factor = -form[pivot] / other[pivot]
            _add(form, other, factor)
            _add(mix, other_mix, factor)
        if form:
            basis[max(form)] = form, mix
        else:
            yield key, mix


def _add(total: Form, form: Form, factor: float) -> None:
    for position, coefficient in form.items():
        term = factor * coefficient
        total[position] = total.get(position, 0.0) + term
        if abs(total[position]) <= _CANCELLED * abs(term):
            del total[position]
