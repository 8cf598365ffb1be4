"""Starts the programs that a wheel keeps in the package's folder, beside their libraries.

This is outside the package, so that a command does not wait for NumPy to be imported.
"""

import os
import sys


def _start(name: str) -> None:
    program = os.path.join(os.path.dirname(__file__), "tenon", "bin", name)
    os.execv(program, [program, *sys.argv[1:]])


def tenon() -> None:
    _start("tenon")


def tenon_run() -> None:
    _start("tenon-run")
