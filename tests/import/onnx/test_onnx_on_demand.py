"""How a module gets its specializations, keeps them, and finds weights for them."""

import copy
import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon
from onnx_graphs import Graph, assert_same, ints, noise, onnx_runtime, parse

BACKENDS = ["native", "reference"]
ADD = parse("g (float[a] x, float[b] y) => (z) { z = Add(x, y) }")
SQUEEZE = parse("g (float[1,1,1,1,1,n] x, int64[k] axes) => (y) { y = Squeeze(x, axes) }")
USUAL, UNUSUAL = {"x": noise(3), "y": noise(3)}, {"x": noise(3), "y": noise(1)}


def layers(width=40, **defaults):
    """A product, a derived weight, and a weight that only a mask of one row reaches."""
    g = Graph()
    x, mask = g.input("x", noise(2, width), ["n", width]), g.input("m", noise(2, 1), ["k", 1])
    scale = g.op("Mul", noise(width, width, seed=1), noise(width, seed=2))
    y = g.op("Add", g.op("MatMul", g.op("MatMul", x, noise(width, width)), scale), mask)
    model = g.model(y)
    for name in defaults:
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, 1, defaults[name].shape))
    return model, {"x": noise(3, width), "m": noise(1, 1)}


def saved(module, tmp_path, **options):
    module.save(tmp_path / "saved.tenon")
    return tenon.load(tmp_path / "saved.tenon", **options)


def test_a_loaded_module_has_only_the_specializations_that_were_made(tmp_path):
    module = tenon.compile(ADD)
    with pytest.raises(tenon.Error, match=r"tenon compile MODEL --example 'x=\[3\] y=\[1\]'"):
        saved(module, tmp_path).main(**UNUSUAL)
    module.main(**UNUSUAL)
    x, y = noise(7), noise(1)
    np.testing.assert_array_equal(saved(module, tmp_path).main(x, y), x + y)


@pytest.mark.parametrize("targets", [None, "portable"])
def test_examples_ask_for_specializations(targets, tmp_path):
    x = noise(1, 1, 1, 1, 1, 3)
    module = tenon.compile(SQUEEZE, targets=targets, examples=[{"x": x, "axes": ints(0, 2)}])
    assert saved(module, tmp_path).main(x, ints(0, 2)).shape == (1, 1, 1, 3)


def test_examples_are_by_function_if_there_are_several(tmp_path):
    module = tenon.compile({"a": ADD, "b": ADD}, examples={"b": [UNUSUAL]})
    loaded = saved(module, tmp_path)
    loaded.b(**UNUSUAL)
    with pytest.raises(tenon.Error, match=r"a=MODEL --example 'a: x="):
        loaded.a(**UNUSUAL)
    for wrong in ([UNUSUAL], {"c": [UNUSUAL]}, {"a": UNUSUAL}):
        with pytest.raises(tenon.Error, match="examples"):
            tenon.compile({"a": ADD, "b": ADD}, examples=wrong)
    with pytest.raises(tenon.Error, match="only an ONNX model takes examples"):
        tenon.compile("func.func @main() { return }", examples=[{}])


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_invalid_call_is_an_error_without_the_note(backend):
    module = tenon.compile(ADD, backend=backend)
    with pytest.raises(tenon.Error, match="broadcast") as caught:
        module.main(noise(3), noise(2))
    assert "--example" not in str(caught.value)
    assert module.main(**USUAL).shape == (3,)


def test_a_module_of_stubs_is_not_emitted():
    with pytest.raises(tenon.Error, match=r"(?s)Squeeze.*--example"):
        tenon.emit(SQUEEZE, "module")


def test_the_specialization_used_longest_ago_is_dropped(tmp_path):
    model = parse("""g (float[n] x, int64[1] step) => (y) <int64[1] a = {0}, int64[1] b = {99}> {
        y = Slice(x, a, b, a, step) }""")
    module, x = tenon.compile(model, backend="portable"), noise(40)
    for step in range(1, 19):
        np.testing.assert_array_equal(module.main(x, ints(step)), x[::step])
        module.main(x, ints(1))
    loaded = saved(module, tmp_path)
    for step in (1, 4, 18):
        np.testing.assert_array_equal(loaded.main(x, ints(step)), x[::step])
    with pytest.raises(tenon.Error, match="--example"):
        loaded.main(x, ints(3))
    np.testing.assert_array_equal(module.main(x, ints(3)), x[::3])


