"""Valid calls that break what the general code assumes, and so get a specialization."""

import numpy as np
import pytest

import tenon
from onnx_graphs import assert_same, ints, noise, onnx_runtime, parse

YES, NO = np.array([True]), np.array([False])

# A model, and the arguments of its calls. A tuple is the shape of some noise.
CASES = {
    "either side of a broadcast may be 1": (
        "g (float[a,b] x, float[c,d] y) => (z) { z = Add(x, y) }",
        [(3, 4), (3, 4)], [(1, 4), (3, 1)], [(3, 4), (1, 1)], [(0, 2), (1, 2)], [(1, 1), (1, 1)],
    ),
    "a size beside a fixed one may be 1": (
        "g (float[n] x) => (y) <float[3] w = {1, 2, 3}> { y = Mul(x, w) }",
        [(3,)], [(1,)],
    ),
    "the batch of a product may be 1": (
        "g (float[a,2,3] x, float[b,3,4] y) => (z) { z = MatMul(x, y) }",
        [(5, 2, 3), (5, 3, 4)], [(5, 2, 3), (1, 3, 4)], [(1, 2, 3), (2, 3, 4)],
    ),
    "Expand goes both ways": (
        "g (float[n,2] x, int64[2] shape) => (y) { y = Expand(x, shape) }",
        [(3, 2), ints(3, 1)], [(3, 2), ints(1, 2)], [(1, 2), ints(4, 2)],
    ),
    "sizes of one name may differ": (
        "g (float[n] x, float[n] y) => (z) { z = Concat<axis=0>(x, y) }",
        [(2,), (2,)], [(2,), (5,)],
    ),
    "sizes of one name may have to differ": (
        """g (float[n] x, float[n] y) => (z) <int64[2] pads = {1, 0}> {
          longer = Pad(x, pads)
          z = MatMul(longer, y) }""",
        [(2,), (3,)], [(6,), (7,)],
    ),
    "Squeeze may lack axes": (
        "g (float[a,1,b] x) => (y) { y = Squeeze(x) }",
        [(2, 1, 3)], [(1, 1, 3)], [(1, 1, 1)], [(0, 1, 1)],
    ),
    "a model may work only if Squeeze finds a 1": (
        "g (float[a,2,3] x) => (y) { s = Squeeze(x)\n y = Transpose<perm=[1,0]>(s) }",
        [(1, 2, 3)],
    ),
    "a computed size may be 0 or -1": (
        """g (float[a,b] x, float[n] m) => (y) <int64[1] one = {1}, int64[1] two = {2}> {
          n = Shape(m)
          first = Sub(n, one)
          shape = Concat<axis=0>(first, two)
          y = Reshape(x, shape) }""",
        [(2, 3), (4,)], [(5, 2), (1,)], [(2, 6), (0,)],
    ),
    "axes and steps may be inputs": (
        """g (float[a,b] x, int64[n] axes, int64[1] step) => (y)
          <int64[1] zero = {0}, int64[1] end = {9}> {
          some = Slice(x, zero, end, zero, step)
          y = ReduceSum<keepdims=0>(some, axes) }""",
        [(5, 3), ints(0), ints(1)], [(5, 3), ints(-1), ints(2)], [(4, 2), ints(0, 1), ints(2)],
    ),
    "a shape may have any length": (
        "g (float[12] x, int64[n] shape) => (y) { y = Reshape(x, shape) }",
        [(12,), ints(3, -1)], [(12,), ints(2, 2, 3)], [(12,), ints(6, 2)],
    ),
    "an input may declare no shape": (
        "g (float[] x) => (y) { y = Softmax(x) }",
        [(3,)], [(2, 5)], [(4, 0)],
    ),
    "branches may differ in rank": (
        """g (float[a,b] x) => (z) <int64 one = {1}, int64[1] axes = {1}> {
          shape = Shape(x)
          b = Gather(shape, one)
          is_one = Equal(b, one)
          y = If(is_one) <then_branch = yes () => (s) { s = Squeeze(x, axes) },
                          else_branch = no () => (t) { t = Identity(x) }>
          z = Softmax(y) }""",
        [(3, 1)], [(3, 4)], [(1, 1)],
    ),
    "data may choose a rank": (
        """g (float[n] x) => (z) <float zero = {0}> {
          sum = ReduceSum<keepdims=0>(x)
          is_positive = Greater(sum, zero)
          y = If(is_positive) <then_branch = yes () => (s) { s = Identity(sum) },
                               else_branch = no () => (t) { t = Neg(x) }>
          z = Exp(y) }""",
        [np.float32([1, 2])], [np.float32([-1, -2, 0])], [np.float32([3])],
    ),
    "a measured size may be a broadcast 1": (
        """g (float[n] x, float[m] y) => (z) <float zero = {0}> {
          is_positive = Greater(x, zero)
          some = Compress(x, is_positive)
          z = Add(some, y) }""",
        [np.float32([1, -1, 2]), (2,)], [np.float32([1, -1]), (4,)], [np.float32([1, 2]), (1,)],
    ),
    "axes in a branch and in a loop may be inputs": (
        """g (float[2,2] x, int64[1] axes, bool[1] c, int64 n) => (y, z) {
          y = If(c) <then_branch = yes () => (s) { s = ReduceMax(x, axes) },
                     else_branch = no () => (t) { t = Neg(x) }>
          z = Loop(n, , x) <body = step (int64 i, bool go, float[2,2] h) => (go, next) {
            sum = ReduceSum(h, axes)
            next = Sub(h, sum) }> }""",
        [(2, 2), ints(0), NO, np.array(2)], [(2, 2), ints(1), YES, np.array(3)],
    ),
    "a loop that takes no step requires nothing": (
        """g (float[n] x, int64 steps) => (y) <int64 two = {2}, float zero = {0}> {
          y = Loop(steps, , zero) <body = step (int64 i, bool go, float h) => (go, next) {
            third = Gather(x, two)
            next = Add(h, third) }> }""",
        [(4,), np.array(3)], [(1,), np.array(0)],
    ),
    "a loop's last slice may be short": (
        """g (float[n] x, int64 steps) => (y) <int64[1] three = {3}, float[1] zero = {0}> {
          y = Loop(steps, , zero) <body = step (int64 i, bool go, float[1] h) => (go, next) {
            start = Mul(i, three)
            end = Add(start, three)
            piece = Slice(x, start, end)
            sum = ReduceSum(piece)
            next = Add(h, sum) }> }""",
        [(9,), np.array(3)], [(8,), np.array(3)], [(4,), np.array(4)],
    ),
    "a step whose slice is short finds no fault with the whole one": (
        """g (int64[n] x, int64 steps) => (y)
          <int64[1] one = {1}, int64[1] two = {2}, int64[1] zero = {0}> {
          y = Loop(steps, , zero) <body = step (int64 i, bool go, int64[1] h) => (go, next) {
            start = Mul(i, two)
            following = Add(i, one)
            end = Mul(following, two)
            piece = Slice(x, start, end)
            offsets = Sub(piece, start)
            divisors = Add(offsets, one)
            shares = Div(two, divisors)
            sum = ReduceSum(shares)
            next = Add(h, sum) }> }""",
        [ints(0, 1, 2, 3), np.array(2)], [ints(0, 1, 2), np.array(2)],
    ),
    "a rank may change from step to step": (
        """g (float[n,3] x, int64 steps) => (y) <float zero = {0}> {
          y = Loop(steps, "") <body = step (int64 i, bool go) => (go, sum) {
            row = Gather(x, i)
            is_positive = Greater(row, zero)
            found = NonZero(is_positive)
            positions = Squeeze(found)
            some = Gather(row, positions)
            sum = ReduceSum<keepdims=0>(some) }> }""",
        [np.float32([[1, 2, 0], [0, 3, 0], [4, 5, 6]]), np.array(3)],
    ),
    "the first step may settle the rank of a state": (
        """g (float[n,3] x, int64 steps) => (y) <float zero = {0}> {
          y = Loop(steps, , zero) <body = step (int64 i, bool go, float[] h) => (go, next) {
            row = Gather(x, i)
            next = Add(h, row) }> }""",
        [(4, 3), np.array(4)], [(4, 3), np.array(1)], [(4, 3), np.array(0)],
    ),
    "an empty piece may have any shape": (
        "g (float[a,b] x, float[c,d] y) => (z) { z = Concat<axis=0>(x, y) }",
        [(1, 3), (2, 3)], [(0, 1), (2, 3)], [(2, 3), (0, 0)],
    ),
    "one element may have a symbolic shape": (
        "g (float[n] x, int64[m] k) => (y, at) { y, at = TopK(x, k) }",
        [(5,), ints(2)],
    ),
    "a growing state may be a broadcast 1 in its first step": (
        """g (float[n] x, float[m] w, int64 steps) => (y) {
          y = Loop(steps, , x) <body = step (int64 i, bool go, float[?] h) => (go, next) {
            product = Mul(h, w)
            next = Concat<axis=0>(product, product)
            }> }""",
        [(3,), (3,), np.array(1)], [(1,), (2,), np.array(1)], [(2,), (1,), np.array(4)],
    ),
}  # fmt: skip


