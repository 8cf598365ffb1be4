"""Branches and loops in which sizes depend on data, state grows, or sequences are built.

One module serves every call, with no specialization.
"""

import numpy as np
import pytest

import tenon
from onnx_graphs import assert_same, ints, noise, onnx_runtime, parse

CONSTANTS = """<float zero = {0}, float half = {0.5}, int64 first = {0}, int64 second = {1},
  int64 last = {-1}, int64 two = {2}, int64[1] front = {0}, int64[1] one = {1},
  int64[1] beyond = {99}, bool yes = {1}>"""
LOOP_INPUTS = "(float[n,3] x, int64 steps)"
LOOP_CALLS = [[noise(n, 3), np.array(steps)] for n, steps in [(4, 3), (2, 1), (5, 5), (7, 2)]]
BRANCH_INPUTS = "(float[n,3] x, float[m,3] w, bool c)"
BRANCH_CALLS = [
    [noise(n, 3), noise(m, 3), np.array(c)]
    for n, m, c in [(4, 4, True), (2, 5, False), (0, 2, False), (3, 3, False)]
]

BRANCHES = {
    "a requirement belongs to its branch": """
      a = Sin(x)
      b = Cos(a)
      r = If(c) <then_branch = t () => (sum) { sum = Add(b, w) },
                 else_branch = e () => (same) { same = Neg(b) }>
      y = Exp(r)""",
    "a branch measures": """
      a = Sin(x)
      r = If(c) <then_branch = t () => (all) { all = Neg(a) }, else_branch = e () => (some) {
        sums = ReduceSum<keepdims=0>(a, one)
        keep = Greater(sums, zero)
        rows = Compress<axis=0>(a, keep)
        some = Concat<axis=0>(rows, w) }>
      s = Tanh(r)
      t = Abs(s)
      u = Concat<axis=0>(t, a)
      y = Neg(u)""",
    "branches nest": """
      sum = ReduceSum<keepdims=0>(w)
      d = Greater(sum, zero)
      y = If(c) <then_branch = t () => (p) { p = Mul(x, w) }, else_branch = e () => (q) {
        q = If(d) <then_branch = t2 () => (r) { r = Concat<axis=0>(x, w) },
                   else_branch = e2 () => (s) { s = Concat<axis=1>(w, w) }> }>""",
    "a branch chooses a sequence": """
      list = SequenceConstruct(w)
      r = If(c) <then_branch = t () => (none) { none = SequenceEmpty() },
                 else_branch = e () => (more) { more = SequenceInsert(list, x, first) }>
      full = SequenceInsert(r, w)
      y = ConcatFromSequence<axis=0>(full)""",
}