@pytest.mark.parametrize("backend", BACKENDS)
def test_threads_specialize_while_others_call(backend):
    module, x = tenon.compile(SQUEEZE, backend=backend), noise(1, 1, 1, 1, 1, 3)

    def work(count):
        return {module.main(x, np.arange(count)).shape for _ in range(50)}

    counts = [1, 2, 3] * 3
    with ThreadPoolExecutor(len(counts)) as pool:
        assert list(pool.map(work, counts)) == [{x.shape[count:]} for count in counts]


@pytest.mark.parametrize("backend", BACKENDS)
def test_random_numbers_go_on_across_a_specialization(backend):
    model = parse("""g (float[a] x, float[b] y) => (z, r) {
        z = Add(x, y)
        r = RandomUniformLike(x) }""")

    def draws(**options):
        module = tenon.compile(model, seed=1, backend=backend, **options)
        return [module.main(**feed).r.tolist() for feed in (USUAL, UNUSUAL, USUAL)]

    first, second, third = draws()
    assert first != second != third != first
    assert draws(examples=[UNUSUAL]) == [first, second, third]


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_copy_goes_on_specializing(backend):
    model, feed = layers(vw0=noise(40, 40))
    module = tenon.compile(model, backend=backend)
    module.main(**feed)
    for twin in (pickle.loads(pickle.dumps(module)), copy.deepcopy(module)):
        for inputs in (feed, feed | {"vw0": noise(40, 40, seed=7)}):
            assert_same(twin.main(**inputs), onnx_runtime(model).run(None, inputs))


@pytest.mark.parametrize("backend", BACKENDS)
def test_keywords_override_defaults(backend, tmp_path):
    model = parse("""g (float[n] x, float a, float[2] b) => (y)
        <float a = {2}, float[2] b = {1, 1}> {
        s = ReduceSum<keepdims=0>(b)
        t = Mul(x, a)
        y = Add(t, s) }""")
    module, x, b = tenon.compile(model, backend=backend), noise(3), np.float32([3, 4])
    np.testing.assert_allclose(module.main(x), 2 * x + 2, 1e-6)
    np.testing.assert_allclose(module.main(x, a=5.0), 5 * x + 2, 1e-6)
    np.testing.assert_allclose(module.main(b=b, x=x, a=np.float32(1)), x + 7, 1e-6)
    with pytest.raises(tenon.Error, match="no input named c"):
        module.main(x, c=b)
    with pytest.raises(tenon.Error, match="given 0 inputs"):
        module.main(a=1.0)
    if backend == "native":
        loaded = saved(module, tmp_path)
        assert list(loaded.functions) == ["main"]
        np.testing.assert_allclose(loaded.main(x, a=5.0), 5 * x + 2, 1e-6)
        with pytest.raises(tenon.Error, match="among the examples"):
            loaded.main(x, b=b)


@pytest.mark.parametrize("fate", [os.remove, lambda path: path.write_bytes(b"other")])
def test_a_small_model_needs_its_file_no_more(fate, tmp_path):
    model, feed = layers(vw0=noise(40, 40))
    onnx.save(model, tmp_path / "m.onnx")
    module = tenon.compile(tmp_path / "m.onnx", guard=True)
    fate(tmp_path / "m.onnx")
    for inputs in (feed, feed | {"vw0": noise(40, 40, seed=7)}):
        assert_same(module.main(**inputs), onnx_runtime(model).run(None, inputs))


def test_a_large_model_may_be_removed_but_not_overwritten_if_it_is_read_again(tmp_path):
    model, feed = layers(1100, vw1=noise(1100))
    other = feed | {"vw1": noise(1100, seed=7)}
    modules = []
    for name in ("removed.onnx", "overwritten.onnx"):
        onnx.save(model, tmp_path / name)
        modules.append(tenon.compile(tmp_path / name))
    os.remove(tmp_path / "removed.onnx")
    (tmp_path / "overwritten.onnx").write_bytes(b"other")
    peer = onnx_runtime(model)
    assert_same(modules[0].main(**other), peer.run(None, other), 1e-4)
    assert_same(modules[1].main(**feed), peer.run(None, feed), 1e-4)
    with pytest.raises(tenon.Error, match=r"overwritten\.onnx has changed"):
        modules[1].main(**other)


