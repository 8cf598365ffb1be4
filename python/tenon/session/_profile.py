"""What `enable_profiling` records: the time of loading and of each run, as a Chrome trace."""

import contextlib
import json
import os
import threading
import time
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tenon.session._model import Model


class ProfiledModel(Model):
    """`finish` writes the trace and returns its path. If nobody calls it, the model's end does."""

    def __init__(self, source: str | bytes, options: Any) -> None:
        self.start_ns = time.time_ns()
        self._events: list[dict[str, Any]] = []
        with self._recording("session_initialization"):
            super().__init__(source, options)
        when = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{self.start_ns % 10**9}"
        path = f"{options.profile_file_prefix}_{when}.json"
        self.finish = weakref.finalize(self, _write, self._events, path)

    def run(self, names: Sequence[str] | None, feed: Mapping[str, Any], options: Any) -> list[Any]:
        with self._recording("model_run") if self.finish.alive else contextlib.nullcontext():
            return super().run(names, feed, options)

    @contextlib.contextmanager
    def _recording(self, name: str) -> Iterator[None]:
        start = time.time_ns()
        yield
        times = {"ts": (start - self.start_ns) // 1000, "dur": (time.time_ns() - start) // 1000}
        place = {"pid": os.getpid(), "tid": threading.get_native_id()}
        self._events.append({"cat": "Session", "name": name, "ph": "X", "args": {}} | times | place)


def _write(events: list[dict[str, Any]], path: str) -> str:
    with open(path, "w") as file:
        json.dump(events, file)
    return path
