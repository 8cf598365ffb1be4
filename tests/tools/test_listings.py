"""What `compile` prints of its work: the IR from between the passes, plans and remarks."""

import re

import pytest
from commands import tenon, write

PROGRAM = """func.func @main(%x: tensor<2048x32xf32>) -> tensor<2048xf32> {
  %dead = stablehlo.sine %x : tensor<2048x32xf32>
  %0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [1]
      : (tensor<2048x32xf32>, tensor<2048x32xf32>) -> tensor<2048x2048xf32>
  %1 = stablehlo.tanh %0 : tensor<2048x2048xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %2 = stablehlo.reduce(%1 init: %zero) applies stablehlo.add across dimensions = [1]
      : (tensor<2048x2048xf32>, tensor<f32>) -> tensor<2048xf32>
  return %2 : tensor<2048xf32>
}"""


def emit(flags):
    return tenon("compile", write("p.mlir", PROGRAM), "--emit", *flags.split())


def sections(flags):
    _, *parts = re.split(r"\n*^// after (.*)\n", emit(flags).succeeds(), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def test_a_plan_names_its_kernel_and_its_source():
    plans = emit("plan --target x86-64-v3").succeeds()
    assert re.match(r"matmul_0  // p.mlir:3:\d+\n  tasks: \d+\n", plans)
    assert "  tiles: 6x16" in plans


STRIDED = """func.func @main(%x: tensor<512x1024xf32>) -> tensor<512x512xf32> {
  %0 = stablehlo.slice %x [0:512, 0:1024:2] : (tensor<512x1024xf32>) -> tensor<512x512xf32>
  %1 = stablehlo.dot_general %0, %0, contracting_dims = [1] x [0]
      : (tensor<512x512xf32>, tensor<512x512xf32>) -> tensor<512x512xf32>
  return %1 : tensor<512x512xf32>
}"""


def test_explain_says_where_and_why_a_fast_path_was_not_taken():
    remarks = tenon("compile", write("s.mlir", STRIDED), "--explain").succeeds()
    assert re.match(r"s.mlir:3:\d+: remark: an operand .* is gathered .*\n  help: ", remarks)
    assert emit("graph --explain").stderr == ""


def test_all_is_each_pass_that_runs_under_a_heading():
    graphs = sections("graph --after all")
    assert list(graphs)[:3] == ["import", "inline_calls", "simplify:1"]
    assert "quantize" not in graphs
    assert "= sin " in graphs["import"]
    assert "= sin " not in graphs["simplify:1"]
    assert "= fusion " not in graphs["assign_layouts"]
    assert graphs["fuse"] == emit("graph --after fuse").succeeds()
    assert graphs["plan_memory"] == emit("graph").succeeds()


def test_a_pass_that_repeats_is_printed_each_time_or_once_by_number():
    graphs = sections("graph --after simplify")
    assert list(graphs) == ["simplify:1", "simplify:2", "simplify:3"]
    assert graphs["simplify:2"] == emit("graph --after simplify:2").succeeds()


def test_the_passes_are_those_that_a_memory_limit_calls_for():
    graphs = sections("graph --after all --memory-limit 8M")
    assert "= while " in graphs["slice_intermediates"]
    assert graphs["plan_memory"] == emit("graph --memory-limit 8M").succeeds()


def test_the_loops_have_passes_too():
    loops = sections("loops --after all")
    assert list(loops) == ["lower", "legalize", "prove"]
    assert "= tanh " in loops["lower"]
    assert "= tanh " not in loops["legalize"]
    assert loops["prove"] == emit("loops").succeeds()


@pytest.mark.parametrize(
    ("flags", "phrase", "status"),
    [
        ("graph --after fuze", "one of import, inline_calls, simplify:1", 2),
        ("loops --after fuse", "one of lower, legalize, prove", 2),
        ("asm --after fuse", "only the graph and the loops", 2),
        ("loops --whole-constants", "only the graph", 2),
        ("graph --after quantize", "quantize does not run with these options", 1),
    ],
)
def test_what_cannot_be_printed_is_refused(flags, phrase, status):
    emit(flags).fails(phrase, status=status)
