"""Work on weights alone is done once, and intermediates that are too large are sliced."""

from pathlib import Path

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from commands import tenon as tenon_command
from jax import lax
from safetensors.numpy import save_file

import tenon
from against_xla import assert_close, noise

PARAMS = {
    "w": noise(300, 520),
    "v": noise(300, 520, seed=1),
    "gain": noise(300),
    "half": noise(300, 520, dtype=ml_dtypes.bfloat16),
    "bytes": np.int8(noise(300, 520) * 30),
    "stack": noise(3, 520, 520) / 20,
}
MATRIX = 304 * 520 * 4

# Each gives the bytes of the weights that should be resident.
ON_WEIGHTS = {
    "scaled": (lambda p, x: x @ (p["w"].T * 0.125), MATRIX),
    "narrowed": (lambda p, x: x @ p["w"].astype(jnp.bfloat16).astype(jnp.float32).T, MATRIX / 2),
    "normed": (lambda p, x: x @ (p["w"] * lax.rsqrt(p["gain"] ** 2 + 1)[:, None]).T, MATRIX),
    "merged": (lambda p, x: x @ (0.7 * p["w"] + 0.3 * p["v"]).T, MATRIX),
    "joined": (lambda p, x: x @ jnp.concatenate([p["w"].T, p["v"].T], axis=1), 2 * MATRIX),
    "padded": (lambda p, x: x @ jnp.pad(p["w"][8:] * 2, [(1, 2), (0, 0)]).T, MATRIX),
    "symmetric": (lambda p, x: x @ (lambda t: t + t.mT)(p["stack"] * 2)[1], 3 * 528 * 520 * 4),
    "masked": (lambda p, x: x @ jnp.triu(p["w"]).T, MATRIX),
    "looked_up": (lambda p, x: (p["w"] * 3)[jnp.int32(x[:, 0] > 0)], MATRIX),
    "scanned": (
        lambda p, x: lax.scan(lambda h, w: (h @ w, None), x, p["stack"] * 0.5)[0],
        3 * 528 * 520 * 4,
    ),
    # These would grow, or be held twice, so they are computed as they are read.
    "widened": (lambda p, x: x @ (p["half"].astype(jnp.float32) * 0.3).T, MATRIX / 2),
    "dequantized": (lambda p, x: x @ (p["bytes"] * p["gain"][:, None]).T, MATRIX / 4),
    "shared": (lambda p, x: x @ (p["w"] * 2).T + x @ p["w"].T, MATRIX),
}


def footprint(module, folder):
    module.save(folder / "m.tenon")
    return tenon_command("inspect", folder / "m.tenon", "--json").json()["memory"]


@pytest.mark.parametrize("rows", [1, 20])
@pytest.mark.parametrize("name", ON_WEIGHTS)
def test_work_on_weights_makes_no_second_copy(name, rows, tmp_path):
    function, resident = ON_WEIGHTS[name]
    x = noise(rows, 520)
    module = tenon.compile(jax.jit(function).lower(PARAMS, x), PARAMS, guard=True)
    assert_close(module.main(x), function(PARAMS, x), 2e-5)
    memory = footprint(module, tmp_path)
    assert memory["weights_bytes"] == pytest.approx(resident, rel=0.04)
    assert memory["arena_bytes"] <= 2 * x.nbytes + 64


def test_functions_share_a_derived_weight_which_is_made_anew_from_other_values(tmp_path):
    function = jax.jit(ON_WEIGHTS["scaled"][0])
    programs = {f"f{rows}": function.lower(PARAMS, noise(rows, 520)) for rows in (1, 9)}
    assert footprint(tenon.compile(programs, PARAMS), tmp_path)["weights_bytes"] == MATRIX
    other = {"w": PARAMS["v"]}
    x = noise(9, 520)
    assert_close(tenon.load(tmp_path / "m.tenon", other).f9(x), function(other, x), 2e-5)


