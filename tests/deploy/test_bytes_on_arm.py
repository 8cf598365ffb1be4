"""Each of Arm's ways to multiply bytes gives what this machine's does."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from commands import execute, save_weights

import tenon
from machines import CORTEX_A53, NEWEST_ARM


def products(p, x, *rows):
    pairs = [(a, b) for a in rows for b in (p["signed"], p["unsigned"])]
    return x @ p["w"].T, *(a.astype(jnp.int32) @ b.astype(jnp.int32) for a, b in pairs)


@pytest.mark.parametrize("quantize", ["int8", "int4"])
@pytest.mark.parametrize(
    ("machine", "target"),
    [
        (CORTEX_A53, "aarch64-linux"),
        (NEWEST_ARM, "aarch64-linux+dotprod"),
        (NEWEST_ARM, "aarch64-linux+dotprod+i8mm"),
    ],
    ids=str,
)
def test_integer_kernels_agree_with_the_hosts(machine, target, quantize, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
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
