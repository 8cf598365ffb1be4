import jax
import jax.numpy as jnp
import numpy as np
import pytest


def signal(name, shape, dtype):
    parts = np.random.default_rng(0).standard_normal((2, *shape)).astype(dtype)
    return parts[0] if name.startswith("r") else parts[0] + 1j * parts[1]


def assert_as_numpy(name, x, **options):
    with jax.enable_x64():
        actual = np.asarray(jax.jit(lambda x: getattr(jnp.fft, name)(x, **options))(x))
    expected = getattr(np.fft, name)(x.astype(np.result_type(x, np.float64)), **options)
    assert np.abs(actual - expected).max() <= 8 * np.finfo(x.dtype).eps * np.abs(expected).max()


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
@pytest.mark.parametrize(
    ("shape", "axis", "dtype"),
    [
        pytest.param((11, 400), 1, "f4", id="rows"),
        pytest.param((3, 75, 9), 1, "f8", id="columns"),
        pytest.param((106, 3), 0, "f4", id="few columns"),
        pytest.param((1000,), 0, "f4", id="two steps"),
        pytest.param((2, 44100), 1, "f8", id="two steps with small tables"),
        pytest.param((10000, 8), 0, "f4", id="two steps down columns"),
        pytest.param((5, 1009), 1, "f4", id="a large prime"),
    ],
)
def test_each_way_of_transforming_agrees_with_numpy(device, name, shape, axis, dtype):
    assert_as_numpy(name, signal(name, shape, dtype), n=shape[axis], axis=axis)


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
def test_several_axes(device, name):
    assert_as_numpy(name, signal(name, (6, 17, 20), "f4"))


def test_a_row_that_is_not_finite_spoils_no_other(device):
    x = signal("rfft", (9, 64), "f4")
    x[3, 5] = np.nan
    assert np.isfinite(np.asarray(jnp.fft.rfft(x))).all(axis=1).tolist() == [
        i != 3 for i in range(9)
    ]


@pytest.mark.parametrize("shape", [(9, 64), (4096,), (2, 446)])
def test_the_ends_of_a_real_spectrum_are_exactly_real(device, shape):
    ends = np.asarray(jnp.fft.rfft(signal("rfft", shape, "f4")))[..., [0, -1]].imag
    assert not ends.any()
    assert not np.signbit(ends).any()
