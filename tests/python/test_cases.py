"""The outside cases, run through the `tenon` command.

An invalid program's first line says where its fault is.
"""

import re
from pathlib import Path

import pytest

from outside_cases import ROOT, each_case, needs_cases, run

STRIDES = {"stablehlo": 13, "dynamic": 5, "hard": 2, "formats": 2}
BACKENDS = {"native": "--guard", "portable": "--backend=portable"}

pytestmark = needs_cases


@pytest.mark.parametrize(("case", "backend"), list(each_case(STRIDES, BACKENDS)))
def test_a_valid_program_gives_the_expected_results(case, backend, build, tmp_path):
    case.check([build / "tenon", "run", case.program, BACKENDS[backend]], tmp_path)


@pytest.mark.parametrize(
    "program", sorted(Path(ROOT).glob("invalid/*.mlir")) if ROOT else [], ids=lambda path: path.stem
)
def test_an_invalid_program_is_refused_at_its_fault(program, build, tmp_path):
    line, word = re.match(r"// error at line (\d+), names: (\S+)", program.read_text()).groups()
    process = run(build / "tenon", "compile", program, "-o", tmp_path / "m.tenon")
    assert process.returncode == 1
    assert re.match(rf".*:{line}:\d+: error: .*{re.escape(word)}", process.stderr), process.stderr
    assert not list(tmp_path.iterdir())
