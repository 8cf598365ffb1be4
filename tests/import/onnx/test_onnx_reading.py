"""Files as tools write them: out of order, sparse, with duplicates, and with weights anywhere."""

import os
import random
import resource

import numpy as np
import onnx
import pytest
from commands import tenon as command
from onnx import helper, numpy_helper

import tenon
from onnx_graphs import Graph, assert_same, check, ints, noise, parse

X = noise(3, 40)


def shuffle(nodes, seed):
    mixed = [onnx.NodeProto.FromString(node.SerializeToString()) for node in nodes]
    random.Random(seed).shuffle(mixed)
    del nodes[:]
    nodes.extend(mixed)
    for attribute in (a for node in nodes for a in node.attribute):
        if attribute.HasField("g"):
            shuffle(attribute.g.node, seed)


@pytest.mark.parametrize("seed", range(4))
def test_nodes_may_be_in_any_order_in_graphs_and_functions(seed):
    model = parse("""
        g (float[3,40] x, bool c) => (float[3,40] y) {
          a = Neg(x)
          b = local.Twice(a)
          e = Exp(x)
          y = If(c) <
            then_branch = t () => (float[3,40] r) { p = Abs(a)  q = Sqrt(p)  r = Add(q, x) },
            else_branch = f () => (float[3,40] s) {
              n = Not(c)
              s = If(n) <then_branch = tt () => (float[3,40] u) { u = Mul(b, x) },
                         else_branch = ff () => (float[3,40] v) { v = Identity(e) }> }>
        }
        <domain: "local", opset_import: ["": 21]>
        Twice (i) => (o) { j = Sin(i)  k = Cos(j)  o = Add(k, k) }""")
    shuffle(model.graph.node, seed)
    shuffle(model.functions[0].node, seed)
    main = tenon.compile(model).main
    assert_same(main(X, True), [np.sqrt(np.abs(X)) + X])
    assert_same(main(X, False), [2 * np.cos(np.sin(-X)) * X])


def test_a_long_chain_may_be_backwards():
    g = Graph()
    y = g.input("x", X)
    for _ in range(60_000):
        y = g.op("Identity", y)
    g.nodes.reverse()
    assert_same(tenon.compile(g.model(y)).main(X), [X])


@pytest.mark.parametrize(
    "closing",
    [
        "b = Neg(a)",
        "b = If(c) <then_branch = t () => (float r) { r = Neg(a) },"
        "           else_branch = f () => (float s) { s = Neg(x) }>",
    ],
)
def test_a_cycle_names_one_of_its_nodes(closing):
    model = parse(f"g (float x, bool c) => (float y) {{ y = Abs(a)  a = Add(x, b)  {closing} }}")
    with pytest.raises(tenon.Error, match="has a cycle: the Add that makes 'a' depends on its own"):
        tenon.compile(model)


def constant(name, array):
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(array))


@pytest.mark.parametrize("width", [2, 500])
@pytest.mark.parametrize("kinds", ["ii", "ic", "cc"])
def test_the_last_initializer_or_constant_of_a_name_counts(kinds, width):
    g = Graph()
    y = g.op("MatMul", g.input("x", X), "w")
    for seed, kind in enumerate(kinds):
        weight = noise(40, width, seed=seed)
        if kind == "i":
            g.initializers.append(numpy_helper.from_array(weight, "w"))
        else:
            g.nodes.append(constant("w", weight))
    assert_same(tenon.compile(g.model(y)).main(X), [X @ weight])


def test_a_result_may_be_listed_twice_and_the_standard_domain_may_have_its_name():
    g = Graph()
    y = g.op("Softmax", g.input("x", noise(2, 3, 4)), domain="ai.onnx")
    model = g.model(y, y)
    model.opset_import[0].CopyFrom(helper.make_opsetid("ai.onnx", 11))
    check(model, [g.feeds])


def sparse(indices, shape=(3, 40)):
    values = numpy_helper.from_array(noise(len(indices)), "s")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(indices), shape)


def adding(tensor, is_constant=False):
    g = Graph()
    model = g.model(g.op("Add", g.input("x", X), "s"))
    if is_constant:
        model.graph.node.append(helper.make_node("Constant", [], ["s"], sparse_value=tensor))
    else:
        model.graph.sparse_initializer.append(tensor)
    return model


