"""Reading a stream for ``circuit track``, and listing the path along it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from synaprior.cli.answers import print_json
from synaprior.cli.command import Arguments
from synaprior.cli.common import emit, warn
from synaprior.cli.questions import Rows, read_query
from synaprior.errors import InputError
from synaprior.models.kinds import Model
from synaprior.support.labels import factorize_labels, number_in
from synaprior.support.names import NameIndex
from synaprior.verbs.comparison import Query, flat
from synaprior.verbs.tracking.tracked import Tracked


def read_stream(model: Model, args: Arguments) -> Query:
    """Its conditions also say how the rows fall into streams and steps."""
    if args.by and model.index.get(args.by) is not None:
        raise InputError(
            f"--by {args.by} is a variable of the model; copy it to a column of its own"
        )
    keys = [name for name in (args.by, args.time) if name and model.index.get(name) is None]
    ids = (*(name for name in keys if name not in args.ids), *args.ids)
    rows = Rows(True, are_timed=bool(args.time), go_on=bool(args.forecast or args.save_state))
    query = read_query(model, args.but(ids=ids), rows)
    if args.forecast and "ahead" in query.labels:
        raise InputError("--forecast adds a column 'ahead', and the table has one; rename that")
    spelled, length = NameIndex(query.cases.columns, "the table"), number_in(args.time_step)
    query.conditions.update(
        {
            k: name and spelled.names[spelled.find(name)]
            for k, name in args.pick("by", "time").items()
        },
        time_step=args.time_step if length is None else float(length),
        time_format=args.time_format,
        real="all",  # The reader has judged the cells and the columns already.
        ignore_unused=True,
    )
    return query


@dataclass(frozen=True)
class Listing:
    """A path, and the tables that have its rows."""

    path: Tracked
    labels: pd.DataFrame
    stream: pd.DataFrame
    extras: dict[str, pd.DataFrame]

    @classmethod
    def of(cls, path: Tracked, labels: Any, stream: Any, extras: Sequence[str]) -> "Listing":
        labels = labels.reindex(path.status.index, method="ffill")  # A lone row may have repeated.
        return cls(
            path, labels, stream.reindex(labels.index), {k: getattr(path, k) for k in extras}
        )

    @property
    def seen(self) -> pd.DataFrame:
        """The stream, in which a forecast's rows are blank but for whose they are."""
        by = self.path.by
        return self.stream.reindex(self.labels.index).assign(**{by: self.labels[by]} if by else {})

    def in_time_order(self) -> "Listing":
        """Each stream's rows keep their places in the table, and take them in time order."""
        path, order = self.path, np.empty(len(self.labels), int)
        owners = factorize_labels(self.labels[path.by])[0] if path.by else np.zeros(len(order))
        order[np.argsort(owners, kind="stable")] = np.lexsort((path.step, owners))

        def moved(table: Any) -> Any:
            return table.iloc[order].set_axis(table.index)

        extras = {name: moved(part) for name, part in self.extras.items()}
        return Listing(_changed(moved, path), moved(self.labels), moved(self.stream), extras)

    def with_forecast(self, n_steps: int) -> "Listing":
        """The forecast's rows follow the stream's, which are 0 steps ahead."""
        future, by = self.path.forecast(n_steps), self.path.by
        ahead = future.status.index.to_frame(index=False).astype({by: str} if by else {})
        labels = _joined(self.labels.assign(ahead=0), ahead)
        extras = {name: _joined(part).reindex(labels.index) for name, part in self.extras.items()}
        return Listing(_changed(_joined, self.path, future), labels, self.stream, extras)

    def print(self, style: str, sd: bool, log_evidence: bool) -> None:
        """A line for each time step. If any row was flagged, each has its status."""
        path, more = self.path, ({"sd": self.path.sd} if sd else {}) | self.extras
        if n_flagged := (path.status != "settled").sum():
            warn(f"the circuit lost track in {n_flagged} of {len(path.status)} rows")
        answers = {"mean": path.mean, "probabilities": path.probabilities}
        statistics = path.statistics.drop(columns=[] if log_evidence else ["log_evidence"])
        if style == "json":
            return print_json(statistics, id=self.labels, **answers, **more)
        columns = [flat(part) for part in answers.values() if part is not None]
        columns += [part.add_prefix(f"{name} ") for name, part in more.items()]
        shown = ["log_evidence"] * log_evidence + ["status"] * bool(n_flagged)
        emit(pd.concat([self.labels, *columns, statistics[shown]], axis=1), style)


def _changed(change: Callable[..., Any], *paths: Tracked) -> Tracked:
    """The first path, with each of its tables made anew from that table of all the paths."""
    names = [k for k, part in vars(paths[0]).items() if isinstance(part, pd.DataFrame | pd.Series)]
    tables = {k: change(*(getattr(path, k) for path in paths)) for k in names}

    def densities() -> dict[str, Any]:
        each = {k: change(*(path.density(k) for path in paths)) for k in paths[0].densities or ()}
        return {k: table.sort_index(axis=1).fillna(0) for k, table in each.items()}

    return replace(paths[0], **tables, find_densities=densities)


def _joined(*tables: Any) -> Any:
    return pd.concat(tables, ignore_index=True)