def feeds_of(session, calls):
    names = [each.name for each in session.get_inputs()]
    return [
        {n: noise(*x) if isinstance(x, tuple) else x for n, x in zip(names, call, strict=True)}
        for call in calls
    ]


@pytest.mark.parametrize("name", CASES)
def test_one_module_takes_every_valid_call(name, tmp_path):
    text, *calls = CASES[name]
    model = parse(text)
    session, module = onnx_runtime(model), tenon.compile(model, guard=True, backend="portable")
    feeds = feeds_of(session, calls)
    for feed in feeds:
        assert_same(module.main(**feed), session.run(None, feed))
    module.save(tmp_path / "m.tenon")
    saved = tenon.load(tmp_path / "m.tenon", backend="portable")
    for feed in feeds:
        assert_same(saved.main(**feed), session.run(None, feed))


def test_a_specialization_serves_all_sizes_of_its_kind(tmp_path):
    model = parse("g (float[a,n] x, float[b,n] y) => (z) { z = Add(x, y) }")
    module = tenon.compile(model)
    module.main(noise(3, 2), noise(1, 2))
    module.save(tmp_path / "m.tenon")
    saved = tenon.load(tmp_path / "m.tenon")
    np.testing.assert_array_equal(saved.main(noise(7, 5), noise(1, 5)), noise(7, 5) + noise(1, 5))
    with pytest.raises(tenon.Error, match="--example"):
        saved.main(noise(1, 5), noise(7, 5))


