"""Builds programs against an installed Tenon, as its users would."""

import os
import re
import subprocess

from commands import BUILD, ROOT, execute

EXAMPLE = ROOT / "examples/c_api"
SPELLER = ROOT / "examples/speller/speller.mlir"
SPELLER_WEIGHTS = ROOT / "examples/speller/weights.safetensors"
SPELLINGS = {7: "seven", 42: "forty-two", 1969: "one thousand nine hundred sixty-nine"}
ARM_TOOLCHAIN = ROOT / "cmake/toolchains/aarch64-linux-gnu.cmake"


def shell(*command, **environment):
    """Runs a tool that has to succeed, for however long it takes, and returns what it printed."""
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def build_setting(name):
    return re.search(rf"^{name}:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[1]


def cmake_build(source, folder, *options):
    shell("cmake", "-G", "Ninja", "-S", source, "-B", folder, *options)
    shell("cmake", "--build", folder)
    return folder


def build_example(prefix, folder, compiler="clang-22"):
    options = f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_C_COMPILER={compiler}"
    return cmake_build(EXAMPLE, folder, *options) / "spell"


def pkg_config(prefix, package):
    (folder,) = prefix.glob("lib*/**/pkgconfig")
    return shell("pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=str(folder)).split()


def needed_libraries(binary):
    """The names of the shared libraries, without their versions."""
    return set(re.findall(r"\(NEEDED\).*\[([^.]+)", shell("readelf", "--dynamic", binary)))


def assert_spells(command, module):
    numbers = [*SPELLINGS] * 10  # enough for each thread to get some
    printed = execute(*command, module, SPELLER_WEIGHTS, *numbers).succeeds()
    assert printed.splitlines() == [f"{number}: {SPELLINGS[number]}" for number in numbers]


def assert_programs_work(prefix, scratch):
    module, params = scratch / "speller.tenon", f"--params={SPELLER_WEIGHTS}"
    execute(prefix / "bin/tenon", "compile", SPELLER, params, "-o", module).succeeds()
    values = "--input=i32=6", f"--expect=44xui8={list(b'six'.ljust(44))}"
    execute(prefix / "bin/tenon-run", "run", module, params, *values).succeeds()
