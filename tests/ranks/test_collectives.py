import jax
import jax.numpy as jnp
import numpy as np
import pytest
from commands import tenon, write
from jax import P, lax
from jax.sharding import AbstractMesh

from jobs import export, mpirun, replicated, result_of

X = 10 * np.arange(4)[:, None] + np.arange(4)
SAME = ": (tensor<4xi32>) -> tensor<4xi32>"
PAIRS = "replica_groups = dense<[[3, 0], [1, 2]]> : tensor<2x2xi64>"
ADD = """({^bb(%a: tensor<i32>, %b: tensor<i32>):
  %c = stablehlo.add %a, %b : tensor<i32>
  stablehlo.return %c : tensor<i32>})"""


@pytest.mark.parametrize(
    ("op", "result", "expected"),
    [
        (f'"stablehlo.all_reduce"(%x) {ADD} {{{PAIRS}}} {SAME}', "4xi32", X + X[::-1]),
        (
            f'"stablehlo.reduce_scatter"(%x) {ADD} {{{PAIRS}, scatter_dimension = 0 : i64}}'
            ": (tensor<4xi32>) -> tensor<2xi32>",
            "2xi32",
            [[34, 36], [30, 32], [34, 36], [30, 32]],
        ),
        (
            f'"stablehlo.all_to_all"(%x) {{{PAIRS}, split_dimension = 0 : i64,'
            f" concat_dimension = 0 : i64, split_count = 2 : i64}} {SAME}",
            "4xi32",
            [[32, 33, 2, 3], [10, 11, 20, 21], [12, 13, 22, 23], [30, 31, 0, 1]],
        ),
        (
            '"stablehlo.collective_broadcast"(%x) {replica_groups = dense<[[2, 0, 3]]>'
            f" : tensor<1x3xi64>}} {SAME}",
            "4xi32",
            [X[2], [0] * 4, X[2], X[2]],
        ),
        (
            '"stablehlo.collective_permute"(%x) {source_target_pairs = dense<[[1, 2], [2, 3]]>'
            f" : tensor<2x2xi64>}} {SAME}",
            "4xi32",
            [[0] * 4, [0] * 4, X[1], X[2]],
        ),
    ],
    ids=["all_reduce", "reduce_scatter", "all_to_all", "broadcast", "permute"],
)
def test_groups_of_replicas(op, result, expected):
    np.testing.assert_array_equal(result_of(4, replicated(4, f"%y = {op}", result)), expected)


@pytest.mark.parametrize(
    ("op", "axis", "result"),
    [
        ('"stablehlo.all_gather"(%x)', "all_gather_dim", "tensor<16xi32>"),
        (f'"stablehlo.reduce_scatter"(%x) {ADD}', "scatter_dimension", "tensor<1xi32>"),
    ],
)
def test_groups_that_span_partitions_verify(op, axis, result):
    channel = "channel_handle = #stablehlo.channel_handle<handle = 1, type = 0>"
    text = f"""module attributes {{mhlo.num_replicas = 4 : i32, mhlo.num_partitions = 2 : i32}} {{
      func.func @main(%x: tensor<4xi32>) -> {result} {{
        %y = {op} {{{PAIRS}, {channel}, {axis} = 0 : i64}} : (tensor<4xi32>) -> {result}
        return %y : {result}
      }}
    }}"""
    tenon("verify", write("p.mlir", text)).succeeds()
    tenon("compile", "p.mlir", "-o", "p.tenon").succeeds()


def everything(x):
    """Whole numbers, so that the order of a sum does not matter."""
    count = lax.axis_size("a")
    parts = [
        lax.psum(x, "a"),
        lax.psum(x, ("a", "b")),
        lax.pmax(x, "b"),
        lax.psum(jnp.tile(x, (3, 111)), ("a", "b")),  # large enough to be shared out
        lax.all_gather(x, "b", axis=1, tiled=True),
        lax.psum_scatter(x, "a", scatter_dimension=1, tiled=True),
        lax.all_to_all(x, "a", 0, 1, tiled=True),
        lax.ppermute(x, "a", [(k, (k + 1) % count) for k in range(count)]),
        lax.psum(x + 1j * x, "a").imag,
        lax.fori_loop(0, 3, lambda _, y: lax.pmin(y + lax.axis_index("b"), "a"), x),
        x * lax.axis_index("a") + lax.axis_index("b"),
    ]
    return jnp.concatenate([part.ravel() for part in parts])[None, None]


@pytest.mark.parametrize(
    ("shape", "form", "backend"),
    [((2, 1), "text", "portable"), ((2, 2), "text", "native"), ((4, 1), "bytes", "native")],
)
def test_shard_map_on_a_mesh(shape, form, backend):
    a, b = shape
    x = np.random.default_rng(0).integers(-99, 99, (4 * a, 8 * b)).astype(np.float32)
    shards = x.reshape(a, 4, b, 8).swapaxes(1, 2)
    expected = jax.vmap(jax.vmap(everything, axis_name="b"), axis_name="a")(shards)[:, :, 0, 0]

    mesh, spec = AbstractMesh(shape, ("a", "b")), P("a", "b")
    sharded = jax.shard_map(everything, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)
    exported = export(sharded, mesh, (spec,), (x,))
    program = write("p", exported.mlir_module() if form == "text" else bytes(exported.serialize()))
    np.save("x.npy", x)
    actual = result_of(a * b, program, "--input=x.npy", "--backend", backend, "--guard")
    np.testing.assert_array_equal(actual, expected)


def test_ranks_agree_on_how_long_to_bench_and_one_reports():
    program = replicated(2, "%y = stablehlo.negate %x : tensor<4xi32>")
    assert mpirun(2, "bench", program, "--seconds=0.05", "--json").json()["calls"] >= 3
