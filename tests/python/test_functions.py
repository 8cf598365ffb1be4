"""JAX's library functions, each as it lowers to StableHLO, against XLA."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax, nn, random
from jax.scipy import linalg, ndimage, signal, special, stats

from against_xla import check, noise

A, B, V = noise(7, 33), noise(33, 17), noise(33)
CUBE, IMAGE = noise(3, 5, 18), noise(2, 9, 11, 4)
UNIT = np.abs(np.tanh(A)) * np.float32(0.9) + np.float32(0.05)
INTS = np.random.default_rng(0).integers(-40, 40, (7, 33), np.int32)
INDEX = np.array([3, -1, 0, 6, 3], np.int32)
DEFINITE = A @ A.T + np.eye(7, dtype=np.float32)
KEY = np.array([1, 2], np.uint32)


def each(module, names):
    return lambda *arguments: [getattr(module, name)(*arguments) for name in names.split()]


NUMPY = {
    "trigonometry": (each(jnp, "sin cos tan arcsin arccos arctan sinc deg2rad"), UNIT),
    "hyperbolic": (each(jnp, "sinh cosh tanh arcsinh arctanh"), UNIT),
    "exponentials": (each(jnp, "exp exp2 expm1 log log2 log10 log1p sqrt cbrt reciprocal"), UNIT),
    "rounding": (each(jnp, "floor ceil rint trunc sign signbit modf frexp spacing"), A * 9),
    "binary": (each(jnp, "arctan2 hypot logaddexp copysign nextafter fmax heaviside"), A, V),
    "float division": (each(jnp, "fmod mod floor_divide"), A * 9, UNIT),
    "integer division": (each(jnp, "mod floor_divide fmod gcd lcm"), INTS, INTS[::-1] | 1),
    "bits": (each(jnp, "left_shift right_shift bitwise_xor power"), INTS, INTS[::-1] % 32),
    "bit counts": (each(lax, "clz population_count"), INTS),
    "packbits": (lambda x: jnp.unpackbits(jnp.packbits(x > 0, axis=1), axis=0), A),
    "views": (lambda x: (x.view(jnp.uint8), x[:, :32].view(jnp.int16).view(jnp.uint32)), A),
    "statistics": (each(jnp, "sum mean var std min ptp median argmax argmin count_nonzero"), A),
    "along an axis": (each(jnp, "sum prod var max median argmin cumsum cumprod any"), CUBE, 1),
    "with nans": (
        each(jnp, "nansum nanmean nanmax nanargmax nan_to_num"),
        np.where(A > 1, np.nan, A),
    ),
    "quantile": (lambda x: jnp.quantile(x, jnp.array([0.1, 0.75]), axis=1), A),
    "covariance": (each(jnp, "cov corrcoef"), A),
    "sorting": (lambda x: (jnp.sort(x, 0), jnp.argsort(x, descending=True), jnp.lexsort(x)), INTS),
    "partition": (lambda x: (jnp.partition(x, 4), lax.top_k(x, 5)), A),
    "unique": (lambda x: jnp.unique(x, size=90, return_counts=True, return_inverse=True), INTS),
    "nonzero": (lambda x: (jnp.nonzero(x > 1, size=50), jnp.isin(x > 0, x[0] > 9)), A),
    "searchsorted": (lambda v, x: jnp.searchsorted(jnp.sort(v), x), V, A),
    "histogram": (lambda x, i: (jnp.histogram(x, 9), jnp.bincount(i.ravel(), length=40)), A, INTS),
    "interp": (lambda x, v: jnp.interp(x, jnp.linspace(-2, 2, 33), v), A, V),
    "indexing": (
        lambda x, i: (x[i], x[i, i], x[::-2, 30:2:-3], x[i[:, None], i], x[i[0]]),
        A,
        INDEX,
    ),
    "take": (lambda x, i: (jnp.take(x, i * 2, 0), jnp.take_along_axis(x, i[None], 1)), A, INDEX),
    "at": (lambda x, i: (x.at[i].add(1), x.at[:, i].max(0), x.at[1::2, i[0]].set(7)), A, INDEX),
    "segment sum": (lambda x, i: jax.ops.segment_sum(x.ravel(), i.ravel(), 30), A, INTS),
    "pad": (lambda x: [jnp.pad(x, 3, m) for m in ("edge", "reflect", "wrap", "mean")], A),
    "rearranging": (each(jnp, "rot90 flip tril triu diagonal trace diff ravel gradient"), CUBE),
    "repeating": (lambda x, i: (jnp.tile(x, (2, 3)), x.repeat(3, 0), jnp.roll(x, i[0])), A, INDEX),
    "joining": (lambda x: (jnp.stack([x, -x], 1), jnp.block([[x, x], [x, x]]), jnp.diag(x[0])), A),
    "reshapes": (lambda x: (x.T.reshape(9, 30).T.reshape(5, 54) + 1).sum(0), CUBE),
    "products": (each(jnp, "dot outer kron inner convolve correlate polyval"), V, V[::-1]),
    "einsum": (lambda x: [jnp.einsum(s, x, x) for s in ("abc,dbc->da", "abc,abd->dac")], CUBE),
    "matmul chain": (lambda a, b: (a @ b @ b.T @ a.T, a[0] @ b, b.T @ a[1]), A, B),
    "integer matmul": (lambda i: (i @ i.T, (i > 0) @ (i > 9).T), INTS),
    "fft": (each(jnp.fft, "fft ifft rfft irfft fft2 rfftn hfft"), CUBE),
    "complex": (lambda x: each(jnp, "exp log sqrt tanh abs angle sin")(x + 1j * x[::-1]), A),
    "complex matmul": (lambda x: (x + 2j * x[::-1]) @ (x.T - 1j).conj(), A),
    "empty": (lambda x: (x[:0].sum(0), x[:, :0] @ x.T[:0], jnp.concatenate([x[:0], x])), A),
}

LAX_AND_NN = {
    "activations": (each(nn, "relu6 gelu silu elu selu softplus log_sigmoid mish hard_swish"), A),
    "normalizers": (each(nn, "softmax log_softmax standardize logsumexp"), A * 30),
    "softmax down": (lambda x: (nn.softmax(x, 0), nn.softmax(x, (0, 2), where=x < 2)), CUBE),
    "exact gelu": (lambda x: nn.gelu(x, approximate=False), A),
    "cumulative": (each(lax, "cummax cummin cumlogsumexp"), A),
    "associative scan": (lambda x: lax.associative_scan(jnp.add, x, reverse=True, axis=1), A),
    "approximate top k": (lambda x: lax.approx_max_k(x, 3), A),
    "reduce precision": (lambda x: lax.reduce_precision(x, 4, 3), A),
    "resize": (
        lambda x: [jax.image.resize(x, (2, 14, 5, 4), m) for m in ("nearest", "cubic")],
        IMAGE,
    ),
    "switch": (lambda i, x: lax.map(lambda j: lax.switch(j, [jnp.sin, jnp.abs], x), i), INDEX, A),
    "batched while": (jax.vmap(lambda x: lax.while_loop(lambda y: y < 9, jnp.exp, x)), V / 9),
    "batched slices": (jax.vmap(lambda x, i: lax.dynamic_slice(x, (i,), (4,))), A, INTS[:, 0]),
    "batched updates": (
        jax.vmap(lambda x, i: lax.dynamic_update_slice(x, V[:4], (i,))),
        A,
        INTS[:, 0],
    ),
    "ragged dot": (lambda a, b: lax.ragged_dot(a, jnp.stack([b, -b]), jnp.array([3, 4])), A, B),
    "barrier": (lambda x: lax.optimization_barrier(x + 1) * 2, A),
}

SCIPY = {
    "error functions": (each(special, "erf erfc erfinv ndtr ndtri log_ndtr logit entr"), UNIT),
    "gamma": (each(special, "gammaln digamma gamma"), UNIT * 9),
    "bessel": (each(special, "i0 i0e i1 i1e"), A * 5),
    "incomplete": (each(special, "gammainc gammaincc betaln xlogy"), UNIT * 5, UNIT[::-1] * 4),
    "betainc": (lambda x: special.betainc(x * 3, x[::-1] * 2, x), UNIT),
    "zeta": (lambda x: (special.zeta(x + 2, x), special.polygamma(2, x)), UNIT),
    "densities": (lambda x: (stats.t.logpdf(x, 3), stats.beta.pdf(x, 2, 5)), UNIT),
    "convolve2d": (lambda x: signal.convolve2d(x, x[:3, :4], "same"), A),
    "map coordinates": (lambda x, u: ndimage.map_coordinates(x, [u * 6, u * 32], 1), A, UNIT),
    "conjugate gradients": (lambda m, x: jax.scipy.sparse.linalg.cg(m, x[:7])[0], DEFINITE, V),
}

RANDOM = {
    "bits": lambda key: [random.bits(key, (5, 7), t) for t in ("uint8", "uint16", "uint32")],
    "keys": lambda key: (random.split(key, 5), random.fold_in(key, 3)),
    "uniform": lambda key: (random.uniform(key, (99,)), random.randint(key, (99,), -5, 1000)),
    "normal": lambda key: (random.normal(key, (33, 65)), random.truncated_normal(key, -1, 2, (9,))),
    "permutation": lambda key: (random.permutation(key, 500), random.choice(key, 33, (5,), False)),
    "categorical": lambda key: (random.categorical(key, A), random.bernoulli(key, UNIT)),
    "rejection": lambda key: (random.gamma(key, UNIT * 3), random.poisson(key, UNIT * 20)),
    "rbg": lambda key: random.bits(random.wrap_key_data(jnp.tile(key, 2), impl="rbg"), (5, 7)),
}


def cases(*tables):
    return [pytest.param(case, id=name) for table in tables for name, case in table.items()]


@pytest.mark.sampled(2)
@pytest.mark.parametrize("case", cases(NUMPY, LAX_AND_NN, SCIPY))
def test_a_function_agrees_with_xla(case):
    function, *arguments = case
    arrays = [x for x in arguments if isinstance(x, np.ndarray)]
    check(lambda *xs: function(*xs, *arguments[len(arrays) :]), *arrays, tolerance=5e-5)


@pytest.mark.parametrize("draw", cases(RANDOM))
def test_a_key_draws_what_it_draws_on_xla(draw):
    check(draw, KEY)


@pytest.mark.parametrize(
    "name", ["trigonometry", "exponentials", "statistics", "matmul chain", "fft"]
)
def test_double_precision_is_kept(name):
    function, *arguments = NUMPY[name]
    with jax.enable_x64():
        check(function, *(x.astype(np.float64) for x in arguments), tolerance=1e-12)


def test_a_call_to_lapack_agrees_with_xla():
    check(linalg.cholesky, DEFINITE, tolerance=5e-5)
