"""`cmake --install`, and builds of the runtime alone."""

import re
from pathlib import Path

import pytest
from commands import BUILD, ROOT, execute

from machines import ARM_BUILD
from projects import (
    ARM_TOOLCHAIN,
    EXAMPLE,
    SPELLER,
    SPELLER_WEIGHTS,
    assert_programs_work,
    assert_spells,
    build_example,
    cmake_build,
    needed_libraries,
    pkg_config,
    shell,
)

COMPILER_USER = Path(__file__).parent / "compiler_user"
C_LIBRARIES = {"libc", "libm", "libdl", "libpthread", "ld-linux-x86-64", "ld-linux-aarch64"}


def install(build, folder, *options):
    """Installs, and then moves what was installed."""
    shell("cmake", "--install", build, "--prefix", folder / "first", *options)
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(BUILD, tmp_path_factory.mktemp("prefix"))


def test_the_programs_are_installed(prefix, tmp_path):
    assert_programs_work(prefix, tmp_path)


def test_no_installed_file_leads_back_to_the_checkout(prefix):
    files = [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]
    assert files
    assert [file.name for file in files if str(ROOT) in file.read_text()] == []


def test_a_c_project_finds_the_runtime(prefix, speller, tmp_path):
    spell = build_example(prefix, tmp_path)
    assert_spells([spell], speller)
    assert needed_libraries(spell) <= C_LIBRARIES
    execute(spell, SPELLER, SPELLER_WEIGHTS, 1).fails("speller.mlir")
    execute(spell, speller, SPELLER_WEIGHTS, "1x").fails("from 0 to 9999")


def test_pkg_config_finds_the_runtime(prefix, speller, tmp_path):
    shell("clang-22", EXAMPLE / "spell.c", *pkg_config(prefix, "tenon"), "-o", tmp_path / "spell")
    assert_spells([tmp_path / "spell"], speller)


def assert_compiles_programs(user):
    assert execute(user, "func.func @main() { return }").succeeds() == "main"
    execute(user, "func.func @main() { ? }").fails("argument:1:21")


def test_a_cpp_project_finds_the_compiler(prefix, tmp_path):
    options = f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CXX_COMPILER=clang++-22"
    assert_compiles_programs(cmake_build(COMPILER_USER, tmp_path, *options) / "compiler_user")


def test_pkg_config_finds_the_compiler(prefix, tmp_path):
    (library,) = prefix.rglob("libtenon_compiler.so")
    flags = [*pkg_config(prefix, "tenon-compiler tenon"), f"-Wl,-rpath,{library.parent}"]
    shell("clang++-22", COMPILER_USER / "main.cpp", *flags, "-o", tmp_path / "user")
    assert_compiles_programs(tmp_path / "user")


def test_the_compiler_exports_only_its_headers(prefix):
    (library,) = prefix.rglob("libtenon_compiler.so")
    symbols = shell("nm", "--dynamic", "--defined-only", "--demangle", "--just-symbols", library)
    names = {symbol.partition("(")[0].partition("[")[0] for symbol in symbols.splitlines()}
    folder = prefix / "include/tenon"
    headers = (folder / "compiler.h").read_text() + (folder / "kernel.h").read_text()

    def is_declared(name):
        *scopes, last = name.split("::")
        defined = rf"(namespace [\w:]*|class |struct ){scopes[-1]}\b[^;]*{{"
        is_implicit = last in (scopes[-1], f"~{scopes[-1]}", "operator=")
        is_named = re.search(rf"\b{re.escape(last)}(\(| =)", headers)
        return scopes[0] == "tenon" and re.search(defined, headers) and (is_implicit or is_named)

    assert [name for name in names if not is_declared(name)] == []


def test_a_missing_component_is_named(tmp_path):
    prefix = install(BUILD, tmp_path, "--component=runtime")
    options = f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CXX_COMPILER=clang++-22"
    outcome = execute("cmake", "-G", "Ninja", "-S", COMPILER_USER, "-B", tmp_path / "b", *options)
    assert outcome.status != 0
    assert "has no compiler" in outcome.stderr


def test_a_c_project_links_the_cross_built_runtime(speller, tmp_path):
    prefix = install(ARM_BUILD, tmp_path)
    options = f"--toolchain={ARM_TOOLCHAIN}", f"-DCMAKE_FIND_ROOT_PATH={prefix}"
    build = cmake_build(EXAMPLE, tmp_path / "build", *options, "-DCMAKE_EXE_LINKER_FLAGS=-static")
    assert_spells(["qemu-aarch64", build / "spell"], speller)


def test_a_cross_build_sees_no_system_header_of_this_machine():
    dependencies = shell("ninja", "-C", ARM_BUILD, "-t", "deps").split()
    assert any(path.endswith("/stdint.h") for path in dependencies)
    # GCC may name a library's header by where its link leads.
    linked = tuple(str(link.resolve()) for link in (ARM_BUILD / "host_headers").iterdir())
    others = [path for path in dependencies if not path.startswith(linked)]
    assert [path for path in others if path.startswith("/usr/include/")] == []


@pytest.mark.full
def test_the_runtime_alone_builds_with_gcc(speller, tmp_path):
    options = ["-DCMAKE_C_COMPILER=gcc", "-DCMAKE_CXX_COMPILER=g++", "-DTENON_WERROR=ON"]
    build = cmake_build(ROOT, tmp_path / "build", *options, "-DTENON_PROGRAMS=OFF")
    sought = (build / "CMakeCache.txt").read_text().upper()
    assert [name for name in ("_LLVM", "ISL_", "PYTHON_", "FMT_", "CLI11_") if name in sought] == []
    assert_spells([build_example(install(build, tmp_path), tmp_path / "example", "gcc")], speller)
