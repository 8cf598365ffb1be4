"""What each `make` target installs, with stand-ins for the package managers and for the build."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from commands import ROOT

PLAIN_PROGRAMS = "bash cat cut dirname echo env flock grep make nproc sed xargs".split()
ON_DEBIAN_12 = "Debian GNU/Linux 12" in Path("/etc/os-release").read_text()


class Machine:
    """Has nothing installed, and a checkout in which no build does anything."""

    def __init__(self, folder):
        self.checkout, self.programs, self.log = folder / "tenon", folder / "bin", folder / "log"
        shutil.copytree(ROOT / "scripts", self.checkout / "scripts")
        self.programs.mkdir()
        self.log.touch()
        for name in PLAIN_PROGRAMS:
            (self.programs / name).symlink_to(shutil.which(name))
        self.stand_in(self.checkout / "examples/speller/run.sh")
        self.stand_in(self.checkout / "bench/requirements.txt", "")
        shutil.copy(ROOT / "Makefile", self.checkout)

    def stand_in(self, path, script=None):
        path = self.programs / path
        path.parent.mkdir(parents=True, exist_ok=True)
        logs = f'echo {path.name} "$@" >>{self.log}'
        path.write_text(f"#!/bin/sh\n{logs if script is None else script}\n")
        path.chmod(0o755)

    def make(self, target, **settings):
        environment = {"PATH": str(self.programs), **settings}
        return subprocess.run(
            ["make", target], cwd=self.checkout, env=environment, capture_output=True, text=True
        )

    def calls(self, start):
        return [
            line.split() for line in self.log.read_text().splitlines() if line.startswith(start)
        ]


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.fixture
def debian(machine):
    if not ON_DEBIAN_12:
        pytest.skip("this system is not Debian 12")
    for name in ("apt-get", "cmake", "ninja", machine.checkout / ".venv/bin/python"):
        machine.stand_in(name)
    machine.stand_in(machine.checkout / ".venv/bin/pip")
    (machine.checkout / ".venv/lib/python3.11/site-packages").mkdir(parents=True)
    machine.stand_in("dpkg-query", "")
    machine.stand_in("id", "echo 0")
    return machine


def test_make_run_installs_the_compilers_libraries_and_no_python(debian):
    assert debian.make("run").returncode == 0
    (packages,) = debian.calls("apt-get install")
    assert {"clang-22", "llvm-22-dev"} <= set(packages)
    assert [name for name in packages if name.startswith(("python", "qemu", "openmpi"))] == []
    assert debian.calls("python") == []
    assert debian.calls("run.sh")


def test_the_python_package_comes_without_pytorch(debian):
    assert debian.make("python").returncode == 0
    (words,) = debian.calls("python -m pip")
    names = {word.partition("==")[0] for word in words}
    assert {"numpy", "jax"} <= names
    assert not names & {"torch", "pytest", "transformers"}


def imports_of(module):
    """The packages that an example imports, itself or through the others."""
    text = (ROOT / module.replace(".", "/")).with_suffix(".py").read_text()
    for source, names in re.findall(r"^(?:from (\S+) )?import (.*)", text, re.MULTILINE):
        if not source.startswith("examples"):
            yield re.split(r"\W", source or names)[0]
        elif (ROOT / source.replace(".", "/")).is_dir():
            for name in names.split(", "):
                yield from imports_of(f"{source}.{name}")
        else:
            yield from imports_of(source)


@pytest.mark.parametrize("target", ["gpt2", "chat", "finetune"])
def test_an_example_gets_the_packages_that_it_imports(debian, target):
    assert debian.make(target).returncode == 0
    pip, example = debian.calls("python -m")
    needed = set(imports_of(example[2])) - sys.stdlib_module_names - {"tenon"}
    assert "jax" in needed
    assert needed <= {word.partition("==")[0] for word in pip}


def test_a_cross_build_needs_no_llvm(debian):
    assert debian.make("cross-aarch64").returncode == 0
    (packages,) = debian.calls("apt-get install")
    assert [name for name in packages if name.endswith(("-22", "-22-dev"))] == []


def test_pytorch_is_first_sought_among_the_builds_for_cpus(debian):
    assert debian.make("examples", TORCH_INDEX_URL="file:///mirror").returncode == 0
    *first, rest = debian.calls("python -m pip")
    sought = [(call[-2], call[-1].partition("==")[0]) for call in first]
    assert sought == [("file:///mirror", "torch"), ("file:///mirror", "torchvision")]
    assert "file:///mirror" not in rest


def test_another_system_is_told_what_it_lacks_before_anything_is_done(machine):
    machine.stand_in("cmake", "echo cmake version 3.28.3")
    done = machine.make("python")
    assert done.returncode != 0
    assert "Ninja (Debian's ninja-build)" in done.stderr
    assert "LLVM 22" in done.stderr
    assert "CMake 3" not in done.stderr
    assert "QEMU" not in done.stderr
    assert machine.calls("") == []
    assert not (machine.checkout / ".venv").exists()


def test_another_system_is_told_of_versions_that_are_too_old(machine):
    machine.stand_in("cmake", "echo cmake version 3.22.1")
    machine.stand_in("old-python", "exit 1")
    told = machine.make("python", PYTHON="old-python").stderr
    assert "CMake 3.25 or later" in told
    assert "Python 3.11 or later" in told


def test_the_check_can_be_skipped(machine):
    for name in ("cmake", "ninja"):
        machine.stand_in(name)
    assert machine.make("run", TENON_SYSTEM_PACKAGES="present").returncode == 0
    assert machine.calls("run.sh")
