"""Raced rows in a file, so that a run of an hour can be interrupted, or drawn again."""

import dataclasses
import json
from pathlib import Path

from bench.table import Rounds


class Record:
    """The rounds of each row by its name. Without a path, they last as long as the run."""

    def __init__(self, path: Path | None, conditions: str) -> None:
        self._path, self._conditions = path, conditions
        self.rows: dict[str, Rounds] = {}
        if path and path.exists():
            kept = json.loads(path.read_text())
            if kept["conditions"] != conditions:
                raise ValueError(f"it is of {kept['conditions']}, and this is {conditions}")
            self.rows = {name: Rounds(**fields) for name, fields in kept["rows"].items()}

    def add(self, name: str, rounds: Rounds) -> None:
        self.rows[name] = rounds
        if self._path:
            rows = {name: dataclasses.asdict(rounds) for name, rounds in self.rows.items()}
            partial = self._path.with_suffix(".partial")
            partial.write_text(json.dumps({"conditions": self._conditions, "rows": rows}))
            partial.replace(self._path)