def test_packing_from_python_reports_progress_and_can_be_stopped(tmp_path):
    x, packed = noise(2, 520), tmp_path / "whole.tenon"
    function = jax.jit(ON_WEIGHTS["merged"][0])
    module = tenon.emit(function.lower(PARAMS, x), "module", PARAMS)
    with pytest.raises(ZeroDivisionError):
        tenon.pack(module, PARAMS, packed, progress=lambda done, total: 1 / 0)
    assert not packed.exists()
    reports = []
    tenon.pack(module, PARAMS, packed, embed=True, progress=lambda *pair: reports.append(pair))
    assert reports == [(MATRIX, MATRIX)]
    tenon.load(packed).save(packed)
    assert_close(tenon.load(packed).main(x), function(PARAMS, x), 2e-5)


def distances(a, b):
    return (a * a).sum(1)[:, None] - 2 * a @ b.T + (b * b).sum(1)


def loss(a, b):
    return -jnp.mean(jax.nn.log_softmax(a @ b.T / 5)[:, 3])


def in_a_loop(a, b):
    return lax.fori_loop(0, 2, lambda _, h: jnp.tanh(h @ b.T) @ b / 2000, a)


# Each has an intermediate of 1,999 by 2,001 floats, which is 16 MB.
TOO_LARGE = {
    "mlp": lambda a, b: jax.nn.gelu(a @ b.T) @ b,
    "nearest": lambda a, b: jnp.argmin(distances(a, b), axis=1),
    "top_k": lambda a, b: lax.top_k(a @ b.T, 3)[0],
    "columns": lambda a, b: jnp.exp(a @ b.T / 9).max(axis=0),
    "total": lambda a, b: jnp.square(a @ b.T).sum(),
    "loss": loss,
    "both_ways": lambda a, b: (lambda s: (s.max(0), s.min(1)))(a @ b.T),
    "gradient": lambda a, b: jax.grad(lambda b: jnp.tanh(a @ b.T / 5).sum())(b),
    "sorted": lambda a, b: jnp.sort(a @ b.T, axis=1)[:, 1000] + 1,
    "batched": lambda a, b: (jnp.tanh(a[:1998].reshape(6, 333, 24) @ b.T) @ b).sum(0),
    "in_a_loop": in_a_loop,
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_a_program_over_the_limit_is_sliced(name, tmp_path):
    a, b = noise(1999, 24), noise(2001, 24)
    program = jax.jit(TOO_LARGE[name]).lower(a, b)
    whole = tenon.compile(program)
    assert footprint(whole, tmp_path)["peak_bytes"] > 15e6
    sliced = tenon.compile(program, memory_limit=5_000_000, guard=True, threads=2)
    assert_close(sliced.main(a, b), whole.main(a, b), 1e-4)


def test_what_cannot_fit_is_refused_with_a_size_that_would():
    rows = jax.ShapeDtypeStruct(jax.export.symbolic_shape("rows, 1000"), np.float32)
    module = tenon.compile(jax.export.export(jax.jit(jnp.tanh))(rows), memory_limit=1_000_000)
    with pytest.raises(tenon.Error, match=r"(?s)needs 7.*a limit of 8M, or with \S+ = 125$"):
        module.main(noise(1000, 1000))
    assert module.main(noise(125, 1000)).shape == (125, 1000)


@pytest.mark.parametrize("has_room", [True, False])
def test_a_large_table_outlives_its_file_with_or_without_a_temporary_one(
    has_room, tmp_path, monkeypatch
):
    table, rows = noise(9000, 1000), np.array([0, 8999, 4321], np.int32)
    save_file({"table": table}, tmp_path / "w.safetensors")
    monkeypatch.setenv("TMPDIR", str(tmp_path if has_room else tmp_path / "absent"))
    lowered = jax.jit(lambda table, rows: table[rows]).lower(table, rows)
    module = tenon.compile(lowered, tmp_path / "w.safetensors")
    (tmp_path / "w.safetensors").write_bytes(b"")
    np.testing.assert_array_equal(module.main(rows), table[rows])
    assert (str(tmp_path) in Path("/proc/self/maps").read_text()) == has_room
