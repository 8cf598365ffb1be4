"""Each of Arm's ways to multiply bytes gives what this machine's does, and what NumPy does."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from commands import execute, save_weights

import tenon
from machines import CORTEX_A53, NEWEST_ARM
from narrow_products import byte_convolution, coded_product, convolve, extreme_bytes
from onnx_graphs import Graph, noise

each_way = pytest.mark.parametrize(
    ("machine", "target"),
    [
        (CORTEX_A53, "aarch64-linux"),
        (NEWEST_ARM, "aarch64-linux+dotprod"),
        (NEWEST_ARM, "aarch64-linux+dotprod+i8mm"),
    ],
    ids=str,
)
SIGNS = [(np.uint8, np.int8), (np.int8, np.int8), (np.uint8, np.uint8), (np.int8, np.uint8)]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def products(p, x, *rows):
    pairs = [(a, b) for a in rows for b in (p["signed"], p["unsigned"])]
    return x @ p["w"].T, *(a.astype(jnp.int32) @ b.astype(jnp.int32) for a, b in pairs)


@pytest.mark.parametrize("quantize", ["int8", "int4"])
@each_way
def test_integer_kernels_agree_with_the_hosts(machine, target, quantize, tmp_path):
    random = np.random.default_rng(0)
    right, left = (random.integers(0, 256, shape, np.uint8) for shape in [(75, 37), (7, 75)])
    params = {"w": random.standard_normal((37, 75), np.float32)}
    params |= {"signed": right.view(np.int8), "unsigned": right}
    inputs = [random.standard_normal((7, 75), np.float32), left.view(np.int8), left]
    module = tenon.compile(
        jax.jit(products).lower(params, *inputs),
        params,
        targets=["host", target],
        quantize=quantize,
    )
    module.save("m.tenon")

    execute(
        *machine.tenon_run, "pack", "m.tenon", "--params", save_weights(params), "-o", "arm"
    ).succeeds()
    tenon.pack("m.tenon", params, "here")
    assert (tmp_path / "arm").read_bytes() == (tmp_path / "here").read_bytes()

    flags = []
    for flag, arrays in [("input", inputs), ("expect", module.main(*inputs))]:
        for i, array in enumerate(arrays):
            np.save(f"{flag}{i}.npy", array)
            flags.append(f"--{flag}={flag}{i}.npy")
    execute(*machine.tenon_run, "run", "m.tenon", "--params=arm", *flags).succeeds()


@each_way
@pytest.mark.parametrize(("left", "right"), SIGNS)
def test_a_product_by_interleaved_bytes_is_exact(machine, target, left, right):
    w, g = extreme_bytes(right, 603, 37), Graph()
    model = g.model(g.op("MatMulInteger", g.input("x", np.ones((1, 603), left), ["n", 603]), w))
    assert "by 4" in tenon.emit(model, "graph")
    tenon.compile(model, targets=target).save("m.tenon")
    for rows in (1, 3, 4, 31):
        x = extreme_bytes(left, rows, 603)
        np.testing.assert_array_equal(machine.call("m.tenon", [x])[0], np.int32(x) @ np.int32(w))


@each_way
@pytest.mark.parametrize(
    ("signs", "layer"),
    # channels in, out, kernel, stride, padding
    list(
        zip(
            SIGNS,
            [(3, 40, 7, 2, 3), (24, 50, 1, 1, 0), (150, 21, 3, 2, 1), (64, 32, 3, 1, 1)],
            strict=True,
        )
    ),
)
def test_a_convolution_of_bytes_is_exact(machine, target, signs, layer):
    inputs, outputs, side, stride, pad = layer
    x = extreme_bytes(signs[0], 2, inputs, 13, 12)
    kernel = extreme_bytes(signs[1], outputs, inputs, side, side)
    tenon.compile(byte_convolution(x, kernel, stride, pad), targets=target).save("m.tenon")
    np.testing.assert_array_equal(machine.call("m.tenon", [x])[0], convolve(x, kernel, stride, pad))


@each_way
@pytest.mark.parametrize(("level", "step"), [(0, 0), (2, 1 / 127 / 254), (4, 1 / 127)])
@pytest.mark.parametrize(
    ("bits", "block", "zeros"),
    [(4, 32, None), (4, 64, "real"), (8, 64, "packed"), (2, 32, "packed")],
)
def test_a_coded_weight_sees_its_rows_within_half_a_step(
    machine, target, level, step, bits, block, zeros
):
    model, matrix = coded_product(192, 37, bits, block, level, zeros)
    tenon.compile(model, targets=target).save("m.tenon")
    for rows in (1, 3, 15):
        x = noise(rows, 192)
        largest = np.abs(x).reshape(rows, -1, 32).max(-1).repeat(32, -1)
        bound = (largest * step / 2 + np.abs(x) * 2e-6) @ np.abs(matrix)
        assert np.all(np.abs(machine.call("m.tenon", [x])[0] - x @ matrix) <= bound)
