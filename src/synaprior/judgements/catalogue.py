"""The accounts that have names."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from synaprior.errors import InputError
from synaprior.judgements.account import Account
from synaprior.judgements.forgetting import RUNNING_AVERAGE, forgetting_account
from synaprior.judgements.neural import (
    JudgementModules,
    decay_account,
    grow_modules,
    neural_account,
    pooled_formulas,
)
from synaprior.judgements.rivals import RIVALS
from synaprior.support.checks import Seed, check_choice

ACCOUNTS = ("neural", "decay", *RIVALS)  # Those that a comparison has by default.
_NETWORKS = ("neural", "decay", "forgetting")
_FORMULAS = RIVALS | {account.name: account for account in (RUNNING_AVERAGE, pooled_formulas())}
NAMES = (*_NETWORKS, *_FORMULAS)


def by_name(accounts: Sequence[str | Account]) -> dict[str, str | Account]:
    """Results are labelled by name, so two different accounts may not share one."""
    named: dict[str, str | Account] = {}
    for account in accounts:
        if not isinstance(account, Account):
            check_choice("account", account, NAMES)
        name = account if isinstance(account, str) else account.name
        if named.setdefault(name, account) != account:
            raise InputError(f"two accounts are named '{name}'; give each a name of its own")
    if not named:
        raise InputError("there are no accounts; give at least one")
    return named


def modules_for(accounts: Sequence[str | Account], rng: Seed) -> JudgementModules | None:
    """The shared networks, if any of these accounts runs through them."""
    needed = any(account in _NETWORKS for account in by_name(accounts).values())
    return grow_modules(int(np.random.default_rng(rng).integers(2**31))) if needed else None


def outline(account: str | Account) -> Account:
    """An account that reads the same columns, and needs no networks grown."""
    if isinstance(account, Account):
        return account
    return _FORMULAS.get(account, RUNNING_AVERAGE if account == "forgetting" else RIVALS["bayes"])


def resolve(
    account: str | Account, modules: JudgementModules | None, rows: pd.DataFrame
) -> Account:
    if modules is None or account not in _NETWORKS:
        return outline(account).suited_to(rows)
    if account == "decay":
        return decay_account(modules, "delay" in rows)
    return (neural_account if account == "neural" else forgetting_account)(modules)
