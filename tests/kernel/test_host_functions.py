import subprocess
import threading
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tenon
from sample_kernels import F32, I32, floats, matmul, refuses
from tenon import kernel as tk

ROOT = Path(__file__).parents[2]
BACKENDS = pytest.mark.parametrize("backend", ["native", "portable"])


@pytest.fixture(autouse=True)
def _own_registry():
    others = tenon.registered_functions()  # JAX's plugin has one
    yield
    for name in tenon.registered_functions().keys() - others.keys():
        tenon.unregister_function(name)


def calling(name, size=20, dtype=I32):
    out = tk.compute((size,), lambda i: tk.call(name, i, dtype=dtype), "out")
    return tk.Schedule([], [out]), out


def test_a_million_calls_take_one_lookup_and_little_stack():
    calls, results = [0], []

    @tenon.register_function("my_debug")
    def my_debug(i, j):
        calls[0] += 1
        return i - j

    def work():
        d = tk.compute((1024, 1024), lambda i, j: tk.call("my_debug", i, j, dtype=I32), "d")
        results.append(tk.build(tk.Schedule([], [d]))())

    previous = threading.stack_size(256 << 10)
    thread = threading.Thread(target=work)
    thread.start()
    threading.stack_size(previous)
    thread.join()
    assert (calls[0], tenon.registered_functions()["my_debug"]) == (1_048_576, 1)
    assert_array_equal(results[0], np.subtract.outer(range(1024), range(1024)))


def test_a_returned_integer_that_does_not_fit_is_refused():
    tenon.register_function("scale", lambda x: 100 * x)
    a = tk.placeholder((2,), I32)
    kernel = tk.build(tk.Schedule([a], [tk.external((2,), "scale", a, dtype=tk.Int(8))]))
    assert_array_equal(kernel([1, -1]), [100, -100])
    with refuses("scale returned 300, which is outside the range of int8"):
        kernel([1, 3])


@BACKENDS
def test_each_kind_of_argument_arrives(backend):
    seen = []
    tenon.register_function("see", lambda *arguments: seen.append(arguments) or 2.5)
    a = tk.placeholder((2, 3), F32)
    out = tk.compute((), lambda: tk.call("see", -7, 2**64 - 1, a[1, 1], "héllo", a, dtype=F32))
    assert tk.build(tk.Schedule([a], [out]), backend=backend)(floats(2, 3)) == 2.5
    assert seen[0][:4] == (-7, 2**64 - 1, floats(2, 3)[1, 1], "héllo")
    assert_array_equal(seen[0][4], floats(2, 3), strict=True)


@BACKENDS
@pytest.mark.parametrize(
    "function", [lambda x: np.sort(x), lambda x, out: np.copyto(out, np.sort(x))]
)
def test_a_host_function_makes_a_whole_tensor(function, backend):
    tenon.register_function("sort", function)
    a = tk.placeholder((tk.var(),), F32)
    doubled = tk.compute(a.shape, lambda i: 2 * a[i])
    ordered = tk.external(a.shape, "sort", doubled)
    out = tk.compute(a.shape, lambda i: ordered[i] + 1)
    assert_array_equal(
        tk.build(tk.Schedule([a], [out]), backend=backend)(floats(9)), 2 * np.sort(floats(9)) + 1
    )


@BACKENDS
def test_parallel_and_vectorized_loops_call_once_for_each_element_that_is_chosen(backend):
    seen = []
    tenon.register_function("note", lambda i: seen.append(i) or -i)
    out = tk.compute((1003,), lambda i: tk.select(i % 3 == 0, tk.call("note", i), 1), "out")
    s = tk.Schedule([], [out])
    outer, inner = s[out].split(out.axes[0], 20)
    s[out].parallel(outer)
    s[out].vectorize(inner)
    result = tk.build(s, threads=4, backend=backend, guard=True)()
    assert sorted(seen) == list(range(0, 1003, 3))
    assert_array_equal(result, np.where(np.arange(1003) % 3, 1, -np.arange(1003)))


@BACKENDS
@pytest.mark.parametrize("is_parallel", [False, True])
def test_an_exception_stops_the_run_and_arrives_intact(is_parallel, backend):
    error, calls = KeyError("mine", 5), []

    @tenon.register_function
    def fragile(i):
        calls.append(i)
        if len(calls) >= 50:
            raise error

    s, out = calling("fragile", 100_000)
    if is_parallel:
        s[out].parallel(out.axes[0])
    kernel = tk.build(s, threads=4, backend=backend)
    for _ in range(2):
        with pytest.raises(KeyError) as caught:
            kernel()
        assert caught.value is error
        assert caught.traceback[-1].name == "fragile"
    assert len(calls) < 60


def test_a_result_of_the_wrong_kind_is_an_error():
    for result, message in [(0.5, "a float, expected an integer"), ([], "expected a number")]:
        tenon.register_function("odd", lambda i, result=result: result)
        with refuses(rf"test_host_functions.py:\d+: the host function 'odd' failed.*{message}"):
            tk.build(calling("odd")[0])()


