"""``synaprior observer fit``: accounts of judgement, fitted to people."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import synaprior as sp
from synaprior.cli import common
from synaprior.cli.command import Arguments
from synaprior.cli.common import FILE, FOLDER, choice, number, output, repeated, text
from synaprior.cli.observer import observer
from synaprior.cli.reporting import pages, write_report

if TYPE_CHECKING:
    import pandas as pd

    from synaprior.judgements.account import Account
    from synaprior.judgements.fit import JudgementFit

_USUAL_NOISE = 0.15
_N_CONFUSED = 3  # Recovering accounts takes a fit for each pair, which is slow for some models.
_FOR_MANY_HYPOTHESES = (
    "decay bayes likelihood_only prior_only shrunk_prior grether grether_intercept"
)


@observer.command()
@click.argument("table", type=FILE)
@repeated(
    "--account",
    "TEXT",
    "neural, decay, forgetting, or a rival such as grether.  [default: all that suit TABLE]",
)
@repeated("--model", "FILE", "An observer's equations, to fit to estimates.", type=FILE)
@text("--query", "NAME", "The variable that people report, or a column that names one.")
@repeated("--sensed", "NAME", "A variable that people sense, and TABLE does not hold.")
@repeated("--given", "NAME", "A variable whose evidence is in TABLE.")
@repeated(
    "--estimate",
    "[mean|mode|sample]",
    "What each model reports. Repeat it to compare.  [default: mean]",
    type=click.Choice(["mean", "mode", "sample"]),
)
@common.file("--world", "The true equations of what is sensed, if people believe others.")
@choice(
    "--response",
    ["normal", "choice", "rounded"],
    "How a prediction becomes an answer.  [default: choice for whole numbers, else normal]",
)
@click.option(
    "--pooling/--no-pooling",
    default=None,
    help="Draw people's parameters towards each other's.  [default: for participants]",
)
@text("--groups", "COLUMN", "Contrast the parameters of this column's groups.")
@repeated("--column", "ROLE=NAME", "Your name for a column.")
@repeated(
    "--scale",
    "ROLE=TOP",
    "For a prior, likelihood or response that is no probability: response=100 for percentages, "
    "response=1:7 for ratings, or likelihood=density.",
)
@common.missing_option
@choice(
    "--by", ["participant", "condition", "pooled"], "Who gets their own parameters.", "participant"
)
@click.option("--folds", default=5, help="For cross-validation.")
@text("--bootstrap", "N", "Refits to check the intervals.", default=0)
@number(
    "--recover",
    f"Test recovery on this design. SD is that of normal noise.  [default: {_USUAL_NOISE}]",
    is_flag=False,
    flag_value=_USUAL_NOISE,
    metavar="[SD]",
)
@common.jobs_option
@common.seed_option
@common.format_option
@output("Write tables, figures and saved fits here.", FOLDER)
@common.report_option
def fit(args: Arguments) -> None:
    """Fit accounts of judgement to TABLE, and print how well each predicts held-out problems.

    The columns' roles are participant, prior, likelihood_h1, likelihood_h2 and response, and
    optionally problem, condition, delay and n_draws. The forgetting account reads trial and
    feedback, and needs no prior. More hypotheses take likelihood_h3, and prior_h1 and so on.

    With --model, the responses are estimates, such as places, angles or times. Its lines such as
    sd = free(1, 0.1, 10) are the parameters, and the true stimuli are in columns that have their
    variables' names.
    """
    from synaprior.io.files import naming
    from synaprior.io.tables.judgements import read_estimates, read_judgements
    from synaprior.judgements.catalogue import by_name, outline
    from synaprior.judgements.studies import columns_read
    from synaprior.support.progress import progress

    groups, recover, style, by = args.groups, args.recover, args.format, args.by
    is_written = args.output or args.report
    if args.bootstrap and not args.output or recover is not None and not is_written:
        raise click.UsageError("--bootstrap and --recover write tables; give --output too")
    if groups and style != "table" and not is_written:
        raise click.UsageError(f"--format {style} prints one table; for --groups give --output too")
    columns = common.assignments(args.column, "--column")
    if args.response in ("choice", "rounded") and recover not in (None, _USUAL_NOISE):
        raise click.UsageError(
            f"--recover {recover:g}: {args.response} answers have no normal noise; give "
            "--recover alone"
        )
    scales = {k: _scale(typed) for k, typed in common.assignments(args.scale, "--scale").items()}
    named = by_name([*_observers(args), *args.account] or _suited(args, columns))
    accounts = list(named.values())
    reads = columns_read(map(outline, accounts))
    reads += [name for account in accounts for name in outline(account).may_read]
    read = read_estimates if args.model else read_judgements
    rows = read(args.table, columns, missing=args.missing, reads=reads, groups=groups)
    method = args.pick("response", "pooling")
    method.update(columns=columns, scales=scales, rng=args.seed)

    def each(doing: str, function: Any, **options: Any) -> dict[str, Any]:
        pairs = progress(doing, named.items(), total=len(named))
        return {name: function(rows, own, **_for(own, method), **options) for name, own in pairs}

    checks: dict[str, pd.DataFrame] = {}
    with naming(args.table):
        if groups:
            group = columns.get(groups, groups)
            checks["groups"] = _stacked(each("comparing groups", sp.compare_groups, group=group))
        fits = each("fitting", sp.fit_judgements, by=by)
        scores = sp.compare_accounts(
            rows, accounts, by=by, folds=args.folds, n_jobs=args.jobs, **method
        )
        common.emit(scores.reset_index(), style)
        if groups and style == "table":
            click.echo()
            common.emit(checks["groups"], style)
        if recover is not None:
            design = {"by": by, "noise": None if recover == _USUAL_NOISE else recover}
            found = each("recovering parameters", sp.recover_parameters, **design)
            leading = [named[name] for name in scores.index if name in fits][:_N_CONFUSED]
            confused = leading if args.response or args.model else accounts
            design |= _for(max(confused, key=lambda own: outline(own).memory), method)
            shares = sp.recover_accounts(rows, confused, n_jobs=args.jobs, **design)
            checks |= {
                "parameter_recovery": _stacked(found),
                "model_recovery": shares.reset_index(),
            }
    if args.report:
        write_report(pages.judgement_page(fits, scores, checks))
    if args.output:
        _write(args, fits, scores, checks)


def _write(
    args: Arguments, fits: dict[str, JudgementFit], scores: pd.DataFrame, checks: Any
) -> None:
    from synaprior.report.judgements import best_of, most_telling

    tables = checks | {
        "comparison": scores.reset_index(),
        "parameters": _stacked({name: _tidy(each) for name, each in fits.items()}),
        "trials": _stacked({name: each.trials for name, each in fits.items()}),
    }
    for name, table in tables.items():
        common.emit(table, output=args.output / f"{name}.csv")
    for name, each in fits.items():
        sp.save(each, args.output / f"{name}.npz")
    sp.plot.save(sp.plot.comparison(scores), args.output / "comparison.png")
    sp.plot.save(sp.plot.judgements(best_of(fits, scores)), args.output / "judgements.png")
    sp.plot.save(sp.plot.parameters(most_telling(fits, scores)), args.output / "parameters.png")
    n = args.bootstrap  # Last, since refits are slow.
    intervals = {
        name: each.bootstrap(n, rng=args.seed, n_jobs=args.jobs) if n else each.intervals()
        for name, each in fits.items()
    }
    common.emit(_stacked(intervals), output=args.output / "intervals.csv")


def _observers(args: Arguments) -> list[Account]:
    """One for each model and estimate, named after its file."""
    from synaprior.io.files import decode, naming, read_bytes

    if not args.model:
        if args.query or args.sensed or args.given or args.estimate or args.world:
            raise click.UsageError("these options describe an observer; give --model FILE too")
        return []
    if args.account or not args.query:
        raise click.UsageError(
            "--model takes --query NAME, for what people report, and no --account"
        )
    world, found = decode(read_bytes(args.world)) if args.world else "", []
    options = args.pick("query", "sensed", "given")
    for path in dict.fromkeys(args.model):
        equations, reports = decode(read_bytes(path)), dict.fromkeys(args.estimate or [None])
        with naming(path):
            for report in reports:
                name = f"{path.stem}_{report}" if len(reports) > 1 else path.stem
                found += [
                    sp.circuit_account(name, equations, report=report, world=world, **options)
                ]
    return found


def _scale(typed: str) -> object:
    if typed == "density":
        return typed
    ends = tuple(common.typed_number(end, "--scale") for end in typed.split(":"))
    return ends[0] if len(ends) == 1 else ends


def _suited(args: Arguments, columns: dict[str, str]) -> list[str]:
    """The accounts that the file has the columns for."""
    from synaprior.io.tables.reader import read_table
    from synaprior.judgements.catalogue import ACCOUNTS

    roles = ("prior", "prior_h1", "likelihood_h3", "trial", "feedback")
    names = {role: columns.get(role, role) for role in roles}
    wanted = ["likelihood_h1", *names.values(), *columns.values()]
    found = read_table(args.table, wanted, missing=args.missing)
    has = {
        k
        for k, name in names.items()
        if found.has(name) and not found.blanks(found.find(name)).all()
    }
    learning = ["forgetting"] if {"trial", "feedback"} <= has else []
    if learning and not has & {"prior", "prior_h1"}:
        return learning
    return [*(_FOR_MANY_HYPOTHESES.split() if "likelihood_h3" in has else ACCOUNTS), *learning]


def _for(account: str | Account, options: dict[str, Any]) -> dict[str, Any]:
    """The options, less the user's names for columns that only accounts with memory read."""
    from synaprior.judgements.catalogue import outline

    own = outline(account)
    unread = () if own.memory else {"trial", "feedback"} - {*own.reads, *own.may_read}
    return options | {"columns": {k: v for k, v in options["columns"].items() if k not in unread}}


def _tidy(fitted: JudgementFit) -> pd.DataFrame:
    return fitted.parameters.melt(var_name="parameter", ignore_index=False).reset_index()


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    import pandas as pd

    filled = {name: table for name, table in tables.items() if len(table)}
    return pd.concat(filled or tables, names=["account"]).reset_index("account")