LOOPS = {
    "a state grows": """
      y = Loop(steps, yes, x) <body = b (int64 i, bool go, float[?,3] h) => (go, next) {
        mean = ReduceMean(h, front)
        new = Tanh(mean)
        next = Concat<axis=0>(h, new) }>""",
    "a state shrinks until the loop stops": """
      rest, y = Loop(, yes, x) <body = b (int64 i, bool go, float[?,3] h) => (more, next, top) {
        sums = ReduceSum<keepdims=0>(h, one)
        top = ReduceMax<keepdims=0>(sums)
        keep = Less(sums, top)
        next = Compress<axis=0>(h, keep)
        count = Size(next)
        more = Greater(count, first) }>""",
    "keys and values grow together": """
      k, v, y = Loop(steps, yes, x, x) <
        body = b (int64 i, bool go, float[?,3] k0, float[?,3] v0) => (go, k1, v1, out) {
          q = ReduceMax(v0, front)
          scores = Gemm<transB=1>(q, k0)
          weights = Softmax(scores)
          out = MatMul(weights, v0)
          k1 = Concat<axis=0>(k0, q)
          v1 = Concat<axis=0>(v0, out) }>""",
    "a step takes a prefix": """
      y = Loop(steps, yes) <body = b (int64 i, bool go) => (go, sum) {
        end = Add(i, one)
        prefix = Slice(x, front, end)
        sum = ReduceSum(prefix, front) }>""",
    "a scan measures": """
      total, y = Scan<num_scan_inputs=1, body = b (float h, float[3] row) => (next, count) {
        keep = Greater(row, zero)
        some = Compress(row, keep)
        sum = ReduceSum<keepdims=0>(some)
        next = Add(h, sum)
        count = Size(some) }>(zero, x)""",
    "loops nest, around a branch": """
      y = Loop(steps, yes, x) <body = b (int64 i, bool go, float[?,3] h) => (go, next) {
        next = Loop(i, yes, h) <body = b2 (int64 j, bool go2, float[?,3] g) => (go2, grown) {
          odd = Mod(j, two)
          is_odd = Equal(odd, second)
          grown = If(is_odd) <then_branch = t () => (same) { same = Sin(g) },
                              else_branch = e () => (more) { more = Concat<axis=0>(g, x) }>
        }> }>""",
    "members of a list differ in size": """
      empty = SequenceEmpty()
      list = Loop(steps, yes, empty) <
        body = b (int64 i, bool go, seq(float[?,3]) l) => (go, next) {
        end = Add(i, one)
        prefix = Slice(x, front, end)
        next = SequenceInsert(l, prefix) }>
      all = ConcatFromSequence<axis=0>(list)
      newest = SequenceAt(list, last)
      y = Concat<axis=0>(all, newest)""",
    "a loop reads, erases and inserts": """
      rows = SplitToSequence<keepdims=0>(x)
      list = Loop(steps, yes, rows) <body = b (int64 i, bool go, seq(float[3]) l) => (go, next) {
        a = SequenceAt(l, i)
        z = SequenceAt(l, last)
        sum = Add(a, z)
        fewer = SequenceErase(l, first)
        next = SequenceInsert(fewer, sum, i) }>
      y = ConcatFromSequence<axis=1, new_axis=1>(list)""",
    "a loop appends under a condition": """
      empty = SequenceEmpty()
      list = Loop(steps, yes, empty) <body = b (int64 i, bool go, seq(float[3]) l) => (go, next) {
        odd = Mod(i, two)
        is_odd = Equal(odd, second)
        next = If(is_odd) <then_branch = t () => (same) { same = Identity(l) },
          else_branch = e () => (more) { row = Gather(x, i)\n more = SequenceInsert(l, row) }> }>
      y = ConcatFromSequence<axis=0>(list)""",
    "two lists change places": """
      empty = SequenceEmpty()
      a, b = Loop(steps, yes, empty, empty) <
        body = b (int64 i, bool go, seq(float[3]) l, seq(float[3]) m) => (go, l1, m1) {
          row = Gather(x, i)
          other = Neg(row)
          l1 = SequenceInsert(m, row)
          m1 = SequenceInsert(l, other) }>
      y = ConcatFromSequence<axis=0>(a)""",
    "pieces have sizes that are data": """
      signs = ReduceSum<keepdims=0>(x, one)
      is_positive = Greater(signs, zero)
      sizes = Cast<to=7>(is_positive)
      some = Compress<axis=0>(x, is_positive)
      pieces = SplitToSequence(some, sizes)
      more = SequenceInsert(pieces, x, second)
      y = ConcatFromSequence<axis=0>(more)""",
    "pieces are mapped": """
      pieces = SplitToSequence(x, two)
      mapped = SequenceMap<
        body = b (float[?,3] piece) => (float[?,3] out) {
        out = Softmax<axis=0>(piece) }>(pieces)
      y = ConcatFromSequence<axis=0>(mapped)""",
}

WHILE_LOOPS = {
    "appends": """
      start = SequenceConstruct(zero)
      h, list = Loop(steps, yes, zero, start) <
        body = b (int64 i, bool go, float h0, seq(float) l) => (go, h1, next) {
          h1 = Cos(h0)
          longer = SequenceInsert(l, h1)
          next = SequenceInsert(longer, h0) }>
      y = ConcatFromSequence<axis=0, new_axis=1>(list)""",
    "reads a sequence of its state": """
      rows = SplitToSequence<keepdims=0>(x, second)
      same, y = Loop(steps, yes, rows) <
        body = b (int64 i, bool go, seq(float[3]) l) => (go, m, row) {
        m = Identity(l)
        row = SequenceAt(l, i) }>""",
    "slices along two axes": """
      y = Loop(steps, yes) <body = b (int64 i, bool go) => (go, piece) {
        start = Mul(i, one)
        following = Add(i, second)
        end = Mul(following, one)
        starts = Concat<axis=0>(start, one)
        ends = Concat<axis=0>(end, beyond)
        piece = Slice(x, starts, ends) }>""",
}


