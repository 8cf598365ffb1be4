import gc
import os
import sys
import threading

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from commands import execute
from jax import lax
from jax.experimental.layout import Format, Layout

from against_xla import assert_close, noise
from platforms import on_xla, python

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize(("chosen", "used"), [("", "cpu"), ("cpu", "cpu"), ("tenon", "tenon")])
def test_only_the_user_chooses_the_platform(chosen, used):
    script = "import jax; print(jax.default_backend(), (jax.numpy.ones(2) + 1).device.platform)"
    assert python(script, JAX_PLATFORMS=chosen) == f"{used} {used}"


def test_a_newer_release_of_jax_is_tried():
    script = "import jax; jax.__version__ = '9.9.0'; print(jax.numpy.ones(2).device.platform)"
    assert python(script, JAX_PLATFORMS="tenon") == "tenon"


def test_only_those_who_ask_for_tenon_hear_what_their_jax_lacks():
    script = """
import jax
del jax._src.dlpack._place_array
print(jax.jit(lambda x: jax.pure_callback(abs, x, x))(-1.0).device.platform)
"""
    alone, asking = (
        execute(sys.executable, "-c", script, env=os.environ | {"JAX_PLATFORMS": chosen})
        for chosen in ("", "tenon")
    )
    assert (alone.succeeds(), alone.stderr) == ("cpu", "")
    assert asking.status == 1
    assert "Tenon's plugin needs something that JAX" in asking.stderr
    assert "_place_array" in asking.stderr


def test_random_numbers_are_xlas():
    def draw():
        key = jax.random.PRNGKey(0)
        return jax.random.bits(key, (1000,)), jax.random.normal(key, (3,))

    (bits, normal), (their_bits, their_normal) = draw(), on_xla(draw)
    assert normal.device.platform == "tenon"
    np.testing.assert_array_equal(bits, their_bits)
    np.testing.assert_array_max_ulp(normal, their_normal, 2)


@pytest.mark.parametrize(
    ("platforms", "taken"),
    [
        ("tpu cpu", "cpu"),
        ("cpu default", "cpu"),
        ("cpu tenon", "tenon"),
        ("tpu default", "default"),
    ],
)
def test_the_branch_for_a_platform(platforms, taken):
    branches = {name: lambda k=k: k for k, name in enumerate(platforms.split())}
    assert jax.jit(lambda: lax.platform_dependent(**branches))() == branches[taken]()


def recurrent(w, xs):
    return lax.scan(lambda h, x: (jnp.tanh(w @ h + x), h.sum()), jnp.zeros(5), xs)[1].sum()


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: f,
        jax.jit,
        jax.grad,
        lambda f: jax.jit(jax.hessian(f)),
        lambda f: jax.jit(jax.grad(jax.checkpoint(f))),
        lambda f: lambda w, xs: jax.vmap(jax.grad(f), (None, 0))(w, jnp.stack([xs, -xs])),
    ],
)
def test_transformations(transform):
    arguments = noise(5, 5) / 3, noise(7, 5)
    assert_close(transform(recurrent)(*arguments), on_xla(transform(recurrent), *arguments), 1e-4)


@pytest.mark.parametrize(
    "dtype",
    [
        *"bool int8 uint16 int32 uint64 float16 float64 complex64 complex128".split(),
        *(ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.int4, ml_dtypes.uint2),
    ],
)
@pytest.mark.parametrize("view", [np.s_[...], np.s_[::2, ::-1], np.s_[:0], np.s_[1, 2, 3]])
def test_arrays_go_and_come_back(dtype, view):
    array = (np.arange(60) % 4).reshape(3, 4, 5).astype(dtype)[view].T
    with jax.enable_x64():
        there = jax.device_put(array)
        assert there.device.platform == "tenon"
        np.testing.assert_array_equal(np.asarray(there), array, strict=True)
        np.testing.assert_array_equal(np.asarray(jax.jit(jnp.flip)(there)), np.flip(array))


def test_arrays_move_between_platforms(device):
    x = jax.device_put(noise(9), jax.devices("cpu")[0])
    back = jax.device_put(jax.device_put(x, device) * 2, jax.devices("cpu")[0])
    np.testing.assert_array_equal(back + 1, noise(9) * 2 + 1)


def test_numpy_views_share_memory_and_outlive_the_array():
    x = jnp.arange(100_000.0)
    view = np.asarray(x)
    assert view.ctypes.data == x.unsafe_buffer_pointer()
    assert jax.device_put(view).unsafe_buffer_pointer() == view.ctypes.data
    del x
    gc.collect()
    jnp.zeros(100_000).block_until_ready()
    np.testing.assert_array_equal(view, np.arange(100_000))


