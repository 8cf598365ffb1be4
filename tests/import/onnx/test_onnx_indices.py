"""Indices and slices that leave their axis, and chains of ops that only move elements."""

import itertools
import re

import numpy as np
import pytest

import tenon
from onnx_graphs import Graph, ints, noise
from test_onnx_control_flow import branch

TABLE = noise(10, 4)

LOOKUPS = {
    "Gather": lambda g, i: g.op("Gather", TABLE, i),
    "GatherElements": lambda g, i: g.op("GatherElements", TABLE, i),
    "GatherND": lambda g, i: g.op("GatherND", TABLE, i),
    "ScatterElements": lambda g, i: g.op("ScatterElements", TABLE, i, noise(3, 1)),
    "ScatterND": lambda g, i: g.op("ScatterND", TABLE, i, noise(3, 4)),
}


def out_of_range(op, index, size):
    return rf"{op}.* the index {index}, which is out of range for an axis of size {size}$"


@pytest.mark.parametrize("op", LOOKUPS)
def test_an_index_out_of_range_is_named_with_its_node_and_the_size(op, backend):
    g = Graph()
    y = LOOKUPS[op](g, g.input("i", ints(-10, 9, 3)[:, None]))
    g.check(y, backend=backend)
    module = tenon.compile(g.model(y), backend=backend)
    for index in (10, -11, 2**32, 2**63 - 1, -(2**63)):
        with pytest.raises(tenon.Error, match=out_of_range(op, index, 10)):
            module.main(ints(0, index, 1)[:, None])
    module.main(ints(0, 1, 2)[:, None])


def test_the_size_may_be_symbolic_and_there_may_be_no_index(backend):
    g = Graph()
    x, i = g.input("x", TABLE, ["n", 4]), g.input("i", np.int32([9, -10]), ["m"])
    y = g.op("Gather", x, i)
    g.check(y, feeds=[{"x": TABLE[:0], "i": np.int32([])}], backend=backend)
    module = tenon.compile(g.model(y), backend=backend)
    for rows, index in ((3, 3), (1, -2), (0, 0), (5, -(2**31))):
        with pytest.raises(tenon.Error, match=out_of_range("Gather", index, rows)):
            module.main(TABLE[:rows], np.int32([index] * 37))


@pytest.mark.parametrize("rows", [1, 10])
def test_an_index_is_checked_though_the_compiler_knows_what_it_picks(rows):
    g = Graph()
    x = g.input("x", noise(rows, 4), ["n", 4])
    length = g.op("Gather", g.op("Shape", x), np.int64(0))
    positions = g.op("Range", np.int64(0), length, np.int64(1))
    y = g.op("Add", x, g.op("Gather", TABLE[:rows], positions))
    g.check(y)
    with pytest.raises(tenon.Error, match=out_of_range("Gather", 12, rows)):
        tenon.compile(g.model(y)).main(noise(13, 4))


@pytest.mark.parametrize("indices", [np.int64(7), ints(2, 7)])
def test_constant_indices_are_checked_only_if_they_may_not_fit(indices):
    g = Graph()
    assert "assert" not in g.check(g.op("Gather", g.input("x", TABLE), indices))
    g = Graph()
    y = g.op("Gather", g.input("x", TABLE, ["n", 4]), indices)
    with pytest.raises(tenon.Error, match=out_of_range("Gather", 7, 5)):
        tenon.compile(g.model(y)).main(TABLE[:5])


def test_each_index_is_checked_once_and_not_for_each_element():
    g = Graph()
    graph = g.check(g.op("Gather", noise(50, 768), g.input("i", ints(1, 2, 3), ["n"])))
    assert graph.count("= assert ") == 1
    assert re.search(r"fusion .*domain \[s0\] inner", graph)


def test_a_branch_that_is_not_taken_checks_nothing(backend):
    g = Graph()
    i = g.input("i", ints(99))
    y = g.op(
        "If",
        g.input("c", np.array(False)),
        then_branch=branch("a", lambda b: b.op("Gather", TABLE, i)),
        else_branch=branch("b", lambda b: b.op("Identity", TABLE[:1])),
    )
    g.check(y, backend=backend)
    with pytest.raises(tenon.Error, match=out_of_range("Gather", 99, 10)):
        tenon.compile(g.model(y), backend=backend).main(ints(99), np.array(True))


def test_an_index_is_checked_before_it_decides_a_size(backend):
    g = Graph()
    shape = g.op("Gather", ints(8, 5, 7), g.input("i", ints(0, 1)))
    y = g.op("Reshape", g.input("x", TABLE), shape)
    g.check(y, backend=backend)
    with pytest.raises(tenon.Error, match=out_of_range("Gather", 3, 3)):
        tenon.compile(g.model(y), backend=backend).main(ints(0, 3), TABLE)


def test_a_node_is_named_in_its_own_words():
    g = Graph()
    y = g.op("Gather", TABLE, g.input("i", ints(0)), name="{0} %s {}")
    with pytest.raises(tenon.Error, match=re.escape("{0} %s {}")):
        tenon.compile(g.model(y)).main(ints(10))


