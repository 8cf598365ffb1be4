"""Writing a file whole, or not at all."""

import contextlib
import os
from collections.abc import Callable
from typing import BinaryIO

from tenon._native import Error
from tenon._sources import Path, encode_path


def write_whole(path: Path, write: Callable[[BinaryIO], object]) -> None:
    target = os.path.realpath(encode_path(path))
    partial = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.tenon".encode())
    try:
        if os.path.exists(target) and not os.path.isfile(target):  # a device or a pipe
            with open(target, "wb") as file:
                write(file)
            return
        with open(partial, "xb") as file:
            write(file)
        os.replace(partial, target)
    except OSError as error:
        raise Error(f"cannot write {os.fsdecode(path)}: {error.strerror}") from error
    finally:
        with contextlib.suppress(OSError):
            os.remove(partial)