def test_a_donated_array_is_updated_in_place_and_then_unusable():
    x = jnp.zeros(1000) + 1
    address = x.unsafe_buffer_pointer()
    y = jax.jit(lambda x: x.at[3].set(7), donate_argnums=0)(x)
    assert (y.unsafe_buffer_pointer(), y[3], y[4]) == (address, 7, 1)
    assert x.is_deleted()
    with pytest.raises(RuntimeError, match="deleted"):
        np.asarray(x)


def test_donation_spares_what_numpy_still_sees():
    x = jnp.zeros(1000) + 1
    view = np.asarray(x)
    add = jax.jit(lambda x: x + 1, donate_argnums=0)
    assert add(x)[0] == add(jax.device_put(view))[0] == 2
    assert (view == 1).all()


def test_an_error_cites_the_users_line():
    def unknown(x):
        return jax.ffi.ffi_call("no_such_target", x)(x)

    line = f"test_platform.py:{unknown.__code__.co_firstlineno + 1}"
    with pytest.raises(jax.errors.JaxRuntimeError, match=f"(?s)(?=.*no_such_target).*{line}"):
        jax.jit(unknown)(jnp.ones(3))


def test_an_array_too_large_for_memory_is_an_exception():
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"memory|large"):
        jnp.zeros((1 << 24, 1 << 22))


def test_threads_share_a_function():
    square, results = jax.jit(lambda x: x @ x), {}

    def work(k):
        x = jax.device_put(np.full((96, 96), k, np.float32), jax.devices("tenon")[0])
        results[k] = {float(square(x)[5, 5]) for _ in range(50)}

    threads = [threading.Thread(target=work, args=(k,)) for k in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {k: {96.0 * k * k} for k in range(4)}


def test_a_compiled_function_knows_its_memory():
    memory = jax.jit(lambda x: (x @ x) @ x).lower(noise(64, 64)).compile().memory_analysis()
    assert memory.argument_size_in_bytes == memory.output_size_in_bytes == 4 * 64 * 64
    assert memory.temp_size_in_bytes >= 4 * 64 * 64


def test_a_function_describes_its_work_and_its_layouts():
    lowered = jax.jit(lambda x: x @ x).lower(noise(8, 8))
    compiled = lowered.compile()
    assert lowered.cost_analysis()["flops"] == compiled.cost_analysis()["flops"] == 2 * 8**3
    assert compiled.cost_analysis()["bytes accessed"] >= 2 * 4 * 8 * 8
    assert "f32[8, 8] = fusion" in compiled.as_text()
    ((taken,), _), given = compiled.input_formats, compiled.output_formats
    assert taken == given == jnp.ones((8, 8)).format
    assert given.layout.major_to_minor == (0, 1)


def test_another_layout_is_refused():
    by_columns = Format(Layout((1, 0)), jnp.ones(1).sharding)
    with pytest.raises(jax.errors.JaxRuntimeError, match="row-major"):
        jax.device_put(noise(2, 3), by_columns)


def test_dce_sink_changes_nothing():
    def function(x):
        lax.dce_sink(x * 2, prevent_mlir_dce=True)
        return x + 1

    assert jax.jit(function)(1.0) == 2


def test_a_second_process_compiles_nothing(tmp_path):
    script = "import jax; print(jax.jit(jax.nn.softmax)(jax.numpy.arange(2.0)).round(2))"
    variables = {
        "JAX_PLATFORMS": "tenon",
        "TENON_CACHE_DIR": str(tmp_path),
        "TENON_CACHE_MEGABYTES": "10",
    }

    def entries():
        return {path.name: path.stat().st_ino for path in tmp_path.rglob("*") if path.is_file()}

    printed, written = python(script, **variables), entries()
    assert len(written) >= 3
    assert (python(script, **variables), entries()) == (printed, written)


def test_100_000_calls_leak_nothing():
    script = """
import jax, numpy as np, os
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
step = jax.jit(lambda state, x: (state + x, x.sum()), donate_argnums=0)
state, x = jax.numpy.zeros(64), np.ones(64, np.float32)
for calls in (5_000, 100_000):
    before = resident()
    for _ in range(calls):
        state, total = step(state, x)
        np.asarray(total)
print(resident() - before, int(state[0]))
"""
    growth, count = map(int, python(script, JAX_PLATFORMS="tenon").split())
    assert count == 105_000
    assert growth < 400_000  # a quarter of the smallest allocation in each call
