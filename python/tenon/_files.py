"""Writing a file whole or not at all, and never over one that was an input."""

import contextlib
import os
from collections.abc import Iterable

from tenon import _native
from tenon._native import Error
from tenon._sources import Path, encode_path

plugin_files: set[bytes] = set()  # inputs of everything, since they stay loaded


def output_path(path: Path, inputs: Iterable[bytes] = ()) -> bytes:
    """The encoded path, unless it leads to one of the inputs by any spelling or link."""
    output = encode_path(path)
    for given in (*inputs, *plugin_files):
        with contextlib.suppress(OSError):  # either may not exist
            if os.path.samefile(given, output):
                raise Error(
                    f"writing {os.fsdecode(path)} would overwrite the input {os.fsdecode(given)}"
                )
    return output


def write_text(path: Path, text: str) -> None:
    _native.write_file(output_path(path), text.encode())