def test_a_size_that_divides_cancels_and_may_not_be_zero():
    g = Graph()
    x = g.input("x", TABLE, ["rows", "columns"])
    columns = g.op("Div", g.op("Size", x), g.op("Gather", g.op("Shape", x), np.int64(0)))
    y = g.op("Range", np.int64(0), columns, np.int64(1))
    assert "i64[s1]\n" in g.check(y).partition("entry")[2]
    with pytest.raises(tenon.Error, match=r"Div .* divides by zero"):
        tenon.compile(g.model(y)).main(TABLE[:0])


def test_a_window_in_a_branch_is_never_moved_back_into_its_axis(backend):
    g = Graph()
    x, start = g.input("x", TABLE), g.input("start", ints(6))
    y = g.op(
        "If",
        g.input("c", np.array(True)),
        then_branch=branch("a", lambda b: b.op("Slice", x, start, b.op("Add", start, ints(4)))),
        else_branch=branch("b", lambda b: b.op("Identity", TABLE[:4])),
    )
    starts = (0, -5, -10, 7, 10, -4, -2, -11)
    g.check(y, feeds=[g.feeds | {"start": ints(first)} for first in starts], backend=backend)


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_a_slice_is_cut_short_as_onnx_runtime_cuts_it(step):
    bounds = [1 - 2**63, -7, -2, 0, 1, 4, 2**62]
    g = Graph()
    x = g.input("x", TABLE[:, 0], ["n"])
    pairs = list(itertools.product(bounds, bounds))
    pieces = [g.op("Slice", x, ints(a), ints(b), ints(0), ints(step)) for a, b in pairs]
    g.check(*pieces, feeds=[{"x": TABLE[:n, 0]} for n in (0, 1, 3, 5)], backend="portable")

    g = Graph()
    inputs = [g.input("x", TABLE[:5, 0], ["n"]), g.input("a", ints(0)), g.input("b", ints(1))]
    feeds = [g.feeds | {"a": ints(a), "b": ints(b)} for a, b in pairs]
    g.check(g.op("Slice", *inputs, ints(0), ints(step)), feeds=feeds)


def length_less(g, x, count):
    return g.op("Sub", g.op("Shape", x, end=1), ints(count))


CROPS = {
    "both_ends": lambda g, x: g.op("Slice", x, ints(1), ints(-1)),
    "by_shape": lambda g, x: g.op("Slice", x, ints(2), length_less(g, x, 2)),
    "end_by_shape": lambda g, x: g.op("Slice", x, ints(0), length_less(g, x, 3)),
    "last_rows": lambda g, x: g.op("Slice", x, ints(-150 + len(g.nodes)), ints(-1)),
    "reversed": lambda g, x: g.op("Slice", x, ints(-2), ints(0), ints(0), ints(-1)),
    "rolled": lambda g, x: g.op(
        "Concat",
        g.op("Slice", x, ints(-3), ints(2**31)),
        g.op("Slice", x, ints(0), ints(-3)),
        axis=0,
    ),
    "padded": lambda g, x: g.op("Slice", g.op("Pad", x, ints(2, 0, 1, 0)), ints(3), ints(-2)),
}


@pytest.mark.parametrize("crop", CROPS)
def test_a_chain_of_crops(crop):
    g = Graph()
    x = g.input("x", noise(200, 8), ["n", 8])
    for _ in range(24):
        x = g.op("Tanh", g.op("MatMul", CROPS[crop](g, x), noise(8, 8) / 4))
    g.check(x, feeds=[{"x": noise(rows, 8)} for rows in (0, 2, 49, 101)], backend="portable")


def shuffle(g, x, groups, channels):
    grouped = g.op("Reshape", x, ints(0, groups, channels // groups))
    return g.op("Reshape", g.op("Transpose", grouped, perm=[0, 2, 1]), ints(0, channels))


BETWEEN_SHUFFLES = {
    "nothing": lambda g, x: x,
    "relu": lambda g, x: g.op("Relu", x),
    "affine": lambda g, x: g.op("Add", g.op("Mul", x, noise(60, seed=len(g.nodes))), noise(60)),
    "softmax": lambda g, x: g.op("Softmax", x),
}


@pytest.mark.parametrize("source", ["input", "weight", "range"])
@pytest.mark.parametrize("between", BETWEEN_SHUFFLES)
def test_a_chain_of_shuffles(between, source):
    g = Graph()
    x = y = g.input("x", noise(40, 60), ["n", 60])
    if source == "weight":
        y = g.op("Identity", noise(40, 60, seed=1))
    if source == "range":
        y = g.op("Unsqueeze", g.op("Range", *np.float32([0, 60, 1])), ints(0))
    for layer in range(40):
        y = BETWEEN_SHUFFLES[between](g, shuffle(g, y, 2 + layer % 3, 60))
    g.check(g.op("Add", x, y), backend="portable")


def test_a_chain_of_pixel_shuffles():
    g = Graph()
    x = g.input("x", noise(1, 16, 4, 6), ["n", 16, "height", "width"])
    for _ in range(30):
        x = g.op("Neg", g.op("DepthToSpace", x, blocksize=2, mode="CRD"))
        x = g.op("Tanh", g.op("SpaceToDepth", x, blocksize=2))
    g.check(x, backend="portable")
