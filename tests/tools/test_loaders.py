"""The embedded loader and the system's: their memory, their files and their refusals."""

import os
import re
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from commands import ROOT, execute, tenon, tenon_run, write
from toolbox import elementwise_program, link

pytestmark = pytest.mark.unsanitized

RUN = ["run", "m.tenon", "--loader=system", "--input=3xf32", "--expect=3xf32"]
POLICED_APP = ROOT / "tests/tools/policed_app.c"


@pytest.fixture(autouse=True)
def folder(_in_scratch_folder, monkeypatch, tmp_path):
    """Compiles m.tenon, and gives the folder where the system loader will keep its code."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    tenon("compile", elementwise_program(3), "-o", "m.tenon").succeeds()
    return tmp_path.resolve() / f"tenon-{os.geteuid()}"


def run_under(policy, loader, *link_flags):
    outcome = execute(link(POLICED_APP, *link_flags), policy, loader, "m.tenon")
    if outcome.status == 77:
        pytest.skip("this machine has no seccomp")
    return outcome


def test_embedded_code_is_never_writable_and_executable_at_once(folder):
    memory_map = run_under("write-xor-execute", "embedded").succeeds()
    assert re.search(r" r-xp 0+ 00:00 0 *\n", memory_map)
    assert not re.search(r" .wx. ", memory_map)
    assert not folder.exists()


def test_without_executable_memory_portable_code_runs_or_the_way_out_is_named():
    run_under("no-code-in-memory", "embedded").fails("executable memory", "--emit object")
    assert "selected host" in run_under("no-code-in-memory", "system").succeeds()
    tenon("compile", "model.mlir", "--target=host", "--target=portable", "-o", "m.tenon").succeeds()
    report = run_under("no-code-in-memory", "embedded").succeeds()
    assert report.startswith("selected portable\nthe first needs executable memory")


def test_the_system_loaders_refusal_has_its_reason_and_the_path(folder):
    run_under("no-code-in-files", "system").fails(f"refused {folder}/", "failed to map segment")


def test_a_static_program_links_quietly_and_has_only_the_embedded_loader():
    flags = ["-static", "-Wl,--fatal-warnings"]
    run_under("none", "embedded", *flags).succeeds()
    run_under("none", "system", *flags).fails("needs dlopen", "static")


def test_code_is_stored_once_and_in_private(folder):
    with ThreadPoolExecutor(4) as racers:
        for outcome in racers.map(lambda _: tenon_run(*RUN), range(4)):
            outcome.succeeds()
    (file,) = folder.iterdir()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert file.read_bytes() in Path("m.tenon").read_bytes()
    before = file.stat().st_ino
    tenon_run(*RUN).succeeds()
    assert file.stat().st_ino == before


def test_a_stored_file_that_has_changed_is_replaced(folder):
    tenon_run(*RUN).succeeds()
    (file,) = folder.iterdir()
    code = file.read_bytes()
    for other in [b"", code[:-1], code + b"\0", code[:-1] + b"\xff", bytes(len(code))]:
        file.write_bytes(other)
        tenon_run(*RUN).succeeds()
        assert file.read_bytes() == code
    file.unlink()
    file.mkdir()
    tenon_run(*RUN).fails(str(file), "Is a directory")
    assert list(folder.iterdir()) == [file]


def test_a_folder_that_others_could_fill_is_refused(folder):
    folder.mkdir()
    folder.chmod(0o777)
    tenon_run(*RUN).fails(str(folder), "nobody else can write")
    folder.rmdir()
    folder.symlink_to(".")
    tenon_run(*RUN).fails(str(folder), "nobody else can write")


def test_an_unusable_tmpdir_is_named(monkeypatch):
    for parent, reason in [("absent", "No such file"), ("m.tenon", "Not a directory")]:
        monkeypatch.setenv("TMPDIR", parent)
        tenon_run(*RUN).fails("TMPDIR", parent, reason)


def test_every_command_that_runs_code_takes_the_loader(folder):
    checks = write(
        "checks.mlir",
        """func.func @test() {
          %0 = stablehlo.iota dim = 0 : tensor<2xi32>
          check.expect_eq_const %0, dense<[0, 1]> : tensor<2xi32>
          return
        }""",
    )
    for command in [
        ["bench", "model.mlir", "--input=3xf32", "--seconds=0"],
        ["diff", "model.mlir", "--input=3xf32"],
        ["check", checks],
    ]:
        assert tenon(*command, "--loader=system").status == 0
        assert [file.unlink() for file in folder.iterdir()]
    tenon_run("run", "m.tenon", "--loader=ld").fails("one of embedded, system", status=2)
