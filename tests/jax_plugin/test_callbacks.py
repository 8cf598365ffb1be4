import gc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import mlir
from jax.interpreters.mlir import emit_python_callback

import tenon
from platforms import python

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize("ordered", [False, True])
def test_debug_print_in_a_loop(capsys, ordered):
    def count(total, x):
        jax.debug.print("{} after {total}", x, total=total, ordered=ordered)
        return total + x, None

    total, _ = jax.jit(lambda xs: lax.scan(count, 0, xs))(jnp.arange(1, 4))
    jax.effects_barrier()
    assert (total, capsys.readouterr().out) == (6, "1 after 0\n2 after 1\n3 after 3\n")


@pytest.mark.parametrize(
    "dtype", ["float32", "int8", "bool", "bfloat16", "complex64", "int4", "uint2", "float4_e2m1fn"]
)
def test_pure_callback(dtype):
    def flip(x):
        return jax.pure_callback(lambda x: np.asarray(x)[::-1], x, x, vmap_method="sequential")

    x = jnp.arange(-2, 4).reshape(2, 3).astype(dtype)
    np.testing.assert_array_equal(jax.jit(jax.vmap(flip))(x), np.asarray(x)[:, ::-1], strict=True)


def test_io_callbacks_keep_their_order_and_their_arguments():
    seen = []

    @jax.jit
    def log(x):
        for k in range(3):
            io_callback(seen.append, None, x + k, ordered=True)
        lax.cond(x > 5, lambda: io_callback(seen.append, None, -x, ordered=True), lambda: None)

    log(0), log(10)
    assert [int(x) for x in seen] == [0, 1, 2, 10, 11, 12, -10]


def test_a_callback_may_call_tenon(device):
    double = jax.jit(lambda x: x @ x)

    def inner(x):
        return np.asarray(double(jax.device_put(x, device)))

    result = jax.jit(lambda x: jax.pure_callback(inner, x, x) + 1)(jnp.ones((200, 200)))
    assert (result == 201).all()


@pytest.mark.parametrize(
    ("callback", "message"), [(lambda x: 1 / 0, "division by zero"), (lambda x: x[1:], "shape|2")]
)
def test_a_failing_callback_is_an_exception_that_cites_the_line(callback, message):
    function = jax.jit(lambda x: jax.pure_callback(callback, x, x))
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match=message) as failure:
        function(jnp.ones(3))
    assert "test_callbacks.py:" in str(failure.value)
    assert jnp.ones(3).sum() == 3


def test_buffer_callback_updates_an_aliased_operand():
    def add(context, total, x, y):
        assert (total.writeable, y.writeable, y.shape) == (True, False, (3,))
        np.asarray(total)[...] += np.from_dlpack(y)

    x = jnp.arange(3.0)
    result = jax.jit(buffer_callback(add, x, input_output_aliases={0: 0}))(x, x * 10)
    assert (result.tolist(), x.tolist()) == ([0, 11, 22], [0, 1, 2])


def test_a_users_own_rule_may_emit_a_callback():
    def lower(context, x):
        avals = context.avals_in, context.avals_out
        return emit_python_callback(
            context, lambda x: (np.sort(x),), None, [x], *avals, has_side_effect=False
        )[0]

    sort = Primitive("sort_in_numpy")
    sort.def_abstract_eval(lambda x: x)
    mlir.register_lowering(sort, lower)
    assert jax.jit(sort.bind)(jnp.array([3, 1, 2])).tolist() == [1, 2, 3]


def test_a_callback_takes_hundreds_of_arrays():
    arrays = list(np.arange(300, dtype=np.float32))
    assert jax.jit(lambda xs: jax.pure_callback(sum, xs[0], xs))(arrays) == sum(range(300))


def test_a_callback_lives_as_long_as_its_executable():
    compiled = jax.jit(lambda x: jax.pure_callback(np.negative, x, x)).lower(1.0).compile()
    executable = compiled.runtime_executable()
    del compiled
    jax.clear_caches()
    gc.collect()
    (result,) = executable.execute([jnp.float32(2)])
    assert result == -2


def test_one_cached_module_serves_each_programs_own_callbacks(tmp_path):
    script = """
import jax, numpy as np
def make(k):
    return jax.jit(lambda x: jax.pure_callback(lambda x: np.asarray(x) + k, x, x))
print([int(function(0)) for function in [make(k) for k in {}]])
"""
    cache = {"TENON_CACHE_DIR": str(tmp_path), "TENON_CACHE_MEGABYTES": "10"}
    for numbers in ([1, 2], [3, 4]):
        assert python(script.format(numbers), JAX_PLATFORMS="tenon", **cache) == str(numbers)
        assert len(list(tmp_path.iterdir())) == 1


def test_a_saved_module_finds_no_callback_in_another_process(tmp_path):
    lowered = jax.jit(lambda x: jax.pure_callback(np.negative, x, x)).lower(1.0)
    module = tenon.compile(lowered)
    assert module.main(np.float32(2)) == -2
    module.save(tmp_path / "negate.tenon")
    script = f"""
import jax, numpy as np, pytest, tenon
def call(x):
    with pytest.raises(RuntimeError, match="this process does not have"):
        tenon.load("{tmp_path}/negate.tenon").main(np.float32(2))
    return x
print(jax.jit(lambda x: jax.pure_callback(call, x, x))(5.0))
"""
    assert python(script, JAX_PLATFORMS="tenon") == "5.0"