@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize("indices", [ints(1, 7, 119), ints([0, 3], [2, 39]), ints()])
def test_a_sparse_tensor_is_zero_elsewhere(indices, is_constant):
    check(adding(sparse(indices), is_constant), [{"x": X}])


@pytest.mark.parametrize(
    ("tensor", "complaint"),
    [
        (sparse(ints(120)), "index 120, which is out of range for a size of 120"),
        (sparse(ints([1, -1])), "index -1, which is out of range for a size of 40"),
        (sparse(ints([1, 1, 1])), r"1 values with indices of shape \[1, 3\]"),
        (sparse(ints(0), [2**20, 2**20]), "would take more than"),
    ],
)
def test_a_faulty_sparse_tensor_is_named(tensor, complaint):
    with pytest.raises(tenon.Error, match=f"'s' is sparse, and .*{complaint}"):
        tenon.compile(adding(tensor))


@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize("distinct", [1, 2])
def test_weights_in_branches_stay_in_the_file_and_equal_ones_are_shared(
    distinct, is_constant, tmp_path
):
    weights = [noise(40, 1600, seed=seed % distinct) for seed in range(2)]
    branches = {}
    for side, weight in zip(["then_branch", "else_branch"], weights, strict=True):
        inner = Graph(prefix=side)
        if is_constant:
            inner.nodes.append(constant("w", weight))
        else:
            inner.initializers.append(numpy_helper.from_array(weight, "w"))
        branches[side] = inner.graph(inner.op("MatMul", "x", "w"))
    g = Graph()
    g.input("x", noise(20, 40))
    path = tmp_path / "model.onnx"
    onnx.save(g.model(g.op("If", g.input("c", np.array(True)), **branches)), path)
    main = tenon.compile(path).main
    for taken, weight in zip([True, False], weights, strict=True):
        assert_same(main(noise(20, 40), taken), [noise(20, 40) @ weight])
    memory = command("inspect", path, "--json").json()["memory"]
    assert memory["weights_bytes"] == pytest.approx(distinct * weight.nbytes, rel=0.02)
    assert len(tenon.emit(path, "graph")) < weight.nbytes / 10


def test_a_weight_that_is_never_reached_takes_no_memory(tmp_path):
    taken, other = Graph(prefix="taken"), Graph(prefix="other")
    g = Graph()
    x = g.input("x", X)
    y = g.op(
        "If",
        np.array(True),
        then_branch=taken.graph(taken.op("Neg", x)),
        else_branch=other.graph(other.op("MatMul", x, noise(40, 1600))),
    )
    onnx.save(g.model(y), path := tmp_path / "model.onnx")
    assert_same(tenon.compile(path).main(X), [-X])
    assert command("inspect", path, "--json").json()["memory"]["weights_bytes"] == 0


def save_in_many_files(folder, count):
    g = Graph()
    y, expected = g.input("x", X), X
    for seed in range(count):
        weight = np.random.default_rng(seed).permutation(np.eye(40, dtype=np.float32))
        # Packing reads a plain weight, and maps the source of a derived one.
        operand = g.op("Neg", -weight) if seed % 10 == 0 else weight
        y, expected = g.op("MatMul", y, operand), expected @ weight
    path = folder / "model.onnx"
    onnx.save(g.model(y), path, save_as_external_data=True, all_tensors_to_one_file=False)
    return path, expected


def test_there_may_be_more_files_than_can_be_open(tmp_path):
    path, expected = save_in_many_files(tmp_path, 150)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 100, limits[1]))
    try:
        module = tenon.compile(path)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    for file in tmp_path.iterdir():
        file.unlink()
    assert_same(module.main(X), [expected])


@pytest.mark.parametrize("change", ["changed", "replaced"])
def test_a_file_that_was_not_kept_open_is_still_watched(change, tmp_path):
    path, _ = save_in_many_files(tmp_path, 40)
    unpacked = tenon.compile(path, targets="arm64-ios")
    last = tmp_path / "vw39"
    times = last.stat()
    written = last if change == "changed" else tmp_path / "new"
    written.write_bytes(bytes(times.st_size))
    os.utime(written, ns=(times.st_atime_ns, times.st_mtime_ns))
    if change == "replaced":
        written.replace(last)
    with pytest.raises(tenon.Error, match=f"vw39: the file (has|was) {change}"):
        unpacked.save(tmp_path / "saved.tenon")
