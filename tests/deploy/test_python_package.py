"""The Python package, installed in a fresh environment outside the checkout."""

import re
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from commands import ROOT, execute, write

from projects import (
    SPELLER,
    SPELLER_WEIGHTS,
    assert_programs_work,
    assert_spells,
    build_example,
    build_setting,
    shell,
)

VERSIONS = ["3.11", "3.12", "3.13"]

# What a manylinux wheel may expect of a machine.
SYSTEM_LIBRARIES = {"libc", "libm", "libdl", "libpthread", "libgcc_s", "libstdc++", "libz"}

SPELL_42 = """
import sys, numpy, tenon
module = tenon.compile(sys.argv[1], params=sys.argv[2])
print(module.main(numpy.int32(42)).tobytes().decode())
"""

ONNX_MODEL = """
<ir_version: 8, opset_import: ["": 17]>
layer (float[2] x) => (float[2] y) <float[2, 2] w = {1, 2, 3, -4}> {
  product = MatMul(x, w)
  y = Relu(product)
}
"""

CHOLESKY = """
func.func @main(%a: tensor<1x1xf32>) -> tensor<1x1xf32> {
  %0:2 = stablehlo.custom_call @lapack_spotrf_ffi(%a) {
    mhlo.backend_config = {uplo = 76 : ui8},
    operand_layouts = [dense<[0, 1]> : tensor<2xindex>],
    output_operand_aliases = [#stablehlo.output_operand_alias<
      output_tuple_indices = [0], operand_index = 0, operand_tuple_indices = []>],
    result_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<> : tensor<0xindex>]
  } : (tensor<1x1xf32>) -> (tensor<1x1xf32>, tensor<i32>)
  return %0#0 : tensor<1x1xf32>
}
"""

CALL_MAIN = """
import json, sys, tenon
print(tenon.compile(sys.argv[1]).main(json.loads(sys.argv[2])).tolist())
"""

pytestmark = pytest.mark.full


def same_flags_as_the_build():
    """With which ccache has the objects already."""
    return f"--config-settings=cmake.define.TENON_WERROR={build_setting('TENON_WERROR')}"


def find_python(*versions):
    found = subprocess.run([ROOT / "scripts/find_python.sh", *versions], capture_output=True)
    if found.returncode != 0:
        pytest.skip(f"neither PATH nor pyenv has Python {' or '.join(versions)}")
    return found.stdout.strip()


def install(python, folder, *requirement):
    shell(python, "-m", "venv", folder)
    shell(folder / "bin/pip", "install", *requirement)
    return folder


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    shell(ROOT / "scripts/build_wheel.sh", folder, same_flags_as_the_build())
    return folder


@pytest.fixture(scope="module", params=[*VERSIONS, "git"])
def venv(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    if request.param == "git":  # what is committed, which need not be all that the checkout holds
        return install(sys.executable, folder, f"git+{ROOT.as_uri()}", same_flags_as_the_build())
    python = find_python(request.param)
    tag = "cp311-cp311" if request.param == "3.11" else "cp312-abi3"
    (wheel,) = request.getfixturevalue("wheels").glob(f"tenon_ml-*-{tag}-manylinux*.whl")
    return install(python, folder, wheel)


only_from_wheels = pytest.mark.parametrize("venv", VERSIONS, indirect=True)


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)


def test_python_compiles_and_runs_a_model(venv):
    outcome = execute(venv / "bin/python", "-c", SPELL_42, SPELLER, SPELLER_WEIGHTS)
    assert outcome.succeeds() == "forty-two"


def test_the_commands_compile_and_run_a_model(venv, tmp_path):
    assert_programs_work(venv, tmp_path)


def test_an_onnx_model_runs(venv):
    onnx.save(onnx.parser.parse_model(ONNX_MODEL), "layer.onnx")
    printed = execute(venv / "bin/python", "-c", CALL_MAIN, "layer.onnx", "[1, 2]").succeeds()
    assert printed == "[7.0, 0.0]"
    values = "--input=2xf32=[1, 2]", "--expect=2xf32=[7, 0]"
    execute(venv / "bin/tenon", "run", "layer.onnx", *values).succeeds()


def test_python_and_both_commands_find_the_lapack_library(venv):
    execute(venv / "bin/tenon", "compile", write("a.mlir", CHOLESKY), "-o", "a.tenon").succeeds()
    assert execute(venv / "bin/python", "-c", CALL_MAIN, "a.mlir", "[[9]]").succeeds() == "[[3.0]]"
    for command in ("tenon", "tenon-run"):
        values = "--input=1x1xf32=9", "--expect=1x1xf32=3"
        execute(venv / "bin" / command, "run", "a.tenon", *values).succeeds()


def test_the_package_is_a_prefix_for_c_programs(venv, speller, tmp_path):
    prefix = shell(venv / "bin/python", "-c", "import tenon; print(tenon.__path__[0])")
    assert_spells([build_example(prefix, tmp_path)], speller)


@only_from_wheels
def test_the_wheel_brings_its_own_libraries(venv):
    binaries = venv.glob("lib/*/site-packages/tenon*/**/*")
    binaries = [
        path for path in binaries if path.name != "libtenon_mpi.so"
    ]  # for the machine's MPI
    binaries = [path for path in binaries if path.is_file() and path.read_bytes()[:4] == b"\x7fELF"]
    assert len(binaries) >= 3
    for binary in binaries:
        for name, path in re.findall(r"(lib[^.]+)\S* => (\S+)", shell("ldd", binary)):
            assert name in SYSTEM_LIBRARIES or venv in Path(path).resolve().parents, binary


@only_from_wheels
def test_the_wheel_has_the_licences_of_its_libraries(venv):
    (packages,) = venv.glob("lib/*/site-packages")
    licences = {path.name for path in packages.glob("tenon_ml-*.dist-info/licenses/*")}
    bundled = {path.name.partition("-")[0] for path in packages.glob("tenon_ml.libs/*")}
    assert bundled | {"llvm-22", "rapidjson"} <= licences


def test_the_plugin_agrees_with_the_newest_jax(wheels, tmp_path):
    """The checkout's own JAX is the oldest that is supported."""
    python = find_python(VERSIONS[-1])
    (wheel,) = wheels.glob("*-cp312-abi3-*.whl")
    for_the_tests = "flatbuffers", "pytest", "pytest-xdist", "safetensors"
    venv = install(python, tmp_path / "venv", f"{wheel}[jax]", *for_the_tests)
    tests = ROOT / "tests/jax_plugin"
    # Flax follows JAX's releases at a distance. A sample of the big suites is enough here.
    printed = shell(venv / "bin/pytest", tests, "--ignore", tests / "test_flax.py", TENON_FULL="0")
    assert " passed" in printed


def test_the_wheel_for_later_pythons_keeps_to_the_stable_abi(wheels):
    find_python(*VERSIONS[1:])
    (wheel,) = wheels.glob("*-cp312-abi3-*.whl")
    shell(sys.executable, "-m", "abi3audit", "--strict", wheel)
