"""An engine in a process of its own, which is stopped whenever it is not being measured."""

import importlib
import multiprocessing
import os
import signal
import statistics
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from bench import machine
from bench.rows import Row

ROUND_SECONDS = 0.05  # the least time that an engine is measured for in each round
WARM_UP_SECONDS = 0.01
MOST_IDLE_BYTES = 1 << 30


class EngineError(Exception):
    pass


class Worker:
    """Its process starts when it is first asked for something."""

    def __init__(self, engine: str) -> None:
        self.engine = engine
        self._pid: int | None = None

    def _start(self) -> int:
        context = multiprocessing.get_context("spawn")
        self._pipe, other_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(self.engine, other_end))
        self._process.start()
        other_end.close()
        assert self._process.pid is not None
        return self._process.pid

    def close(self) -> None:
        if self._pid:
            self._process.kill()
            self._process.join()
            self._pid = None

    def close_if_large(self) -> None:
        """Engines keep what a model needed, and together they would fill the machine."""
        if self._pid and machine.resident_bytes(self._pid) > MOST_IDLE_BYTES:
            self.close()

    def prepare(self, row: Row) -> list[np.ndarray] | None:
        """Returns the results of a first call, or None if the engine sits this row out."""
        results: list[np.ndarray] | None = self._ask(row)
        return results

    def measure(self) -> float:
        """One round of the row last prepared: seconds, or bytes of memory."""
        return float(self._ask(None))

    def _ask(self, request: Row | None) -> Any:
        self._pid = self._pid or self._start()
        os.kill(self._pid, signal.SIGCONT)
        try:
            self._pipe.send(request)
            answer = self._pipe.recv()
        except (EOFError, OSError):
            self._process.join()
            self._pid, status = None, self._process.exitcode
            raise EngineError(f"{self.engine} died with status {status}") from None
        os.kill(self._pid, signal.SIGSTOP)  # so that its idle threads cannot spin
        if isinstance(answer, EngineError):
            raise answer
        return answer


def _serve(engine_name: str, pipe: Connection) -> None:
    # In a group of its own, the kernel hangs up on a stopped worker whose parent has died.
    os.setpgid(0, 0)
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    import jax

    from bench import workloads

    row = run = None
    while True:
        request = pipe.recv()
        answer: object
        try:
            if request is None:
                assert row is not None
                assert run is not None
                answer = run() if row.measures_itself else _seconds_per_call(run)
            else:
                row, run = request, None  # the last row's memory goes first
                engine = importlib.import_module(f"bench.engines.{engine_name}")
                if prepare := getattr(engine, row.mode, None):
                    run = prepare(workloads.build(row))
                results = run() if run and row.mode == "call" else []
                answer = [np.array(leaf) for leaf in jax.tree.leaves(results)] if run else None
        except Exception as error:
            answer = EngineError(f"{engine_name}: {type(error).__name__}: {error}")
        pipe.send(answer)


def _seconds_per_call(run: Callable[[], Any]) -> float:
    """The median, once threads are awake and caches are warm. A long call is its own warm-up."""
    warm_up = _time_calls(run, WARM_UP_SECONDS)
    if warm_up[0] > 5 * ROUND_SECONDS:
        return warm_up[0]
    return statistics.median(_time_calls(run, ROUND_SECONDS))


def _time_calls(run: Callable[[], Any], least_seconds: float) -> list[float]:
    times = [time.perf_counter()]
    while times[-1] - times[0] < least_seconds:
        run()
        times.append(time.perf_counter())
    return list(np.diff(times))
