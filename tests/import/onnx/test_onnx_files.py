"""ONNX models as files: names, external data, saving, and what is wrong with them."""

import os
import pickle
import subprocess
import sys

import numpy as np
import onnx
import pytest
from commands import tenon as command
from commands import tenon_run
from onnx import TensorProto, helper

import tenon
from onnx_graphs import Graph, assert_same, ints, noise

X, W = noise(3, 40), noise(40, 50)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    (tmp_path / "folder").mkdir()
    monkeypatch.chdir(tmp_path / "folder")


def layer(weight=W):
    g = Graph()
    product = g.op("MatMul", g.input("input.1", X, ["batch", 40]), weight, name="dense")
    g.nodes.append(helper.make_node("Add", [product, g.input("shift", np.float32(2))], ["logits"]))
    g.nodes.append(helper.make_node("ArgMax", ["logits"], ["best"], axis=1, keepdims=0))
    return g.model("logits", "best")


def expected(weight=W):
    return X @ weight + 2, (X @ weight).argmax(1)


def save_external(path="model.onnx"):
    onnx.save(layer(), path, save_as_external_data=True, location="data", size_threshold=0)


def test_inputs_and_results_keep_their_names_in_python():
    main = tenon.compile(layer()).main
    assert (main.input_names, main.result_names) == (["input.1", "shift"], ["logits", "best"])
    assert "input.1: f32[batch, 40]" in repr(main)
    results = pickle.loads(pickle.dumps(main(shift=2.0, **{"input.1": X})))
    assert_same((results.logits, results["best"]), expected())
    assert_same(main(X, shift=2.0), expected())
    with pytest.raises(tenon.Error, match="no input named shfit"):
        main(X, shfit=2.0)
    with pytest.raises(tenon.Error, match=r"\(input.1\) of main is given twice"):
        main(X, **{"input.1": X})
    with pytest.raises(tenon.Error, match="given 1 input, expected 2"):
        main(shift=2.0)


def test_inputs_and_results_keep_their_names_on_the_command_line():
    save_external()
    np.save("x.npy", X)
    command("compile", "model.onnx", "-o", "model.tenon").succeeds()
    os.remove("data")
    inputs = ["--input", "shift=f32=2", "--input", "input.1=x.npy"]
    printed = tenon_run("run", "model.tenon", *inputs, "--output", "best=best.npy").succeeds()
    assert printed.startswith("3x50xf32=")
    np.testing.assert_array_equal(np.load("best.npy"), expected()[1])
    tenon_run("run", "model.tenon", *inputs[:2], *inputs[:2]).fails("--input names shift twice")
    tenon_run("run", "model.tenon", *inputs[:3], "inptu=x.npy").fails("can name: input.1, shift")


@pytest.mark.parametrize("source", ["path", "external", "bytes", "constants"])
def test_a_saved_module_has_the_weights(source):
    onnx.save(layer(), "path")
    save_external("external")
    if source == "constants":
        module = tenon.compile(tenon.emit("external", "module"))
    else:
        module = tenon.compile(layer().SerializeToString() if source == "bytes" else source)
    for name in ("path", "external", "data"):
        os.remove(name)
    module.save("saved.tenon")
    assert_same(tenon.load("saved.tenon").main(X, 2.0), expected())


def test_a_model_that_was_overwritten_is_saved_with_its_own_weights():
    onnx.save(layer(), "model.onnx")
    module = tenon.compile("model.onnx")
    onnx.save(layer(-W), "model.onnx")
    module.save("saved.tenon")
    assert_same(tenon.load("saved.tenon").main(X, 2.0), expected())


def test_models_in_one_module_share_only_weights_that_are_equal():
    for name, weight in {"a": W, "b": W, "c": -W}.items():
        onnx.save(layer(weight), name)
    module = tenon.compile({name: name for name in "abc"})
    assert_same(module.b(X, 2.0), expected())
    assert_same(module.c(X, 2.0), expected(-W))
    both = command("inspect", "a=a", "b=b", "--json").json()["memory"]["weights_bytes"]
    assert both == command("inspect", "a", "--json").json()["memory"]["weights_bytes"]


def test_every_command_reads_a_model():
    save_external()
    onnx.save(layer(), "inline.onnx")
    inputs = ["--input", "3x40xf32=0.5", "--input", "f32=2"]
    command("verify", "model.onnx").succeeds()
    assert command("diff", "model.onnx", *inputs).status == 0
    with open("inline.onnx", "rb") as file:
        piped = command("run", "-", *inputs, stdin=file.read()).succeeds()
    assert piped == command("run", "model.onnx", *inputs).succeeds()
    command("run", "model.onnx", "--backend=reference", *inputs).succeeds()
    command("compile", "model.onnx", "--emit=object", "-o", "model.o").succeeds()
    command("compile", "model.onnx", "-o", "data").fails("would overwrite", status=2)


