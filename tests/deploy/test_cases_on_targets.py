"""The outside cases, compiled for each target and run by `tenon-run`."""

import pytest
from commands import BUILD, tenon

from machines import ARM_MACHINES, native_x86_levels
from outside_cases import each_case, needs_cases

STRIDES = {"stablehlo": 83, "dynamic": 37, "hard": 23, "formats": 11}

pytestmark = needs_cases


def compile_case(case, target, folder):
    module = folder / "case.tenon"
    tenon("compile", case.program, "--target", target, "-o", module).succeeds()
    return module


@pytest.mark.parametrize(("case", "level"), list(each_case(STRIDES, native_x86_levels())))
def test_a_case_passes_at_each_x86_level(case, level, tmp_path):
    module = compile_case(case, level, tmp_path)
    case.check([BUILD / "tenon-run", "run", module, "--guard"], tmp_path)


# With no guard pages: qemu may fault on the lanes that a masked load leaves out.
@pytest.mark.parametrize(("case", "machine"), list(each_case(STRIDES, ARM_MACHINES)))
def test_a_case_passes_on_arm(case, machine, tmp_path):
    module = compile_case(case, machine.target, tmp_path)
    case.check([*machine.tenon_run, "run", module], tmp_path)
