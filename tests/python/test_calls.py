"""Inputs, results, donation and threads."""

import gc
import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tenon
from against_xla import assert_close, noise

X = noise(4, 6)


def compiled(function, *arguments, backend="native", **jit_options):
    return tenon.compile(jax.jit(function, **jit_options).lower(*arguments), backend=backend).main


@pytest.fixture(scope="module", params=["native", "reference"])
def add(request):
    return compiled(lambda x, y: x + y, X, X, backend=request.param)


@pytest.fixture(params=["native", "reference"])
def accumulate(request):
    def function(total, x):
        return total + x[::-1]

    return compiled(function, X, X, backend=request.param, donate_argnums=0)


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__


def misaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


FORMS = {
    "jax": jnp.asarray,
    "dlpack": OnlyDlpack,
    "strided dlpack": lambda x: OnlyDlpack(np.asfortranarray(x)),
    "fortran": np.asfortranarray,
    "reversed": lambda x: x[::-1].copy()[::-1],
    "big-endian": lambda x: x.astype(">f4"),
    "misaligned": misaligned,
    "list": lambda x: x.tolist(),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_array_is_read(form, add):
    result = add(FORMS[form](X), X)
    assert type(result) is np.ndarray
    assert_close(result, 2 * X)


@pytest.mark.parametrize("wrap", [np.asarray, jnp.asarray])
@pytest.mark.parametrize(
    "dtype", ["bool", "int4", "uint8", "int16", "bfloat16", "float8_e4m3fn", "complex64"]
)
def test_each_element_type_crosses_both_ways(dtype, wrap):
    x = np.array([0, 1, 3, 2, 0]).astype(dtype)
    assert_close(compiled(lambda x: x[::-1], x)(wrap(x)), x[::-1])


def test_results_are_one_array_or_a_tuple():
    assert compiled(lambda x: x + 1, np.int32(0))(2) == 3
    assert compiled(lambda x: (x, x * 2), np.float32(0))(1.5) == (1.5, 3)
    assert compiled(lambda: None)() == ()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X,), "given 1 input, expected 2"),
        ((X, X.T), r"(?s)(?=.*\[6, 4\])(?=.*f32\[4, 6\])"),
        ((X, X.astype(np.float64)), r"(?s)(?=.*f64)(?=.*f32)"),
        ((X, None), r"input 1 \(y\)"),
        ((X, "text"), r"input 1 \(y\)"),
        ((X, [[1], [1, 2]]), r"input 1 \(y\)"),
    ],
)
def test_a_wrong_input_is_named(arguments, message, add):
    with pytest.raises(tenon.Error, match=message):
        add(*arguments)


@pytest.mark.parametrize(
    ("dtype", "fits", "rounded", "does_not"),
    [
        ("int4", -8, -8, 8),
        ("uint2", 3, 3, -1),
        ("int8", np.array(127), 127, np.array(128)),
        ("int64", 2**63 - 1, 2**63 - 1, 2**63),
        ("float4_e2m1fn", 6.9, 6, 7),
        ("float8_e4m3fn", 460, 448, np.inf),
        ("float16", 65519.0, 65504, 65520.0),
        ("float32", np.inf, np.inf, 1e39),
        ("complex64", 1j, 1j, 1e39j),
    ],
)
def test_a_python_number_may_round_but_must_fit(dtype, fits, rounded, does_not):
    with jax.enable_x64():
        same = compiled(lambda x: x, np.zeros(1, dtype))
    assert same([fits]).tolist() == [rounded]
    with pytest.raises(tenon.Error, match=r"input 0 .* is outside the range of"):
        same([does_not])


def test_results_outlive_later_calls_and_the_module():
    x = noise(100_000)
    function = compiled(lambda x, by: x * by, x, np.float32(0))
    results = [function(x, by)[1:] for by in range(6)]
    del function
    gc.collect()
    assert_close(results, [x[1:] * by for by in range(6)])


def test_a_donated_input_is_updated_and_returned(accumulate):
    total = X.copy()
    assert accumulate(total, X) is total
    assert_close(total, X + X[::-1])


@pytest.mark.parametrize("reason", ["read-only", "strided", "overlaps"])
def test_an_input_that_cannot_be_updated_is_copied_with_one_warning(reason, accumulate):
    total = np.asfortranarray(X) if reason == "strided" else X.copy()
    total.flags.writeable = reason != "read-only"
    other = total if reason == "overlaps" else X
    with pytest.warns(UserWarning, match=reason) as warnings:
        results = [accumulate(total, other) for _ in range(3)]
    assert len(warnings) == 1
    assert_close(results, [X + X[::-1]] * 3)
    assert_close(total, X)


def test_concurrent_calls_do_not_disturb_each_other():
    function = jax.jit(lambda x: jax.nn.softmax(x @ x) @ x)
    inputs = [noise(200, 200, seed=seed) / 8 for seed in range(8)]
    main = tenon.compile(function.lower(inputs[0]), threads=2).main
    expected = [main(x) for x in inputs]
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(main, inputs * 20)), expected * 20, tolerance=0)


def test_concurrent_compilations_are_safe():
    programs = [jax.jit(lambda x, n=n: x * n).lower(X).as_text() for n in range(2, 10)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda text: tenon.compile(text).main(X), programs))
    assert_close(results, [X * n for n in range(2, 10)])


def test_a_call_releases_the_gil():
    def spin(steps):
        return jax.lax.fori_loop(0, steps, lambda _, x: jnp.sin(x) + 1, 0.0)

    function = compiled(spin, np.int32(0))
    thread = threading.Thread(target=function, args=(10_000_000,))
    # With no switch of threads forced on it, the other thread gives up the GIL only in the call.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    try:
        thread.start()
        assert thread.is_alive()
    finally:
        sys.setswitchinterval(interval)
        thread.join()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_call():
    x = noise(300, 300)
    function = tenon.compile(jax.jit(lambda x: x @ x).lower(x), threads=2).main
    expected = function(x)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(0 if np.array_equal(function(x), expected) else 1)
    )
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_results_do_not_depend_on_the_thread_count():
    x = noise(301, 517)
    program = jax.jit(lambda x: (x @ x.T, x.sum(), x.sum(0))).lower(x)
    one, three = (tenon.compile(program, threads=n).main(x) for n in (1, 3))
    assert_close(one, three, tolerance=0)


@pytest.mark.parametrize("version", [2, 3])
def test_stored_modules_with_stages_still_run(version):
    module = tenon.load(Path(__file__).parents[1] / f"runtime/samples/stages-v{version}.tenon")
    assert module.main(np.float32([3, 0, 1, 0, 2])).tolist() == [[0, 0], [1, 2]]
    assert module.main(np.float32([0, 1])).tolist() == [[0], [0]]
