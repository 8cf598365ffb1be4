"""The Python package, installed in a fresh environment outside the checkout."""

import re
import sys
from pathlib import Path

import pytest
from commands import ROOT, execute

from projects import (
    SPELLER,
    SPELLER_WEIGHTS,
    assert_programs_work,
    assert_spells,
    build_example,
    build_setting,
    shell,
)

# What a manylinux wheel may expect of a machine.
SYSTEM_LIBRARIES = {"libc", "libm", "libdl", "libpthread", "libgcc_s", "libstdc++", "libz"}

SPELL_42 = """
import sys, numpy, tenon
module = tenon.compile(sys.argv[1], params=sys.argv[2])
print(module.main(numpy.int32(42)).tobytes().decode())
"""

pytestmark = pytest.mark.full


def same_flags_as_the_build():
    """With which ccache has the objects already."""
    return f"--config-settings=cmake.define.TENON_WERROR={build_setting('TENON_WERROR')}"


def install(folder, *requirement):
    shell(sys.executable, "-m", "venv", folder / "venv")
    shell(folder / "venv/bin/pip", "install", *requirement)
    return folder / "venv"


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    shell(ROOT / "scripts/build_wheel.sh", folder, same_flags_as_the_build())
    (wheel,) = folder.glob("tenon_ml-*manylinux*.whl")
    return install(folder, wheel)


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    """What is committed, which need not be all that the checkout holds."""
    return install(
        tmp_path_factory.mktemp("git"), f"git+{ROOT.as_uri()}", same_flags_as_the_build()
    )


@pytest.fixture(params=["from_wheel", "from_git"])
def venv(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    return request.getfixturevalue(request.param)


def test_python_compiles_and_runs_a_model(venv):
    outcome = execute(venv / "bin/python", "-c", SPELL_42, SPELLER, SPELLER_WEIGHTS)
    assert outcome.succeeds() == "forty-two"


def test_the_commands_compile_and_run_a_model(venv, tmp_path):
    assert_programs_work(venv, tmp_path)


def test_the_package_is_a_prefix_for_c_programs(venv, speller, tmp_path):
    prefix = shell(venv / "bin/python", "-c", "import tenon; print(tenon.__path__[0])")
    assert_spells([build_example(prefix, tmp_path)], speller)


def test_the_wheel_brings_its_own_libraries(from_wheel):
    binaries = [*from_wheel.glob("bin/tenon*"), *from_wheel.glob("lib/*/site-packages/tenon*/**/*")]
    binaries = [
        path for path in binaries if path.name != "libtenon_mpi.so"
    ]  # for the machine's MPI
    binaries = [path for path in binaries if path.is_file() and path.read_bytes()[:4] == b"\x7fELF"]
    assert len(binaries) >= 3
    for binary in binaries:
        for name, path in re.findall(r"(lib[^.]+)\S* => (\S+)", shell("ldd", binary)):
            assert name in SYSTEM_LIBRARIES or from_wheel in Path(path).resolve().parents, binary


def test_the_wheel_has_the_licences_of_its_libraries(from_wheel):
    (packages,) = from_wheel.glob("lib/*/site-packages")
    licences = {path.name for path in packages.glob("tenon_ml-*.dist-info/licenses/*")}
    bundled = {path.name.partition("-")[0] for path in packages.glob("tenon_ml.libs/*")}
    assert bundled | {"llvm-22"} <= licences
