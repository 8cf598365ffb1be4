"""Each limit in docs/limits.md: what is within it works, and what is beyond it is refused."""

import json
import os
import resource
import struct

import extremes
import pytest
from commands import identity, tenon, write

STACK_BYTES = 2 << 20

WITHIN = [
    (extremes.nested_whiles, 195),
    (extremes.nested_cases, 195),
    (extremes.nested_tuples, 190),
    (extremes.nested_calls, 399),
    (extremes.nested_calls_callee_first, 399),
    (extremes.doubling_tuples, 12),
    (extremes.doubling_calls, 60),
    (extremes.doubling_calls_of_a_constant, 60),
    (extremes.squarings, 20_000),
    (extremes.reversals, 20_000),
    (extremes.shuffles, 100),
    (extremes.stencils, 2000),
    (extremes.rotations, 2000),
    (extremes.lookups, 2000),
    (extremes.halving_sizes, 30),
    (extremes.long_reducer, 20_000),
    (extremes.wide_concatenation, 5000),
    (extremes.many_results, 5000),
    (extremes.many_branches, 5000),
    (extremes.of_rank, 64),
    (extremes.transposed_pairs, 56),
    (extremes.transposed_symbols, 16),
    (extremes.padded_symbols, 8),
    (extremes.dilations, 8),
    (extremes.bit_reversals, 26),
    (extremes.splat, 2**56),
    (extremes.iota, 2**40),
    (extremes.padding, 2**40),
    (extremes.listed_constant, 100_000),
    (extremes.long_fraction, 10**6),
    (extremes.long_exponent, 10**6),
    (extremes.fft, 2**31 - 1),
    (extremes.matmul, 2**27),
    (extremes.cholesky, 2**27),
]

BEYOND = [
    (extremes.nested_whiles, 1000, "nests deeper than the limit of 200"),
    (extremes.nested_cases, 1000, "nests deeper than the limit of 200"),
    (extremes.nested_tuples, 1000, "nests deeper than the limit of 200"),
    (extremes.nested_reductions, 190, "more than arithmetic and branches"),
    (extremes.nested_brackets, 10**6, "expected a number"),
    (extremes.nested_calls, 5000, "nest more than 400 deep"),
    (extremes.nested_calls_callee_first, 5000, "nest more than 400 deep"),
    (extremes.doubling_tuples, 60, "expand to more than 256 times"),
    (extremes.splat_attribute, 2**40, "expand to more than 256 times"),
    (extremes.doubling_calls_in_a_comparator, 60, "calls of this program expand"),
    (extremes.of_rank, 65, "rank 65, above the limit of 64"),
    (extremes.splat, 2**56 + 1, "more elements than the limit"),
    (extremes.long_integer, 10**6, "does not fit in 64 bits"),
    (extremes.doubling_sizes, 100, "does not fit in 64 bits"),
    (extremes.window, 2**40, "does not fit in 64 bits"),
    (extremes.padded_symbols, 40, "more terms than the limit of 4096"),
    (extremes.dilations, 40, "more parts than the limit of 1000"),
    (extremes.dilated_windows, 40, "more parts than the limit of 1000"),
    (extremes.size_products, 2000, "dynamic_iota takes a size"),
    (extremes.size_quotients, 2000, "dynamic_iota takes a size"),
    (extremes.fft, 2**31, "expected one in [0, 2^31)"),
    (extremes.global_of, 2**32 + 1, "the limit is 17179869184"),
]


def shrink_stack():
    resource.setrlimit(resource.RLIMIT_STACK, (STACK_BYTES, STACK_BYTES))


@pytest.mark.unsanitized
@pytest.mark.parametrize(("program", "size"), WITHIN)
def test_a_program_within_the_limits_compiles_on_a_small_stack(program, size):
    source = write("p.mlir", program(size))
    targets = ["--target=host", "--target=portable"]
    tenon("compile", source, *targets, "-o", "m.tenon", preexec_fn=shrink_stack).succeeds()


@pytest.mark.parametrize(("program", "size", "phrase"), BEYOND)
def test_a_program_beyond_a_limit_is_refused(program, size, phrase):
    outcome = tenon("compile", write("p.mlir", program(size)), "-o", "m.tenon")
    outcome.fails(phrase)
    assert len(outcome.stderr) < 1000


def test_sizes_stay_simple_through_a_stack_of_strided_layers():
    source = write("p.mlir", extremes.halving_sizes(6))
    main = tenon("inspect", source, "--json").json()["functions"]["main"]
    assert main["results"][0]["type"].count("max") == 1
    for length in [0, 2, 126, 127, 190, 191, 1000]:
        left = length
        for _ in range(6):
            left = max((left - 3) // 2 + 1, 0)
        printed = tenon("run", source, f"--input={length}xf32").succeeds()
        assert printed.startswith(f"{left}xf32")


def test_a_file_beyond_the_limit_is_refused_unread():
    os.truncate(write("p.mlir", "module {"), (16 << 30) + 1)
    tenon("compile", "p.mlir", "-o", "m.tenon").fails("p.mlir", "limit of 16")


def npy(header):
    return write("x.npy", b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header.encode())


def test_an_input_beyond_a_limit_is_refused():
    def run(value):
        return tenon("run", identity("f32"), f"--input={value}")

    fields = "{{'descr': '<f4', 'fortran_order': False, 'shape': {}}}"
    run(npy(fields.format((1,) * 65))).fails("x.npy", "limit of 64")
    run(npy(fields.format((2**40, 2**40)))).fails("x.npy")
    run(npy(fields.format(()) + " " * 2**20)).fails("x.npy", "limit of 1048576")
    run("1x" * 65 + "f32").fails("the limit is 64")
    run(f"{2**50}xf32=1").fails("out of memory")
    run("f32=" + "[" * 100_000).fails()


def test_weights_beyond_a_limit_are_refused():
    def compile_with(header, length=None):
        text = json.dumps(header).encode()
        length = length or len(text)
        os.truncate(write("w.safetensors", struct.pack("<Q", length) + text), 8 + length + 4)
        return tenon("compile", identity('f32 loc("w")'), "--params=w.safetensors", "-o", "m")

    tensor = {"dtype": "F32", "shape": [1] * 65, "data_offsets": [0, 4]}
    compile_with({"w": tensor}).fails("rank 65, above the limit of 64")
    compile_with({}, length=10**8 + 1).fails("above the limit of 100000000")
