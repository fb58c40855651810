import subprocess
import sys

import numpy as np
import pandas as pd

from synaprior.cli.answers import _aligned
from synaprior.cli.common import emit

INTERRUPTED = """
import _thread, time
from synaprior.cli import commands, main
from synaprior.support.interrupts import interruptibly

@commands.command()
def stuck():
    print("kept", end="")
    interruptibly(lambda: (time.sleep(0.3), _thread.interrupt_main(), time.sleep(600)), 1e99)

import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""


def test_ctrl_c_does_not_wait_for_a_call_that_cannot_be_cut_short():
    command = [sys.executable, "-c", INTERRUPTED, "stuck"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert (done.returncode, done.stdout, done.stderr.strip()) == (1, "kept", "Aborted!")


def test_cases_are_laid_out_like_every_other_table(capsys):
    table = pd.DataFrame(
        {
            "variable": ["a\tb", "é" * 70, "c"],
            "circuit": [-1.23456789e-7, np.nan, np.inf],
            "difference": [0.0, -2.0, 1e5],
        }
    )
    emit(table, "table")
    assert capsys.readouterr().out == _aligned(table) + "\n"
