"""Sorts and top-k give the bits that XLA gives, on every path that a plan can take."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import tenon

LEVELS = ["x86-64", "x86-64-v3", "x86-64-v4", "aarch64-linux", "portable"]


@pytest.fixture(autouse=True)
def wide_types():
    with jax.enable_x64(True):
        yield


def with_ties(shape, dtype, seed=0):
    """Many elements are equal, or are at the ends of the type. Zeros and NaNs have both signs."""
    rng = np.random.default_rng(seed)
    if jnp.issubdtype(dtype, jnp.floating):
        special = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1.0]
        plain = rng.standard_normal(shape).astype(dtype)
    elif dtype == "bool":
        return rng.random(shape) < 0.5
    else:
        special = [jnp.iinfo(dtype).min, jnp.iinfo(dtype).max, 0, 1]
        plain = rng.integers(0, 2**64, shape, np.uint64).astype(dtype)
    return np.where(rng.random(shape) < 0.3, rng.choice(np.array(special, dtype), shape), plain)


def assert_same_bits(ours, theirs):
    for a, b in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        np.testing.assert_array_equal(
            a.view(f"u{a.itemsize}"), np.asarray(b).view(f"u{a.itemsize}")
        )


def check(function, *arguments, backend="native"):
    """Returns the plans. No sort may fall back on its comparator, or check an index."""
    jitted = jax.jit(function, keep_unused=True)
    program = jitted.lower(*arguments)
    module = tenon.compile(program, guard=True, backend=backend, threads=3)
    assert_same_bits(module.main(*arguments), jitted(*arguments))
    assert tenon.emit(program, "remarks", targets=LEVELS) == ""
    plans = tenon.emit(program, "plan", targets=["x86-64-v3"])
    assert "by the comparator" not in plans
    return plans


@pytest.mark.parametrize("backend", ["native", "portable"])
@pytest.mark.parametrize(
    ("shape", "axis", "planned"),
    [
        ((5,), 0, "rows of up to 5"),
        ((21, 9), 1, "transposed into lanes"),
        ((3, 7, 100), 2, "transposed into lanes"),
        ((2, 70, 19), 1, "lanes along d2"),
        ((1000,), 0, "chunks: one point"),
        ((5000, 3), 0, "chunks: d1: 3"),
        ((41_111,), 0, "a launch for each round"),
    ],
)
def test_zeros_and_nans_keep_their_order(shape, axis, planned, backend):
    plans = check(lambda x: jnp.sort(x, axis), with_ties(shape, "float32"), backend=backend)
    assert planned in plans
    assert "1 x i32" in plans


@pytest.mark.parametrize(
    "dtype", ["float64", "bfloat16", "float8_e4m3fn", "int64", "uint32", "int8", "bool"]
)
def test_any_type_is_a_key(dtype):
    check(lambda x: (jnp.sort(x), jnp.argsort(x, descending=True)), with_ties((20_000,), dtype))


@pytest.mark.parametrize(
    ("dtypes", "keys", "records"),
    [
        (["int16", "float64"], 1, "1 x i32"),
        (["float32", "int32"], 1, "1 x i64"),
        (["int32", "uint32"], 2, "1 x i64"),
        (["bool", "float64", "int8", "float32"], 3, "3 x i64"),
        (["complex64"], 1, "2 x i64"),
    ],
)
def test_keys_and_positions_share_words(dtypes, keys, records):
    def operand(seed, dtype):
        if dtype == "complex64":
            return with_ties((2, 1400), "float32").view(dtype)
        return with_ties((2, 700), dtype, seed)

    operands = [operand(*each) for each in enumerate(dtypes)]
    assert records in check(lambda *xs: lax.sort(xs, num_keys=keys), *operands)


@pytest.mark.parametrize(
    ("shape", "count"), [((40, 8), 2), ((3, 5001), 7), ((30_000,), 300), ((2, 900), 800), ((9,), 0)]
)
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_top_k_takes_the_earliest_of_equals(shape, count, dtype):
    check(lambda x: lax.top_k(x, count), with_ties(shape, dtype))


def test_top_k_takes_nothing_from_beyond_a_row_of_the_lowest_value():
    check(lambda x: lax.top_k(x, 3), np.full(1001, np.iinfo(np.int32).min, np.int32))


@pytest.mark.parametrize("function", [jnp.sort, jnp.argsort, lambda x: lax.top_k(x, 3)])
def test_one_module_sorts_rows_of_any_length(function):
    like = jax.ShapeDtypeStruct(jax.export.symbolic_shape("m, n + 2"), np.float32)
    program = jax.export.export(jax.jit(function))(like)
    assert tenon.emit(program, "remarks", targets=LEVELS) == ""
    module = tenon.compile(program, guard=True, threads=3)
    for shape in [(1, 3), (19, 512), (2, 513), (2, 16_385), (1, 70_000)]:
        x = with_ties(shape, "float32")
        assert_same_bits(module.main(x), function(x))


def sort_by(comparator, size):
    return f"""
      func.func @main(%x: tensor<{size}xi32>) -> tensor<{size}xi32> {{
        %sorted = "stablehlo.sort"(%x) ({{
        ^bb0(%a: tensor<i32>, %b: tensor<i32>):
          %mask = stablehlo.constant dense<1023> : tensor<i32>
          %x_a = stablehlo.and %a, %mask : tensor<i32>
          %x_b = stablehlo.and %b, %mask : tensor<i32>
          {comparator} : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %goes_first : tensor<i1>
        }}) : (tensor<{size}xi32>) -> tensor<{size}xi32>
        return %sorted : tensor<{size}xi32>
      }}"""


BY_A_KEY = "%goes_first = stablehlo.compare GT, %x_a, %x_b"
BY_A_DIFFERENCE = """%gap = stablehlo.subtract %x_b, %x_a : tensor<i32>
    %zero = stablehlo.constant dense<0> : tensor<i32>
    %goes_first = stablehlo.compare LT, %gap, %zero"""


@pytest.mark.parametrize("size", [50, 30_001])
@pytest.mark.parametrize("comparator", [BY_A_KEY, BY_A_DIFFERENCE], ids=["key", "difference"])
def test_any_comparator_sorts_stably(comparator, size):
    x, program = with_ties((size,), "int32"), sort_by(comparator, size)
    module = tenon.compile(program, guard=True, threads=3)
    np.testing.assert_array_equal(module.main(x), x[np.argsort(-(x & 1023), kind="stable")])
    assert ("by the comparator" in tenon.emit(program, "plan")) == (comparator != BY_A_KEY)


def test_a_comparator_that_is_no_order_gives_a_permutation_and_a_remark():
    x = with_ties((30_001,), "int32")
    program = sort_by("%goes_first = stablehlo.compare NE, %x_a, %x_b", x.size)
    np.testing.assert_array_equal(np.sort(tenon.compile(program, guard=True).main(x)), np.sort(x))
    assert "calls its comparator for one pair at a time" in tenon.emit(program, "remarks")


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_step_of_a_binary_search_is_one_kernel(side):
    table, x = np.sort(with_ties((1000,), "float32")), with_ties((3000,), "float32", seed=1)
    plans = check(lambda table, x: jnp.searchsorted(table, x, side), table, x)
    # Two fill the bounds, and one converts the answer.
    assert plans.count("d0: 3000") == 4
