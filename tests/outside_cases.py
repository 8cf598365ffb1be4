"""The outside cases that are folders, which `make test CASES=DIR` names.

A folder holds program.*, input0.npy..., expected0.npy... and case.json, which has the tolerances
and perhaps a limit on memory.
"""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

ROOT = os.environ.get("TENON_CASES")
HANG_SECONDS = 600

needs_cases = pytest.mark.skipif(not ROOT, reason="no outside cases: use make test CASES=DIR")


def run(*command):
    return subprocess.run(command, capture_output=True, errors="replace", timeout=HANG_SECONDS)


@dataclass
class Case:
    folder: Path

    @property
    def program(self):
        return next(self.folder.glob("program.*"))

    @property
    def settings(self):
        return json.loads((self.folder / "case.json").read_text())

    def numbered(self, stem):
        count = len(list(self.folder.glob(f"{stem}*.npy")))
        return [self.folder / f"{stem}{i}.npy" for i in range(count)]

    def check(self, command, scratch):
        """Gives `command` the inputs, and checks its results and its use of memory."""
        settings, expectations, peak = self.settings, self.numbered("expected"), scratch / "peak"
        process = run(
            *("time", "--format=%M", f"--output={peak}", *command),
            *(f"--input={path}" for path in self.numbered("input")),
            *(f"--output={scratch / path.name}" for path in expectations),
        )
        assert process.returncode == 0, process.stderr
        assert int(peak.read_text()) / 1024 <= settings.get("max_rss_mb", np.inf)

        for path in expectations:
            actual, expected = np.load(scratch / path.name), np.load(path)
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            if expected.dtype.kind in "fc":
                wide = np.promote_types(expected.dtype, np.float64)
                tolerances = settings["rtol"], settings["atol"]
                np.testing.assert_allclose(actual.astype(wide), expected.astype(wide), *tolerances)
            else:
                np.testing.assert_array_equal(actual, expected)


def each_case(strides, ways):
    """Pairs each case with each way to run it. `make test` takes every nth case of a suite, as
    `strides` says, and other cases for each way."""
    for suite, stride in strides.items() if ROOT else ():
        for i, settings in enumerate(sorted(Path(ROOT, suite).glob("*/case.json"))):
            for j, way in enumerate(ways):
                marks = [pytest.mark.full] if (i + j) % stride else []
                name = f"{suite}/{settings.parent.name}-{way}"
                yield pytest.param(Case(settings.parent), way, id=name, marks=marks)
