"""`tenon compile --emit object`: a module that is linked into a program."""

import platform
import re
from pathlib import Path

import numpy as np
import pytest
from commands import LEDGER, execute, identity, tenon, write
from toolbox import LAYER, LINKED_APP, elementwise_program, link, output_of

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="runs x86-64 code")


def emit_object(program, *flags, output="model.o"):
    return tenon("compile", program, "--emit=object", "-o", output, *flags)


def run_app(count, *more):
    """Checks the results, and returns the variant that made them."""
    variant, *numbers = output_of("./app", count, count, *more).split()
    x = np.arange(count, dtype=np.float32)
    np.testing.assert_allclose(np.array(numbers, np.float32), np.tanh(x) + x % 3, rtol=1e-6)
    return variant


@pytest.mark.parametrize("flags", [[], ["-static"], ["-no-pie"]])
def test_an_object_links_with_the_runtime_and_runs(flags):
    emit_object(elementwise_program(100_003)).succeeds()
    link(LINKED_APP, "model.o", *flags)
    assert run_app(100_003) == "host"


def test_a_linked_loop_polls_the_runtime():
    program = """func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
      %zero = stablehlo.constant dense<0> : tensor<i32>
      %one = stablehlo.constant dense<1> : tensor<i32>
      %turns = stablehlo.constant dense<5000000> : tensor<i32>
      %0:2 = stablehlo.while(%i = %zero, %sum = %x) : tensor<i32>, tensor<3xf32>
      cond {
        %more = stablehlo.compare LT, %i, %turns : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %more : tensor<i1>
      } do {
        %next = stablehlo.add %i, %one : tensor<i32>
        %larger = stablehlo.add %sum, %x : tensor<3xf32>
        stablehlo.return %next, %larger : tensor<i32>, tensor<3xf32>
      }
      return %0#1 : tensor<3xf32>
    }"""
    emit_object(write("loop.mlir", program)).succeeds()
    assert output_of(link(LINKED_APP, "model.o"), 3, 3) == "host 0 5000001 10000002"


@on_x86
def test_an_object_holds_several_variants():
    emit_object(elementwise_program(37), "--target=x86-64", "--target=portable").succeeds()
    link(LINKED_APP, "model.o")
    assert run_app(37).startswith("x86-64-v")
    assert run_app(37, "x86-64-v2") == "x86-64-v2"
    assert run_app(37, "portable") == "portable"


def test_two_objects_share_a_program_and_their_headers_suit_cpp():
    program = elementwise_program(5)
    emit_object(program).succeeds()
    emit_object(program, output="2nd model.v1.o").succeeds()
    source = """#include "model.h"
      #include "2nd model.v1.h"
      int main() { return model_module.entries[0] == m2nd_model_v1_module.entries[0]; }"""
    output_of(link(write("two.cpp", source), "model.o", "2nd model.v1.o", compiler="clang++-22"))


def test_the_header_numbers_functions_of_any_name():
    program = identity("i32")
    tenon("compile", f"a-b={program}", f"a.b={program}", "--emit=object", "-o", "m.o").succeeds()
    source = """#include "m.h"
      int main(void) { return m_function_a_b + (m_function_a_b_ != 1) + (m_functions != 2); }"""
    output_of(link(write("names.c", source), "m.o"))


@pytest.mark.parametrize(
    ("target", "facts"),
    [
        ("arm64-ios", ["Format: Mach-O arm64", "Platform: ios\n", "Version: 13.0"]),
        ("arm64-ios-simulator", ["Format: Mach-O arm64", "Platform: iossimulator"]),
        ("arm64-macos", ["Format: Mach-O arm64", "Platform: macos", "Version: 11.0"]),
        ("aarch64-android", ["Format: elf64-littleaarch64", "Relocatable", ".note.GNU-stack"]),
        ("aarch64-linux", ["Format: elf64-littleaarch64", "Relocatable", ".note.GNU-stack"]),
    ],
)
def test_an_object_is_for_its_platform_and_needs_nothing(target, facts, ledger_weights):
    programs = [f"layer={write('layer.mlir', LAYER)}", LEDGER, "--params", ledger_weights]
    emit_object(*programs, "--target", target, "--target", f"{target}+i8mm").succeeds()
    is_apple = target.startswith("arm64")
    report = output_of("llvm-readobj-22", "-h", "-S", "-r", "--macho-version-min", "model.o")
    for fact in facts:
        assert fact in report

    globals_ = output_of("llvm-nm-22", "--extern-only", "--format=just-symbols", "model.o")
    assert globals_.split() == ["_model_module" if is_apple else "model_module"]
    assert not re.search(
        "GOT|TLS|TLV|MOVW", " ".join(re.findall(r"\w*(?:ARM64|AARCH64)_\w+", report))
    )

    # Position-independent, with nothing left for the platform's libraries to supply.
    if is_apple:
        system = {"arm64-ios": "ios", "arm64-macos": "macos"}.get(target, "ios-simulator")
        flags = ["-dylib", "-arch", "arm64", "-platform_version", system, "14.0", "14.0"]
        output_of("ld64.lld-22", *flags, "-fatal_warnings", "model.o", "-o", "linked")
    else:
        output_of("ld.lld-22", "--shared", "--no-undefined", "-ztext", "model.o", "-o", "linked")


def test_equal_input_gives_equal_objects():
    def made():
        emit_object(write("layer.mlir", LAYER), "--target=arm64-ios").succeeds()
        return Path("model.o").read_bytes(), Path("model.h").read_bytes()

    assert made() == made()


@pytest.mark.parametrize(
    ("flags", "output", "status", "phrase"),
    [
        (["--target=arm64-ios", "--target=arm64-macos"], "m.o", 1, "are for two"),
        (["--target=portable"], "m.o", 1, "besides 'portable'"),
        ([], "tenon_linked.o", 1, "the runtime uses the name"),
        ([], "-", 2, "must be like NAME.o"),
        ([], "m.h", 2, "must be like NAME.o"),
    ],
)
def test_an_impossible_object_is_refused_and_leaves_nothing(flags, output, status, phrase):
    program = identity("i32")
    emit_object(program, *flags, output=output).fails(phrase, status=status)
    assert list(Path().iterdir()) == [program]


def test_a_header_that_a_person_wrote_is_kept():
    header = write("model.h", "int mine;\n")
    emit_object(identity("i32")).fails("model.h, which tenon did not write")
    assert header.read_text() == "int mine;\n"


@pytest.mark.parametrize("compiler", ["clang-22", "gcc"])
def test_a_sanitized_kernel_reports_an_input_that_is_too_short(compiler):
    emit_object(elementwise_program(64), "--sanitize=address").succeeds()
    link(LINKED_APP, "model.o", "-fsanitize=address", compiler=compiler)
    assert run_app(64) == "host"
    report = execute("./app", 64, 32).stderr
    assert "heap-buffer-overflow" in report
    assert re.search(r"#0 .*tenon_map_0.* model\.mlir:[24]", report)
