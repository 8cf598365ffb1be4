"""Quantized weights, and exact products of bytes."""

import json
import platform
import re

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from commands import tenon as tenon_command
from jax import lax

import tenon
from against_xla import assert_close, noise
from narrow_products import extreme_bytes
from quantized import exact_rows, rounded_rows, stored_matrix

IS_X86 = platform.machine() == "x86_64"
each_isa = pytest.mark.parametrize("isa", ["host", "portable", *["sse4.2", "sse2"] * IS_X86])
each_width = pytest.mark.parametrize("quantize", ["int8", "int4"])


def rows_of(depth, dtype=np.float32):
    return jax.ShapeDtypeStruct((*jax.export.symbolic_shape("rows"), depth), dtype)


def report(module, folder):
    module.save(folder / "m.tenon")
    return json.loads(tenon_command("inspect", folder / "m.tenon", "--json").succeeds())


@each_isa
@each_width
@pytest.mark.parametrize(("depth", "columns"), [(32, 16), (75, 37), (544, 130)])
def test_a_product_is_that_of_the_rounded_operands(depth, columns, quantize, isa, tmp_path):
    params = {"w": noise(columns, depth), "b": noise(columns)}
    layer = jax.jit(lambda p, x: x @ p["w"].T + p["b"])
    program = jax.export.export(layer)(params, rows_of(depth))
    matrix = stored_matrix(program, params, "w", quantize, tmp_path)[0, :, :columns]
    module = tenon.compile(program, params, quantize=quantize, guard=True, max_isa=isa)
    for rows in (1, 2, 3, 7, 8, 141):
        x = exact_rows(rows, depth)
        assert_close(module.main(x), np.float32(rounded_rows(x) @ matrix + params["b"]))
    assert report(module, tmp_path)["accesses"]["checked"] == 0


@pytest.mark.parametrize(("quantize", "bound"), [("int8", 0.006), ("int4", 0.085)])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_stored_weights_are_near_the_originals(quantize, bound, dtype, tmp_path):
    params = {"w": noise(256, 100, dtype=dtype)}
    program = jax.jit(lambda p, x: x @ p["w"].astype(jnp.float32)).lower(params, noise(3, 256))
    error = stored_matrix(program, params, "w", quantize, tmp_path)[0, :, :100] - params["w"]
    assert np.sqrt(np.mean(error**2)) < bound


@each_width
def test_zeros_stay_zero_and_what_is_not_finite_shows(quantize):
    w, x = noise(64, 32), noise(4, 64)
    w[:, 0], w[5, 1], w[40, 2], w[:, 3] = 0, np.nan, np.inf, w[:, 3] * 1e-30
    x[0], x[1, 9] = 0, np.nan
    program = jax.jit(lambda p, x: x @ p["w"]).lower({"w": w}, x)
    y = tenon.compile(program, {"w": w}, quantize=quantize).main(x)
    assert not y[0, 3:].any()
    assert not y[2:, 0].any()
    assert np.isnan(y[1]).all()
    assert np.isnan(y[:, 1:3]).all()
    np.testing.assert_allclose(y[2:, 3], x[2:] @ w[:, 3], atol=3e-30)


def look_up(p, rows):
    return p["table"][rows]


def mask(dtype, low):
    return np.where(np.tri(160, 128), noise(160, 128), low).astype(dtype)


@each_width
@pytest.mark.parametrize("dtype", [np.float32, np.float16, jnp.bfloat16])
@pytest.mark.parametrize("kept", ["weight", "constant", "derived"])
def test_a_table_that_holds_infinities_stays_as_it_is(quantize, dtype, kept):
    rows = np.int32([0, 5, 159])
    for low in (-np.inf, jnp.finfo(dtype).min):
        table = mask(dtype, low)
        params = {"table": mask(dtype, 0) if kept == "derived" else table}
        function = {
            "weight": look_up,
            "constant": lambda _, rows, table=table: jnp.asarray(table)[rows],
            "derived": lambda p, rows, low=low: jnp.where(p["table"] == 0, low, p["table"])[rows],
        }[kept]
        program = jax.jit(function).lower(params, rows)
        module = tenon.compile(program, None if kept == "constant" else params, quantize=quantize)
        assert module.main(rows).tobytes() == table[rows].tobytes()


def test_a_module_that_quantizes_a_table_is_not_used_for_a_mask(tmp_path, monkeypatch):
    monkeypatch.setenv("TENON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TENON_CACHE_MEGABYTES", "8")
    rows = np.int32([3])
    finite, infinite = ({"table": mask(np.float32, low)} for low in (0, -np.inf))
    program = jax.jit(look_up).lower(finite, rows)
    for params in (finite, infinite, finite, infinite):
        found = tenon.compile(program, params, quantize="int8").main(rows)
        assert np.array_equal(found, look_up(params, rows)) == (params is infinite)

    tenon.compile(program, finite, quantize="int8").save(tmp_path / "m.tenon")
    with pytest.raises(tenon.Error, match="the table 'table' holds an infinity"):
        tenon.load(tmp_path / "m.tenon", infinite)

    packed = tmp_path / "packed.safetensors"
    tenon.pack(tenon.emit(program, "module", infinite, quantize="int8"), infinite, packed)
    found = tenon.compile(program, packed, quantize="int8").main(rows)
    np.testing.assert_array_equal(found, look_up(infinite, rows))