def test_a_large_model_may_be_touched(tmp_path):
    model, feed = layers(1100, vw1=noise(1100))
    onnx.save(model, tmp_path / "m.onnx")
    module = tenon.compile(tmp_path / "m.onnx")
    os.utime(tmp_path / "m.onnx", (1, 1))
    feed["vw1"] = noise(1100, seed=7)
    assert_same(module.main(**feed), onnx_runtime(model).run(None, feed), 1e-4)


def test_weights_that_no_code_reads_yet_outlive_their_file(tmp_path):
    model = parse("g (float[] x) => (y) { scaled = Mul(w, s)  y = MatMul(x, scaled) }")
    for name, value in {"w": noise(1100, 1100), "s": noise(1100)}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    onnx.save(model, tmp_path / "m.onnx")
    module = tenon.compile(tmp_path / "m.onnx")
    (tmp_path / "m.onnx").write_bytes(b"other")
    for x in (noise(2, 1100), noise(2, 3, 1100)):
        assert_same(module.main(x), onnx_runtime(model).run(None, {"x": x}), 1e-4)


@pytest.mark.parametrize(("quantize", "tolerance"), [(None, 1e-5), ("int8", 0.03), ("int4", 0.3)])
@pytest.mark.parametrize("transposed", [0, 1])
def test_a_weight_is_unpacked_for_code_that_derives_another(transposed, quantize, tolerance):
    model = parse(f"""g (float[3,70] x, bool flag) => (y) <bool flag = {{1}}> {{
        y = If(flag) <
          then_branch = a () => (plain) {{ plain = Gemm<transB={transposed}>(x, w) }},
          else_branch = b () => (other) {{ bent = Tanh(w)
                                           other = Gemm<transB={transposed}>(x, bent) }}> }}""")
    w = noise(50, 70) if transposed else noise(70, 50)
    model.graph.initializer.append(onnx.numpy_helper.from_array(w, "w"))
    module, peer = tenon.compile(model, quantize=quantize), onnx_runtime(model)
    assert not module._executable.loaded.kept_weights()
    for overrides in ({}, {"flag": np.array(False)}):
        inputs = {"x": noise(3, 70), **overrides}
        assert_same(module.main(**inputs), peer.run(None, inputs), tolerance)


@pytest.mark.full
def test_editions_share_their_weights_and_old_code_goes():
    def resident_bytes():
        pages = Path("/proc/self/statm").read_text().split()
        return (int(pages[1]) - int(pages[2])) * os.sysconf("SC_PAGE_SIZE")

    def code_mappings():
        return Path("/proc/self/maps").read_text().count(" r-xp 00000000 00:00 0")

    g = Graph()
    product = g.op("MatMul", g.input("x", noise(1, 1, 1, 3000)), noise(3000, 3000))
    module = tenon.compile(g.model(g.op("Squeeze", product, g.input("axes", ints(0)))))
    module.main(**g.feeds)
    before, mappings = resident_bytes(), code_mappings()
    for axis in (1, 2, -2, -3):
        module.main(g.feeds["x"], ints(axis))
    assert resident_bytes() - before < 18e6  # half of the weight
    assert 0 < code_mappings() <= mappings


def test_the_bytes_of_a_model_are_let_go():
    model, feed = layers()
    contents = model.SerializeToString()
    references = sys.getrefcount(contents)
    module = tenon.compile(contents)
    assert sys.getrefcount(contents) == references
    assert_same(module.main(**feed), onnx_runtime(model).run(None, feed))


@pytest.mark.parametrize("backend", BACKENDS)
def test_dims_fix_sizes(backend):
    module = tenon.compile(ADD, dims={"a": 3, "b": 1}, backend=backend)
    assert "main(x: f32[3], y: f32[1]) -> (f32[3])" in repr(module.main)
    np.testing.assert_array_equal(module.main(**UNUSUAL), UNUSUAL["x"] + UNUSUAL["y"])
    with pytest.raises(tenon.Error, match=r"expected f32\[1\]"):
        module.main(**USUAL)
    with pytest.raises(tenon.Error, match="no symbolic size 'c'; the program has a, b"):
        tenon.compile(parse("g (float[a,b] x) => (y) { y = Neg(x) }"), dims={"c": 1})
    with pytest.raises(tenon.Error, match="broadcast"):
        tenon.compile(ADD, dims={"a": 3, "b": 2})