def test_an_invalid_call_is_refused_in_the_models_own_names():
    model = parse("g (float[rows,4] x, float[others,4] y) => (z) { z = Add(x, y) }")
    module = tenon.compile(model)
    with pytest.raises(tenon.Error, match=r"\[rows, 4\] with \[others, 4\]: the sizes 2 and 3 "):
        module.main(noise(2, 4), noise(3, 4))
    assert module.main(noise(2, 4), noise(2, 4)).shape == (2, 4)


MERGED_DECODER = """
g (float[b,n,8] x, float[b,past,8] cache, float[b,1,total] mask, bool[1] use_cache)
  => (y, present) {
  y, present = If(use_cache) <
    then_branch = later () => (ya, ka) {
      ka = Concat<axis=1>(cache, x)
      ta = Transpose<perm=[0,2,1]>(ka)
      sa = MatMul(x, ta)
      ma = Add(sa, mask)
      pa = Softmax(ma)
      ya = MatMul(pa, ka) },
    else_branch = first () => (yb, kb) {
      kb = Identity(x)
      tb = Transpose<perm=[0,2,1]>(kb)
      sb = MatMul(x, tb)
      mb = Add(sb, mask)
      pb = Softmax(mb)
      yb = MatMul(pb, kb) }> }"""


def test_a_merged_decoder_needs_no_compiler_for_any_step(tmp_path):
    model = parse(MERGED_DECODER)
    tenon.compile(model).save(tmp_path / "m.tenon")
    saved, session = tenon.load(tmp_path / "m.tenon"), onnx_runtime(model)
    steps = [[(2, 4, 8), (2, past, 8), (2, 1, 4), NO] for past in (0, 1)]
    steps += [[(2, 1, 8), (2, past, 8), (2, 1, past + 1), YES] for past in range(20)]
    for feed in feeds_of(session, steps):
        assert_same(saved.main(**feed), session.run(None, feed))
    assert tenon.emit(model, "graph").count("= attention") == 2