def scan_layers(p, x):
    return lax.scan(lambda h, w: (jnp.tanh(h @ w / 8), None), x, p["stack"])[0]


USES = {
    "tied": lambda p, x: p["w"][jnp.arange(5) * 7 % 11 + jnp.int32(x[0, 0] > 9)] @ p["w"].T,
    "both_ways": lambda p, x: (x @ p["w"].T) @ p["w"],
    "on_the_left": lambda p, x: p["w"] @ x.T,
    "sliced": lambda p, x: x @ p["w"][16:48].T + x[:, 3:40] @ p["w"][5:37, 3:40].T,
    "summed_too": lambda p, x: x @ p["w"].T + (p["w"] * x[0]).sum(axis=1),
    "returned_too": lambda p, x: (x @ p["w"].T, p["w"]),
    "scaled": lambda p, x: x @ (p["w"] * 0.25).T,
    "narrow": lambda p, x: x.astype(jnp.bfloat16) @ p["w"].astype(jnp.bfloat16).T,
    "batched": lambda p, x: jnp.einsum("rd,bdc->brc", x, p["stack"]),
    "paired": lambda p, x: jnp.einsum("brd,bdc->brc", jnp.stack([x, -x, x * x]), p["stack"]),
    "heads": lambda p, x: jnp.einsum("rhd,hdc->rc", jnp.stack([x, -x, x * x], 1), p["stack"]),
    "scanned": scan_layers,
    "attended": lambda p, x: jax.nn.softmax(x @ p["w"].T / 8) @ p["w"],
    "constant": lambda p, x: x @ noise(64, 50) + p["w"][0, 0],
}


@pytest.mark.parametrize("backend", ["native", "portable"])
@pytest.mark.parametrize("use", USES)
def test_any_use_of_a_quantized_weight_is_near_the_plain_one(use, backend):
    params, x = {"w": noise(90, 64), "stack": noise(3, 64, 64)}, noise(9, 64)
    function = jax.jit(USES[use])
    module = tenon.compile(
        function.lower(params, x), params, quantize="int8", guard=True, backend=backend
    )
    assert_close(module.main(x), function(params, x), tolerance=0.06)


@pytest.mark.parametrize(
    "use", ["tied", "on_the_left", "scaled", "narrow", "paired", "scanned", "constant"]
)
def test_common_uses_get_the_integer_kernel(use):
    params = {"w": noise(90, 64), "stack": noise(3, 64, 64)}
    program = jax.jit(USES[use]).lower(params, noise(9, 64))
    assert "word_dot" in tenon.emit(program, "loops", params, "x86-64-v3", quantize="int8")


def test_a_table_keeps_eight_bits_and_a_matrix_gets_four(tmp_path):
    params = {"table": noise(640, 64), "w": noise(64, 320)}
    program = jax.jit(lambda p, i: p["table"][i] @ p["w"]).lower(params, np.int32([3, 1]))
    memory = report(tenon.compile(program, params, quantize="int4"), tmp_path)["memory"]
    assert memory["weights_bytes"] == (640 * 64 * 8.5 + 64 * 320 * 4.5) / 8


def byte_product(p, x):
    return x.astype(jnp.int32) @ p["w"].astype(jnp.int32)


@each_isa
@pytest.mark.parametrize("left", [np.int8, np.uint8])
@pytest.mark.parametrize("right", [np.int8, np.uint8])
def test_products_of_bytes_are_exact(left, right, isa):
    for depth, columns, as_weight in [(1101, 50, True), (37, 19, False)]:
        params = {"w": extreme_bytes(right, depth, columns)}
        program = jax.export.export(jax.jit(byte_product))(params, rows_of(depth, left))
        module = tenon.compile(program, params if as_weight else None, guard=True, max_isa=isa)
        for rows in (1, 3, 22):
            x = extreme_bytes(left, rows, depth)
            y = module.main(x) if as_weight else module.main(params["w"], x)
            np.testing.assert_array_equal(y, np.int32(x) @ np.int32(params["w"]))


@pytest.mark.parametrize(
    ("target", "quantized", "exact"),
    [
        ("x86-64-v2", "pmaddubsw", "pmaddwd"),
        ("x86-64-v3", "vpmaddubsw", "vpmaddwd"),
        ("x86-64-v3+avxvnni", r"\{vex\}\s+vpdpbusd.*ymm", "vpdpbusd"),
        ("x86-64-v4", "vpmadd.*zmm", "vpmaddwd.*zmm"),
        ("x86-64-v4+avx512vnni", "vpdpbusd.*zmm", "vpdpbusd.*zmm"),
        ("aarch64-linux", "sadalp|saddlp", "sadalp|saddlp"),
        ("aarch64-linux+dotprod", "sdot", "sdot"),
        ("aarch64-linux+dotprod+i8mm", "smmla", "smmla"),
    ],
)
def test_each_target_uses_its_integer_instructions(target, quantized, exact):
    params = {"w": noise(64, 64)}
    program = jax.jit(lambda p, x: x @ p["w"]).lower(params, noise(8, 64))
    for quantize in ("int8", "int4"):
        assert re.search(quantized, tenon.emit(program, "asm", params, target, quantize=quantize))
    w, x = np.ones((64, 64), np.int8), np.ones((8, 64), np.int8)
    product = jax.jit(lambda x, w: lax.dot(x, w, preferred_element_type=jnp.int32))
    assert re.search(exact, tenon.emit(product.lower(x, w), "asm", targets=target))
