"""Inputs and outputs that are not tensors of numbers."""

import pickle

import numpy as np
import pytest

import tenon
from onnx_graphs import assert_same_values, noise, onnx_runtime, parse_graph

X = noise(3, 2)
STRINGS = parse_graph("""(string[n, 2] words, float[n, 2] x)
    => (first, same, seq(map(string, float)) maps) {
    zero = Constant<value_int = 0>()
    first = Gather<axis = 1>(words, zero)
    oak = Constant<value_string = "oak">()
    same = Equal(words, oak)
    maps = ai.onnx.ml.ZipMap<classlabels_strings = ["a(5", "b"]>(x) }""")


def test_strings_and_maps_survive_saving_and_pickling(tmp_path):
    feed = {"words": np.array([["elm", "oak"], ["oak", "é"], ["é", ""]]), "x": X}
    expected = onnx_runtime(STRINGS).run(None, feed)
    session = tenon.InferenceSession(STRINGS.SerializeToString())
    assert_same_values(session.run(None, feed | {"words": feed["words"].tolist()}), expected)
    assert [port.type for port in session.get_outputs()] == [
        "tensor(string)",
        "tensor(bool)",
        "seq(map(string,tensor(float)))",
    ]
    tenon.compile(STRINGS).save(tmp_path / "m.tenon")
    main = tenon.load(tmp_path / "m.tenon").main
    for function in (main, pickle.loads(pickle.dumps(main))):
        assert_same_values(function(feed["words"], x=X), expected)
    assert main(**feed).maps == expected[2]
    with pytest.raises(tenon.Error, match="words is given int64, expected strings"):
        main(np.ones((3, 2), np.int64), X)


def test_an_op_that_looks_inside_a_string_is_refused():
    with pytest.raises(tenon.Error, match=r"Cast .* takes strings"):
        tenon.compile(parse_graph("(string[1] x) => (float[1] y) { y = Cast<to = 1>(x) }"))


CONTAINERS = {
    "a sequence that is read and grows": (
        """(seq(float[?, 2]) s, float[n, 2] x) => (seq(float[?, 2]) t, float[?, 2] all, int64 count)
        { t = SequenceInsert(s, x)  all = ConcatFromSequence<axis = 0>(t)
          count = SequenceLength(s) }""",
        [{"s": s, "x": X} for s in ([noise(1, 2), noise(0, 2), noise(4, 2)], [X], [])],
    ),
    "a sequence of any rank": (
        "(seq(float[]) s, float[] x) => (seq(float[]) t) { t = SequenceInsert(s, x) }",
        [{"s": [X, X.T.copy()], "x": X}, {"s": [], "x": X[0]}],
    ),
    "a list whose members differ in rank": (
        """(float[n, 2] x) => (seq(float[]) t, seq(float[]) none)
        { m = ReduceMax<keepdims = 0>(x)  t = SequenceConstruct(x, m, x)
          none = SequenceEmpty() }""",
        [{"x": X}],
    ),
    "an optional that a branch reads": (
        """(float[n, 2] x, optional(float[n, 2]) o) => (float[n, 2] y, optional(float[n, 2]) same) {
            has = OptionalHasElement(o)
            same = Identity(o)
            y = If(has) <then_branch = a () => (p) { v = OptionalGetElement(o)  p = Add(x, v) },
                         else_branch = b () => (q) { q = Neg(x) }> }""",
        [{"x": X, "o": 2 * X}, {"x": X}, {"x": X, "o": None}],
    ),
    "an optional that a branch makes": (
        """(bool c, float[n, 2] x) => (optional(float[n, 2]) y) {
            y = If(c) <then_branch = a () => (p) { p = Optional(x) },
                       else_branch = b () => (q)
                       { q = Optional<type: type_proto = float[n, 2]>() }> }""",
        [{"c": np.array(c), "x": X} for c in (True, False)],
    ),
    "an optional sequence": (
        "(optional(seq(int64[2])) s) => (optional(seq(int64[2])) t) { t = Identity(s) }",
        [{"s": [np.int64([1, 2]), np.int64([3, 4])]}, {}],
    ),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_sequences_and_optionals_are_inputs_and_outputs(name, tmp_path):
    text, feeds = CONTAINERS[name]
    model = parse_graph(text)
    session, peer = tenon.InferenceSession(model.SerializeToString()), onnx_runtime(model)
    assert list(map(str, session.get_inputs())) == list(map(str, peer.get_inputs()))
    module = tenon.compile(model, backend="portable")
    for feed in feeds:
        assert_same_values(session.run(None, feed), peer.run(None, feed))
        module.main(**feed)
    module.save(tmp_path / "m.tenon")
    loaded = tenon.load(tmp_path / "m.tenon", backend="portable")
    for feed in feeds:
        found, expected = loaded.main(**feed), peer.run(None, feed)
        assert_same_values(found if len(expected) > 1 else [found], expected)


def test_a_bad_sequence_or_an_absent_value_is_an_error():
    model = parse_graph("""(seq(float[2]) s, optional(float[2]) o) => (float[2] y, int64 count)
        { y = OptionalGetElement(o)  count = SequenceLength(s) }""")
    main = tenon.compile(model, backend="portable").main
    for inputs, message in [
        (([X[0]], None), "an optional that has none"),
        ((X, X[0]), "expected a list of arrays"),
        (([np.ones(2)], X[0]), "is given float64, expected arrays of float32"),
    ]:
        with pytest.raises(tenon.Error, match=message):
            main(*inputs)
