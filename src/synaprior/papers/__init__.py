"""The two papers' figures and claims, rerun."""

import importlib
from collections.abc import Sequence
from pathlib import Path

from synaprior.papers.finding import Finding
from synaprior.support.names import NameIndex

# Each ID names the module, and the function in it, that reruns one result.
RESULTS = {
    "bc-fig2": ("barber_clark", "tuning_curves"),
    "bc-table1": ("barber_clark", "table_1"),
    "bc-examples": ("barber_clark", "small_examples"),
    "ks-fig4": ("kharratzadeh_shultz", "figure_4"),
    "ks-fig5": ("kharratzadeh_shultz", "figure_5"),
    "ks-fig6": ("kharratzadeh_shultz", "figure_6"),
    "ks-fig7": ("kharratzadeh_shultz", "figure_7"),
}


def reproduce(ids: Sequence[str] = (), folder: Path | None = None) -> dict[str, Finding]:
    """Rerun some results, or all of them, and draw their figures in ``folder``."""
    index = NameIndex(RESULTS, "the list of results")
    chosen = [index.names[position] for position in index.find_each(ids or RESULTS, "ID")]
    findings = {}
    for key in chosen:
        module, function = RESULTS[key]
        finding = getattr(importlib.import_module(f"{__name__}.{module}"), function)()
        findings[key] = finding
        if folder is not None:
            finding.save(folder, key)
    return findings
