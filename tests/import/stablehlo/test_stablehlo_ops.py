"""The ops with many attributes, at random settings of them, against XLA."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import tenon
from against_xla import assert_close, check, check_symbolic, noise
from one_op import apply_one

SEEDS = [pytest.param(seed, marks=[pytest.mark.full] * (seed >= 8)) for seed in range(60)]


def draw(random, low, high, *shape):
    return random.integers(low, high + 1, shape).tolist()


@pytest.mark.sampled(2)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_convolution_and_its_gradients(seed, backend):
    random = np.random.default_rng(seed)
    rank, groups = draw(random, 1, 3, 2)
    features, batches = (groups, 1) if seed % 3 else (1, groups)
    layouts = [tuple(random.permutation(rank + 2).tolist()) for _ in range(3)]
    batch, inputs, outputs = draw(random, 1, 3, 3)
    x = noise(batch * batches, inputs * features, *draw(random, 5, 7, rank))
    kernel = noise(outputs * groups, inputs, *draw(random, 1, 2, rank))
    strides, spread, dilation = draw(random, 1, 2, 3, rank)
    padding = draw(random, -1, 2, rank, 2)

    def convolve(x, kernel):
        numbers = lax.ConvDimensionNumbers(*layouts)
        return lax.conv_general_dilated(
            x, kernel, strides, padding, spread, dilation, numbers, features, batches
        )

    def both_ways(x, kernel):
        y, backward = jax.vjp(convolve, x, kernel)
        return y, backward(y)

    operands = x.transpose(np.argsort(layouts[0])), kernel.transpose(np.argsort(layouts[1]))
    check(both_ways, *operands, backend=backend)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("seed", SEEDS)
def test_pooling_and_its_gradient(seed, backend):
    random = np.random.default_rng(seed)
    rank = 1 + seed % 3
    x = np.round(noise(*draw(random, 4, 9, rank)) * 2)  # with ties
    sizes, strides, spread, dilation = draw(random, 1, 3, 4, rank)
    padding = [tuple(pair) for pair in draw(random, 0, 2, rank, 2)]

    def pools(x):
        largest, backward = jax.vjp(
            lambda x: lax.reduce_window(x, -jnp.inf, lax.max, sizes, strides, padding), x
        )
        sums = lax.reduce_window(x, 0.0, lax.add, sizes, strides, padding, spread, dilation)
        return largest, sums, backward(jnp.where(jnp.isfinite(largest), largest, 0))

    check(pools, x, backend=backend)


ALGORITHMS = list(lax.RandomAlgorithm)
STATE = np.array([1, 2, 2**32 - 3, 2**32 - 1], np.uint32)  # the counter is about to carry


@pytest.mark.sampled(4)
@pytest.mark.parametrize("algorithm", ALGORITHMS, ids=lambda algorithm: algorithm.name)
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32, np.uint64])
def test_random_bits_are_those_of_xla(algorithm, dtype, backend):
    def generate(state):
        shapes = [(), (7,), (3, 4, 6), (3, 5, 5), (0, 3)]
        return [lax.rng_bit_generator(state, shape, dtype, algorithm) for shape in shapes]

    with jax.enable_x64():
        check(generate, STATE, backend=backend)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("algorithm", ALGORITHMS, ids=lambda algorithm: algorithm.name)
def test_random_bits_of_a_symbolic_shape_are_those_of_xla(algorithm, backend):
    sizes = [{"m": m, "n": n} for m, n in [(1, 1), (2, 4), (3, 4), (3, 5), (5, 3)]]
    check_symbolic(
        lambda x: lax.rng_bit_generator(STATE, x.shape, np.uint32, algorithm),
        ["m, 3, n"],
        sizes,
        backend=backend,
    )


def test_rng_draws_from_its_distribution_anew_at_each_call(backend):
    module = tenon.compile(
        """
        func.func @main(%a: tensor<f32>, %b: tensor<f32>, %i: tensor<i8>, %j: tensor<i8>)
            -> (tensor<20000xf32>, tensor<20000xf32>, tensor<20000xi8>) {
          %shape = stablehlo.constant dense<20000> : tensor<1xi64>
          %0 = stablehlo.rng %a, %b, %shape, distribution = UNIFORM
              : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<20000xf32>
          %1 = stablehlo.rng %a, %b, %shape, distribution = NORMAL
              : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<20000xf32>
          %2 = stablehlo.rng %i, %j, %shape, distribution = UNIFORM
              : (tensor<i8>, tensor<i8>, tensor<1xi64>) -> tensor<20000xi8>
          return %0, %1, %2 : tensor<20000xf32>, tensor<20000xf32>, tensor<20000xi8>
        }""",
        backend=backend,
    )
    arguments = np.float32(-1), np.float32(3), np.int8(-100), np.int8(100)
    uniform, normal, integers = module.main(*arguments)
    assert -1 <= uniform.min() < uniform.max() < 3
    assert np.allclose([uniform.mean(), uniform.var()], [1, 16 / 12], atol=0.05)
    assert np.allclose([normal.mean(), normal.std()], [-1, 3], atol=0.1)
    assert abs(np.corrcoef(uniform, normal)[0, 1]) < 0.03
    assert set(integers) == set(range(-100, 100))
    assert abs(np.corrcoef(uniform, module.main(*arguments)[0])[0, 1]) < 0.03


RAGGED = {
    "rows": ((2, 9, 5), (3, 2, 5, 7), ([2], [2]), ([0], [1]), [1], [0]),
    "contraction": ((2, 5, 9), (2, 9, 7), ([2], [1]), ([0], [0]), [2], []),
    "batch": ((9, 4, 5), (9, 5, 7), ([2], [1]), ([0], [0]), [0], []),
}


@pytest.mark.parametrize("mode", RAGGED)
def test_ragged_dot(mode, backend):
    lhs, rhs, contracting, batch, ragged, group = RAGGED[mode]
    sizes = np.array([4, 0, 5] if mode == "batch" else [[4, 0, 5], [1, 2, 3]], np.int32)
    inputs = noise(*lhs), noise(*rhs), sizes
    numbers = lax.RaggedDotDimensionNumbers((contracting, batch), ragged, group)
    expected = lax.ragged_dot_general(*inputs, numbers)
    op = f"""chlo.ragged_dot {{ragged_dot_dimension_numbers = #chlo.ragged_dot<
        lhs_batching_dimensions = {batch[0]}, rhs_batching_dimensions = {batch[1]},
        lhs_contracting_dimensions = {contracting[0]},
        rhs_contracting_dimensions = {contracting[1]},
        lhs_ragged_dimensions = {ragged}, rhs_group_dimensions = {group}>}}"""
    assert_close(apply_one(backend, op, inputs, expected), expected)


SYMBOLIC = {
    "top k of a symbolic count": (lambda x, y: lax.top_k(x, y.shape[0]), ["n + m", "m"]),
    "approximate top k": (lambda x, y: lax.approx_max_k(x, y.shape[0]), ["n + m", "m"]),
    "cumulative": (lambda x: (x.cumsum(0), lax.cummax(x, 1, reverse=True)), ["n, m"]),
    "pooling": (lambda x: lax.reduce_window(x, 0.0, lax.add, (3, 2), (2, 1), "SAME"), ["n, m"]),
    "convolution": (lambda x, k: lax.conv(x, k, (2,), "SAME"), ["m, 2, n", "3, 2, 3"]),
    "batch of transforms": (lambda x: jnp.fft.irfft(jnp.fft.rfft(x)), ["n, m, 12"]),
    "slice at a computed place": (
        lambda x, y: lax.dynamic_slice(x, [jnp.argmax(x)], y.shape),
        ["n + m", "m"],
    ),
    "empty": (lambda x: jnp.empty(x.shape).at[:].set(x), ["n, m"]),
}


@pytest.mark.parametrize("name", SYMBOLIC)
def test_an_op_on_symbolic_sizes(name, backend):
    sizes = [{"n": 1, "m": 1}, {"n": 6, "m": 3}, {"n": 19, "m": 34}]
    check_symbolic(*SYMBOLIC[name], sizes, backend=backend)


@pytest.mark.parametrize("function", [lax.approx_max_k, lax.approx_min_k])
@pytest.mark.parametrize("axis", [0, 2])
def test_approximate_top_k_is_exact(function, axis, backend):
    check(lambda x: function(x, 3, reduction_dimension=axis), noise(9, 2, 40), backend=backend)


def test_complex_numbers_sort_reduce_and_scatter(backend):
    def function(x):
        z = jnp.round(x) + 1j * x[::-1]
        return jnp.sort(z), z.prod(0), z.cumsum(1), z.at[jnp.array([1, 1, 4])].multiply(2j)

    check(function, noise(5, 19), backend=backend)


@pytest.mark.parametrize("extreme", [jnp.max, jnp.min, lax.cummax, lax.cummin])
@pytest.mark.parametrize("axis", [0, 1])
def test_extremes_order_every_kind_of_float(extreme, axis, backend):
    magnitudes = [0, 1, 0x3F800000, 0x7F7FFFFF, 0x7F800000, 0x7F800001, 0x7FC00000, 0x7FFFFFFF]
    kinds = np.array([sign | bits for sign in (0, 1 << 31) for bits in magnitudes], np.uint32)
    common, odd = (each.ravel() for each in np.meshgrid(kinds, kinds))
    rows = np.repeat(common[:, None], 37, axis=1)
    rows[np.arange(len(rows)), np.arange(len(rows)) % 37] = odd
    x = np.ascontiguousarray(rows if axis == 1 else rows.T).view(np.float32)

    lowered = jax.jit(lambda x: extreme(x, axis=axis)).lower(x)
    found, expected = (tenon.compile(lowered, backend=b).main(x) for b in (backend, "reference"))
    np.testing.assert_array_equal(found, expected)
    assert (np.signbit(found) == np.signbit(expected))[~np.isnan(expected)].all()
