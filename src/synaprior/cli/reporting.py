"""Adding to a report what is needed to repeat the running command."""

import hashlib
import platform
import shlex
from importlib.metadata import version
from pathlib import Path

import click

from synaprior.cli.common import WARNINGS
from synaprior.io.files import write_text
from synaprior.report.page import Page, render

_PACKAGES = ("synaprior", "numpy", "scipy", "pandas", "numba")
_OUTPUTS = ("report", "output", "plot")


def write_report(page: Page, path: Path) -> None:
    """Files appear by name and checksum alone, so a shared page shows nobody's folders."""
    context = click.get_current_context()
    words, settings, files = ["synaprior", *context.command_path.split()[1:]], {}, {}
    for parameter in context.command.params:
        name, flag = str(parameter.name), parameter.opts[-1]
        value = context.params[name]
        if isinstance(value, Path):
            if name not in _OUTPUTS and value.is_file():
                with value.open("rb") as file:
                    files[value.name] = hashlib.file_digest(file, "sha256").hexdigest()
            value = value.name
        if value is None or value is False or value == ():
            continue
        values = list(map(str, value if isinstance(value, tuple) else [value]))
        settings[flag] = ", ".join(values)
        if isinstance(parameter, click.Argument):
            words += values
        elif context.get_parameter_source(name) != click.core.ParameterSource.DEFAULT:
            words += [flag] if value is True else [word for v in values for word in (flag, v)]
    versions = {name: version(name) for name in _PACKAGES} | {"Python": platform.python_version()}
    details = {"Settings": settings, "Input files (SHA-256)": files, "Versions": versions}
    write_text(path, render(page, shlex.join(words), context.meta[WARNINGS], details))
