"""What gdb, perf and AddressSanitizer can tell of generated code."""

import os
import re
from pathlib import Path

import jax
import numpy as np
import onnx
import pytest
from commands import BUILD, execute, tenon, tenon_run, write
from toolbox import LAYER, elementwise_program, image_in, output_of

import tenon as api
import tenon.kernel as tk
from onnx_graphs import Graph, noise

pytestmark = pytest.mark.unsanitized

WITH_SYSTEM_LOADER = ["layer.tenon", "--loader=system", "--input=256x256xf32=0.01", "--threads=1"]


@pytest.fixture
def layer(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    tenon("compile", write("layer.mlir", LAYER).absolute(), "-o", "layer.tenon").succeeds()


@pytest.mark.usefixtures("layer")
def test_gdb_stops_at_a_line_of_the_program_and_unwinds_to_the_caller():
    script = ["set breakpoint pending on", "break layer.mlir:4", "run", "backtrace"]
    command = [BUILD / "tenon-run", "run", *WITH_SYSTEM_LOADER]
    outcome = execute(
        "gdb", "-nx", "-batch", *(f"-ex={line}" for line in script), "--args", *command
    )
    if "ptrace" in outcome.stderr:
        pytest.skip("this machine does not let gdb trace a process")
    session = outcome.stdout.decode()
    assert re.search(r"#0 .*tenon_matmul_0 \(\) at layer\.mlir:4", session)
    assert "%1 = stablehlo.tanh %0" in session
    assert re.search(r"tenon_main_1 .*tenon_context_call", session, re.S)


@pytest.mark.usefixtures("layer")
def test_perf_names_kernels_and_lines_after_the_process_has_gone():
    record = ["perf", "record", "--output=perf.data", "--no-buildid-cache", "-e", "cpu-clock:u"]
    if execute(*record, "true").status != 0:
        pytest.skip("this machine does not let perf record")
    output_of(*record, BUILD / "tenon-run", "bench", *WITH_SYSTEM_LOADER, "--seconds=0.2")
    report = output_of(
        "perf",
        "report",
        "--input=perf.data",
        "--stdio",
        "--sort=symbol,srcline",
        "-S",
        "tenon_matmul_0",
    )
    assert "tenon_matmul_0" in report
    assert "layer.mlir:2" in report


def test_a_program_that_is_not_text_gives_the_lines_of_its_python():
    def model(x):
        return jax.numpy.tanh(x)

    exported = jax.export.export(jax.jit(model))(np.ones(64, np.float32))
    program = write("model.mlirbc", exported.mlir_module_serialized)
    tenon("compile", program, "-o", "m.tenon").succeeds()
    lines = output_of("llvm-objdump-22", "-dl", image_in("m.tenon"))
    assert f"test_debugging.py:{model.__code__.co_firstlineno + 1}" in lines


@pytest.mark.parametrize("flag", ["--target=host", "--target=portable", "--emit=object"])
@pytest.mark.parametrize("name", ["layer.mlir", "layer.onnx"])
def test_a_module_does_not_tell_where_its_program_was(name, flag, tmp_path):
    g = Graph()
    onnx.save(g.model(g.op("Gather", noise(40), g.input("i", np.int64(1)))), "layer.onnx")
    write("layer.mlir", LAYER)
    outputs = set()
    for path in (name, tmp_path / name, f"../{tmp_path.name}/{name}"):
        tenon("compile", path, flag, "-o", "m.o").succeeds()
        outputs.add(Path("m.o").read_bytes())
    (output,) = outputs
    assert name.encode() in output


def test_python_sources_keep_their_folders_only_on_request(tmp_path):
    lowered = jax.jit(jax.numpy.tanh).lower(np.ones(64, np.float32))
    table, at = tk.placeholder((4,), tk.Float(32)), tk.placeholder((2,), tk.Int(32))
    schedule = tk.Schedule([table, at], [tk.compute((2,), lambda i: table[at[i]])])
    layer = write("layer.mlir", LAYER).absolute()
    for build, source, folder in [
        (api.compile, lowered, Path(__file__).parent),
        (tk.build, schedule, Path(__file__).parent),
        (api.compile, layer, tmp_path),
    ]:
        for debug_info in (False, True):
            build(source, debug_info=debug_info).save("m.tenon")
            assert (bytes(folder) in Path("m.tenon").read_bytes()) == debug_info
    tenon("compile", layer, "--debug-info", "-o", "m.tenon").succeeds()
    assert bytes(layer) in Path("m.tenon").read_bytes()


def test_a_sanitized_module_runs_where_the_sanitizer_is_and_says_so_elsewhere():
    tenon("compile", elementwise_program(3), "--sanitize=address", "-o", "m.tenon").succeeds()
    assert "__asan_report_load" in output_of("llvm-nm-22", "-D", image_in("m.tenon"))
    run = ["run", "m.tenon", "--input=3xf32", "--expect=3xf32"]
    tenon_run(*run).fails("-fsanitize=address", "LD_PRELOAD")
    library = output_of("gcc", "-print-file-name=libasan.so").strip()
    tenon_run(*run, env={**os.environ, "LD_PRELOAD": library}).succeeds()


@pytest.mark.parametrize(
    ("target", "phrase"), [("portable", "cannot be sanitized"), ("arm64-macos", "emit an object")]
)
def test_what_cannot_be_sanitized_is_refused(target, phrase):
    flags = ["--sanitize=address", "--target", target, "-o", "m.tenon"]
    tenon("compile", elementwise_program(3), *flags).fails(phrase)