def test_a_missing_callee_is_a_load_error(tmp_path):
    with refuses("host function 'absent' is not registered"):
        tk.build(calling("absent")[0])
    kernel = tk.build(calling("absent")[0], imports=["absent"])
    kernel.save(tmp_path / "k.tenon")
    with refuses("'absent' is not registered"):
        tenon.load(tmp_path / "k.tenon")
    tenon.register_function("absent", lambda i: i)
    assert_array_equal(kernel(), np.arange(20))


def test_a_module_keeps_the_callee_that_it_found():
    tenon.register_function("f", lambda i: 1)
    first = tk.build(calling("f")[0])
    tenon.register_function("f", lambda i: 2)
    second = tk.build(calling("f")[0])
    assert tenon.unregister_function("f")
    assert (first()[0], second()[0]) == (1, 2)


def test_no_schedule_repeats_a_call():
    _, called = calling("f")
    out = tk.compute((19,), lambda i: called[i] + called[i + 1])
    s = tk.Schedule([], [out])
    for step in (
        s[called].inline,
        lambda: s[called].split(called.axes[0], 3, tail="overlap"),
        lambda: s[called].compute_at(out, out.axes[0]),
        lambda: tk.tune(s, 1),
    ):
        with refuses("calls? the host"):
            step()


def test_trace_prints_and_passes_its_value_on(capsys):
    a = tk.placeholder((2,), F32)
    out = tk.compute((2,), lambda i: 2 * tk.trace("a at", i, "is", a[i]))
    assert_array_equal(tk.build(tk.Schedule([a], [out]))(np.float32([1.5, -2])), [3, -4])
    assert capsys.readouterr().out == "a at 0 is 1.5\na at 1 is -2.0\n"


def custom(name, x, *others, effects=False, **attributes):
    result = jax.ShapeDtypeStruct(x.shape, x.dtype)
    return jax.ffi.ffi_call(name, result, has_side_effect=effects)(x, *others, **attributes)


@pytest.mark.parametrize("backend", ["native", "portable", "reference"])
def test_a_custom_call_reaches_a_registered_function(backend):
    tenon.register_function("scale", lambda x, by, label: x * by + len(label))
    model = jax.jit(lambda x: custom("scale", x + 1, label="abc", by=np.float32(2)) - 1)
    x = floats(3, 4)
    assert_array_equal(tenon.compile(model.lower(x), backend=backend).main(x), 2 * (x + 1) + 2)


def test_calls_with_side_effects_all_run_in_order():
    seen = []
    tenon.register_function("log", lambda x: seen.append(int(x)) or x)

    def model(x):
        for _ in range(2):
            custom("log", x, effects=True)
        return jax.lax.fori_loop(0, 3, lambda i, y: (custom("log", i, effects=True), y + 1)[1], x)

    assert tenon.compile(jax.jit(model).lower(np.int32(9))).main(9) == 12
    assert seen == [9, 9, 0, 1, 2]


@BACKENDS
@pytest.mark.parametrize(
    ("dtype", "stored", "fitting", "misfits"),
    [
        (tk.Int(5), "i1", [-16, 15], [16, -17]),
        (tk.UFixed(12, 4), "u2", [0, 4095], [4096]),
        (tk.Int(70), "u8", [-(2**69), 2**69 - 1], [2**69, -(2**69) - 1]),
        (tk.Int(192), "u8", [-(2**191), 2**191 - 1], [2**191, -(2**191) - 1]),
        (tk.UInt(130), "u8", [0, 2**130 - 1], [2**130, 2**200]),
    ],
)
def test_a_model_cannot_pass_a_kernel_what_its_type_cannot_hold(
    dtype, stored, fitting, misfits, backend
):
    def encode(numbers):
        if dtype.bits <= 64:
            return np.array(numbers, stored)
        size = 16 if dtype.bits <= 128 else 32
        data = b"".join(x.to_bytes(size, "little", signed=True) for x in numbers)
        return np.frombuffer(data, stored).reshape(len(numbers), -1)

    a = tk.placeholder((tk.var("n"),), dtype, "a")
    kernel = tk.build(tk.Schedule([a], [tk.compute(a.shape, lambda i: a[i])]))
    model = jax.jit(lambda x: jax.lax.fori_loop(0, 2, lambda _, y: custom("copy", y), x))
    with jax.enable_x64():
        lowered = model.lower(encode(fitting))
    module = tenon.compile(lowered, kernels={"copy": kernel}, backend=backend)
    for misfit in misfits:
        with pytest.raises(tenon.Error, match="as a of the kernel @copy is outside the range of"):
            module.main(encode([0, misfit]))
    assert_array_equal(module.main(encode(fitting)), encode(fitting))


