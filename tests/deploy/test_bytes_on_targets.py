"""Packing floats into bytes, and looking bytes up, take other instructions on each target."""

import numpy as np
import pytest
from commands import BUILD, execute, tenon

from machines import CORTEX_A53, native_x86_levels

RUNNERS = {level: [BUILD / "tenon-run"] for level in native_x86_levels()}
RUNNERS[CORTEX_A53.target] = CORTEX_A53.tenon_run
COUNT = 1031  # leaves a partial vector

each_target = pytest.mark.parametrize("target", RUNNERS)


def run(target, folder, program, *inputs):
    source, module, result = folder / "f.mlir", folder / "f.tenon", folder / "result.npy"
    source.write_text(program)
    tenon("compile", source, "--target", target, "-o", module).succeeds()
    arguments = []
    for number, array in enumerate(inputs):
        np.save(folder / f"{number}.npy", array)
        arguments += ["--input", folder / f"{number}.npy"]
    execute(*RUNNERS[target], "run", module, *arguments, "--output", result).succeeds()
    return np.load(result)


@each_target
def test_every_byte_finds_its_entry(target, tmp_path):
    table = np.random.default_rng(0).permutation(256).astype(np.uint8)
    indices = (np.arange(COUNT) * 7).astype(np.uint8)
    types = f"tensor<256xui8>, tensor<{COUNT}xui8>"
    program = f"""func.func @main(%t: tensor<256xui8>, %i: tensor<{COUNT}xui8>)
        -> tensor<{COUNT}xui8> {{
      %y = "stablehlo.gather"(%t, %i) {{slice_sizes = array<i64: 1>,
        dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0],
                                              index_vector_dim = 1>}}
        : ({types}) -> tensor<{COUNT}xui8>
      return %y : tensor<{COUNT}xui8>
    }}"""
    np.testing.assert_array_equal(run(target, tmp_path, program, table, indices), table[indices])


@each_target
@pytest.mark.parametrize("rounds", [False, True])
@pytest.mark.parametrize("name", ["ui8", "i8", "ui16", "i16"])
def test_floats_saturate_and_nan_gives_zero(target, rounds, name, tmp_path):
    x = (np.arange(COUNT, dtype=np.float32) - COUNT // 2) * np.float32(0.75)
    x[:9] = np.nan, np.inf, -np.inf, 3e9, -3e9, 65535.5, 32767.5, -32768.5, -0.5
    floats, integers = f"tensor<{COUNT}xf32>", f"tensor<{COUNT}x{name}>"
    program = f"""func.func @main(%x: {floats}) -> {integers} {{
      %rounded = stablehlo.round_nearest_even %x : {floats}
      %y = stablehlo.convert {"%rounded" if rounds else "%x"} : ({floats}) -> {integers}
      return %y : {integers}
    }}"""
    found = run(target, tmp_path, program, x)
    limits = np.iinfo(found.dtype)
    expected = np.nan_to_num(np.rint(x) if rounds else np.trunc(x)).clip(limits.min, limits.max)
    np.testing.assert_array_equal(found, expected)