def test_a_model_past_two_gigabytes_is_not_read_whole():
    rows, width = 150_000, 4096
    with open("table", "wb") as file:  # with a hole, which takes no room on the disk
        file.seek((rows - 1) * width * 4)
        file.write(noise(width).tobytes())
    table = TensorProto(name="table", data_type=TensorProto.FLOAT, dims=[rows, width])
    table.data_location = TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table")
    g = Graph()
    g.initializers.append(table)
    onnx.save(g.model(g.op("Gather", "table", g.input("rows", ints(0, 0)))), "large.onnx")
    script = (
        "import numpy, resource, tenon\n"
        "numpy.save('rows.npy', tenon.compile('large.onnx').main(numpy.array([5, -1])))\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    peak = 1024 * int(subprocess.check_output([sys.executable, "-c", script]))
    np.testing.assert_array_equal(np.load("rows.npy"), [np.zeros(width), noise(width)])
    assert peak < 1.15 * rows * width * 4


def relocate(location):
    model = onnx.load("model.onnx", load_external_data=False)
    entries = model.graph.initializer[0].external_data
    next(entry for entry in entries if entry.key == "location").value = location
    with open("model.onnx", "wb") as file:
        file.write(model.SerializeToString())


@pytest.mark.parametrize("way", ["up", "absolute", "link", "linked folder"])
def test_external_data_outside_the_folder_is_refused(way):
    save_external()
    os.rename("data", "../data")
    os.symlink("../data", "link")
    os.symlink("..", "parent")
    places = {"up": "sub/../../data", "link": "link", "linked folder": "parent/data"}
    relocate(places.get(way, os.path.abspath("../data")))
    for verb in ("inspect", "verify"):
        command(verb, "model.onnx").fails("model.onnx", "'vw0'", "outside the model's folder")


def test_a_hub_cache_may_link_to_both_files():
    save_external()
    os.mkdir("../snapshot")
    for name in ("model.onnx", "data"):
        os.rename(name, f"blob-{name}")
        os.symlink(f"../folder/blob-{name}", f"../snapshot/{name}")
    assert_same(tenon.compile("../snapshot/model.onnx").main(X, 2.0), expected())


def test_missing_external_data_is_named():
    save_external()
    with pytest.raises(tenon.Error, match="only if the model is given by its path"):
        tenon.compile(onnx.load("model.onnx", load_external_data=False))
    os.truncate("data", 100)
    command("inspect", "model.onnx").fails("data is cut short", "'vw0' takes 8000")
    os.remove("data")
    command("inspect", "model.onnx").fails("'vw0'", "folder/data", "No such file")


def test_a_model_that_is_cut_anywhere_names_its_file():
    whole = layer(noise(40, 2)).SerializeToString()
    last_opset = len(helper.make_opsetid("com.microsoft", 1).SerializeToString()) + 2
    for size in set(range(1, len(whole))) - {len(whole) - last_opset}:
        with open("cut.onnx", "wb") as file:
            file.write(whole[:size])
        with pytest.raises(tenon.Error, match=r"cut.onnx: error: the ONNX model is cut short"):
            tenon.compile("cut.onnx")


def test_unsupported_ops_are_listed_together():
    inner = Graph(prefix="inner")
    body = inner.graph(inner.op("ImageDecoder", "x"))
    g = Graph()
    x = g.op(
        "Frobnicate",
        g.op("Frobnicate", g.input("x", X), name="first", domain="acme"),
        domain="acme",
    )
    y = g.op("If", g.op("Relu", x, power=2), then_branch=body, else_branch=body)
    with pytest.raises(tenon.Error) as raised:
        tenon.compile(g.model(y))
    assert str(raised.value).splitlines()[1:] == [
        "  ImageDecoder, in the node that makes 'inner0_0' and 1 more",
        "  Relu with the attribute power, in the node that makes 'v2_0'",
        "  acme.Frobnicate, in the node named 'first' and 1 more",
    ]


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "complaint"),
    [
        ("MatMul", ["x", noise(41, 5)], {}, "the sizes 40 and 41 differ"),
        ("Add", ["x", ints(1)], {}, "cannot add elements of type f32 and i64"),
        ("Add", ["x", noise(7)], {}, "cannot broadcast"),
        ("Add", ["x", "nowhere"], {}, "names 'nowhere', which is no input"),
        ("Add", ["x"], {}, "lacks its input 1"),
        ("Reshape", ["x", ints(7, -1)], {}, "gives 120 elements a shape that holds 119"),
        ("Transpose", ["x"], {"perm": [0, 0]}, "names axis 0 twice"),
        ("Concat", ["x", noise(3)], {"axis": 0}, "rank 2 and 1"),
        ("Conv", ["x", noise(4, 3, 3)], {}, "an input of rank 2 and a kernel of rank 3"),
        ("Gather", ["x", ints(3)], {}, "index 3, which is out of range"),
        ("Cast", ["x"], {"to": 99}, "element type number 99"),
        ("Expand", ["x", ints(2**40, 2**40, 1, 1)], {}, "does not fit in 64 bits"),
    ],
)
def test_an_inconsistent_node_is_named(op, inputs, attributes, complaint):
    g = Graph()
    g.input("x", X)
    with pytest.raises(tenon.Error, match=rf"node 'culprit' \({op}\) .*{complaint}"):
        tenon.compile(g.model(g.op(op, *inputs, name="culprit", **attributes)))


def test_inputs_that_do_not_fit_together_name_the_node():
    g = Graph()
    y = g.op(
        "Add",
        g.input("a", X, ["n", 40]),
        g.op("Slice", noise(8, 40), ints(0), g.op("Shape", "a", end=1)),
        name="positions",
    )
    with pytest.raises(tenon.Error, match=r"node 'positions' \(Add\) .* the sizes 9 and 8 differ"):
        tenon.compile(g.model(y)).main(noise(9, 40))