@BACKENDS
def test_a_kernel_replaces_one_op_of_a_model(backend, tmp_path):
    product = tk.build(matmul(tk.var("m"), 48, 48)[0])
    x, w = floats(70, 48), floats(48, 48)
    model = jax.jit(lambda x, w: jax.nn.relu(custom("product", custom("product", x + 1, w), w)))
    (rows,) = jax.export.symbolic_shape("rows")
    checks = [jax.export.DisabledSafetyCheck.custom_call("product")]
    exported = jax.export.export(model, disabled_checks=checks)(
        jax.ShapeDtypeStruct((rows, 48), x.dtype), w
    )
    module = tenon.compile(exported, {"w": w}, kernels={"product": product}, backend=backend)
    module.save(tmp_path / "m.tenon")
    alone = tenon.load(tmp_path / "m.tenon", {"w": w}, guard=True, backend=backend)
    assert_array_equal(alone.main(x), np.maximum((x + 1) @ w @ w, 0))

    tenon.register_function("product", product)
    assert "custom_call" in tenon.emit(model.lower(x, w), "graph")
    assert tenon.registered_functions()["product"] == 0
    with refuses("the kernel's b"):
        tenon.compile(model.lower(x, floats(48, 50)))


def test_an_unknown_target_is_refused_unless_it_is_an_import():
    lowered = jax.jit(lambda x: custom("later", x)).lower(floats(2))
    with refuses("@later is not a target that Tenon offers, a registered function or a declared"):
        tenon.compile(lowered)
    with refuses("custom_call @later is not a target"):
        tenon.compile(jax.jit(lambda x: custom("later", x, effects=True)).lower(floats(2)))
    module = tenon.compile(lowered, imports=["later"])
    tenon.register_function("later", lambda x: x[:1])
    with refuses(r"returned float32\[1\], expected float32\[2\]"):
        module.main(floats(2))


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    path = tmp_path_factory.mktemp("plugin") / "plugin.so"
    source = ROOT / "examples" / "kernels" / "plugin.c"
    subprocess.run(
        [
            "clang-22",
            "-shared",
            "-fPIC",
            "-Wall",
            "-Werror",
            f"-I{ROOT}/include",
            source,
            "-o",
            path,
        ],
        check=True,
    )
    return path


def test_python_loads_a_plugin(plugin, tmp_path):
    tenon.load_plugin(plugin)
    assert_array_equal(
        tk.build(tk.Schedule([], [tk.compute((4,), lambda i: tk.call("collatz_steps", i + 1))]))(),
        [0, 1, 7, 2],
    )
    with refuses("'collatz_steps' failed: it takes one positive integer"):
        tk.build(calling("collatz_steps")[0])()
    with refuses(r"none\.so: cannot load it"):
        tenon.load_plugin(tmp_path / "none.so")


def test_the_commands_take_plugins_and_imports(plugin, build, tmp_path):
    def command(program, *words):
        done = subprocess.run(
            [build / program, *words], cwd=tmp_path, capture_output=True, text=True, check=False
        )
        return done.returncode, done.stdout + done.stderr

    lowered = jax.jit(lambda x: custom("twice", custom("reverse", x))).lower(floats(3))
    (tmp_path / "m.mlir").write_text(lowered.as_text())
    a = tk.placeholder((tk.var(),), F32)
    tk.build(tk.Schedule([a], [tk.compute(a.shape, lambda i: 2 * a[i])])).save(
        tmp_path / "twice.tenon"
    )
    call = ["--input=3xf32=1,2,3", "--expect=3xf32=6,4,2", "--plugin=twice.tenon"]

    assert command("tenon", "run", "m.mlir", *call, "--plugin", plugin)[0] == 0
    status, output = command("tenon", "compile", "m.mlir", "-o", "m.tenon", "--import=twice")
    assert (status, "@reverse is not a target" in output) == (1, True)
    assert (
        command(
            "tenon", "compile", "m.mlir", "-o", "m.tenon", "--import=twice", "--import=reverse"
        )[0]
        == 0
    )
    assert "import reverse" in command("tenon-run", "inspect", "m.tenon")[1]
    status, output = command("tenon-run", "run", "m.tenon", *call)
    assert (status, "'reverse' is not registered" in output) == (1, True)
    assert command("tenon-run", "run", "m.tenon", *call, "--plugin", plugin)[0] == 0
    assert command("tenon-run", "run", "m.tenon", "--plugin=m.mlir")[0] == 1


@BACKENDS
def test_a_stored_module_with_host_calls_still_runs(backend):
    """It computes `describe("row", i, a[i], a)` for each i, with `a` in Fixed(12, 4)."""
    tenon.register_function("describe", lambda text, i, x, a: len(text) + 10 * i + x * len(a))
    module = tenon.load(Path(__file__).parent / "samples" / "describe-v2.tenon", backend=backend)
    assert_array_equal(module.main(np.array([0.5, -1.25])), [4, 10.5])
