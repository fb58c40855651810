"""``synaprior fetch``."""

from pathlib import Path

import click

from synaprior.cli.common import FOLDER
from synaprior.errors import ComputationError


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option(
    "--to",
    "folder",
    type=FOLDER,
    default="data",
    envvar="SYNAPRIOR_DATA",
    show_envvar=True,
    help="The folder to fill.",
)
def fetch(names: tuple[str, ...], folder: Path) -> None:
    """Download the published data that the benchmarks read.

    NAMEs: bnlearn and bnrep are networks, 3 MB in all. kong2024 and rehder2017 are studies,
    1.5 MB in all, which it converts to tables. For the studies holtsmith2016, beads2025,
    norton2019, acerbi2018, liu2026, acerbi2012, vandenberg2014 and peyrache2015 it can only say
    where to go. The default is all of them.

    A file is kept only if its checksum is right, and is never downloaded twice. The exit code
    is 1 if a download was skipped, or if a study that you named is absent.
    """
    from synaprior.io.fetching import download, sources
    from synaprior.support.names import NameIndex

    listed, incomplete = sources(), []
    index = NameIndex(listed, "the list of sources")
    for name in [index.names[i] for i in index.find_each(names, "NAME")] or listed:
        source = listed[name]
        if source.by_hand is None:
            wanted = source.lacking(folder)
            notes = download(source, wanted, folder)
            n_skipped = len(source.lacking(folder))
            n_new, n_old = len(wanted) - n_skipped, len(source.files) - len(wanted)
            click.echo(f"{name}: {n_new} fetched, {n_old} already there, {n_skipped} skipped")
        elif (folder / source.by_hand).is_file():
            notes = []
            click.echo(f"{name}: already there, with no checksum to test it by")
        else:
            notes = [f"get it from {source.address}, and convert it to {folder / source.by_hand}"]
            click.echo(f"{name}: to fetch by hand")
        click.echo(f"  {source.credit}")
        for note in notes:
            click.echo(f"  note: {note}", err=True)
        if notes and (names or source.by_hand is None):
            incomplete.append(name)
    if incomplete:
        raise ComputationError(f"{folder} still lacks {', '.join(incomplete)}; see the notes above")