def model_of(inputs, nodes):
    return parse(f"g {inputs} => (y) {CONSTANTS} {{ {nodes} }}")


def check_calls(model, calls, backend, folder):
    module, session = tenon.compile(model, backend=backend), onnx_runtime(model)
    if backend != "reference":
        module.save(folder / "m.tenon")
        module = tenon.load(folder / "m.tenon", backend=backend, guard=True)
    names = [each.name for each in session.get_inputs()]
    for call in calls:
        assert_same(module.main(*call), session.run(None, dict(zip(names, call, strict=True))))


@pytest.mark.parametrize("backend", ["native", "reference"])
@pytest.mark.parametrize("name", BRANCHES)
def test_branches(name, backend, tmp_path):
    check_calls(model_of(BRANCH_INPUTS, BRANCHES[name]), BRANCH_CALLS, backend, tmp_path)


@pytest.mark.parametrize("backend", ["native", "reference"])
@pytest.mark.parametrize("name", LOOPS)
def test_loops(name, backend, tmp_path):
    check_calls(model_of(LOOP_INPUTS, LOOPS[name]), LOOP_CALLS, backend, tmp_path)


@pytest.mark.parametrize("name", WHILE_LOOPS)
def test_loops_that_keep_their_shapes_are_one_while(name, tmp_path):
    model = model_of(LOOP_INPUTS, WHILE_LOOPS[name])
    check_calls(model, LOOP_CALLS, "native", tmp_path)
    assert tenon.emit(model, "graph").count("= while") == 1


def test_a_branch_that_is_taken_has_its_requirement_checked():
    module = tenon.compile(model_of(BRANCH_INPUTS, BRANCHES["a requirement belongs to its branch"]))
    with pytest.raises(tenon.Error, match=r"Add.*the sizes 2 and 3 differ"):
        module.main(noise(2, 3), noise(3, 3), np.array(True))


def test_the_layers_of_a_loop_must_be_of_one_size():
    nodes = """y = Loop(steps, yes) <body = b (int64 i, bool go) => (go, prefix) {
      end = Add(i, one)
      prefix = Slice(x, front, end) }>"""
    module = tenon.compile(model_of(LOOP_INPUTS, nodes))
    assert module.main(noise(1, 3), np.array(4)).shape == (4, 1, 3)
    with pytest.raises(tenon.Error, match="sizes differ along axis 0"):
        module.main(noise(2, 3), np.array(4))


def test_branches_of_other_ranks_may_nest_deeply():
    nodes = "y0 = Neg(x)"
    for i in range(1, 25):
        nodes = f"""y{i} = If(c) <then_branch = t{i} () => (y{i - 1}) {{ {nodes} }},
          else_branch = e{i} () => (s{i}) {{ s{i} = ReduceSum<keepdims=0>(x) }}>"""
    module = tenon.compile(model_of(BRANCH_INPUTS, f"{nodes}\n y = Abs(y24)"))
    np.testing.assert_array_equal(module.main(*BRANCH_CALLS[0]), abs(BRANCH_CALLS[0][0]))


def test_scan_of_opset_8_has_a_batch_and_lengths():
    text = """g (int64[b] lengths, float[b,2] h, float[b,t,2] x) => (last, all) {
      last, all = Scan<num_scan_inputs=1, directions=[1],
        body = b (float[2] h0, float[2] row) => (float[2] h1, float[2] out) {
          h1 = Add(h0, row)
          out = Mul(h1, row) }>(lengths, h, x) }"""
    model, feed = parse(text, 8), {"lengths": ints(4, 2), "h": noise(2, 2), "x": noise(2, 4, 2)}
    assert_same(tenon.compile(model).main(**feed), onnx_runtime(model).run(None, feed))
