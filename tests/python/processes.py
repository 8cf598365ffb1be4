"""Signals, forks and the memory of the test's own process."""

import contextlib
import faulthandler
import os
import pickle
import resource
import signal
import threading
import warnings
from pathlib import Path

import pytest

HANG_SECONDS = 60


@contextlib.contextmanager
def sigint_soon(handler):
    """It comes from a thread, which needs the GIL."""
    before = signal.signal(signal.SIGINT, handler)
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        faulthandler.cancel_dump_traceback_later()
        signal.signal(signal.SIGINT, before)


def interrupt(function, *arguments, **keywords):
    with sigint_soon(signal.default_int_handler), pytest.raises(KeyboardInterrupt):
        function(*arguments, **keywords)


def in_child(function):
    """What it returns or raises in the child of a fork."""
    reader, writer = os.pipe()
    with warnings.catch_warnings(action="ignore"):
        child = os.fork()
    if child == 0:
        try:
            signal.alarm(HANG_SECONDS)
            try:
                outcome = function()
            except Exception as error:
                outcome = RuntimeError(str(error))
            os.write(writer, pickle.dumps(outcome))
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        answer = pipe.read()
    assert os.waitpid(child, 0)[1] == 0
    return pickle.loads(answer)


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def page_faults():
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt
