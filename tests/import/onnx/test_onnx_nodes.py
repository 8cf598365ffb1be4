"""ONNX's own tests of each op, and the back end's interface."""

import random
import re

import numpy as np
import onnx.backend.base
import pytest
from onnx import TensorProto, helper

import onnx_mutations
import onnx_nodes
import tenon
from onnx_graphs import Graph, ints, noise


@pytest.fixture(scope="module")
def cases():
    return onnx_nodes.load_cases()


def test_each_node_test_passes_or_is_refused_as_the_docs_say(cases):
    refusals = onnx_nodes.find_refusals(cases, guard=True)
    assert len(refusals) <= 0.04 * len(cases)
    assert onnx_nodes.DOC.read_text() == onnx_nodes.describe(refusals, len(cases))


@pytest.mark.parametrize("backend", ["portable", "reference"])
def test_the_other_back_ends_pass_them_too(cases, backend):
    sample = cases[::5]
    assert len(onnx_nodes.find_refusals(sample, backend=backend)) <= 0.15 * len(sample)


def test_it_is_a_back_end_for_the_cpu():
    assert issubclass(tenon.onnx_backend.TenonBackend, onnx.backend.base.Backend)
    assert tenon.onnx_backend.supports_device("CPU")
    assert not tenon.onnx_backend.supports_device("CUDA:0")
    node = helper.make_node("Sub", ["a", "b"], ["difference"])
    results = tenon.onnx_backend.run_node(node, [ints(5, 7), ints(1, 2)])
    assert results["difference"].tolist() == results[0].tolist() == [4, 5]


def test_an_input_that_decides_a_rank_is_compiled_in():
    g = Graph()
    x = noise(2, 3)
    model = g.model(g.op("ReduceSum", g.input("x", x), g.input("axes", ints(0)), keepdims=0))
    with pytest.raises(tenon.Error, match=r"(?s)ReduceSum.*give an example"):
        tenon.emit(model, "module")
    prepared = tenon.onnx_backend.prepare(model)
    for axis in (0, 1, 0):
        np.testing.assert_allclose(prepared.run([x, ints(axis)])[0], x.sum(axis), rtol=1e-6)


def test_an_input_may_declare_no_shape():
    g = Graph()
    g.inputs.append(helper.make_tensor_value_info("x", TensorProto.FLOAT, None))
    prepared = tenon.onnx_backend.prepare(g.model(g.op("Neg", "x")))
    for x in (noise(3), noise(2, 2)):
        np.testing.assert_array_equal(prepared.run(x)[0], -x)


def test_a_spoiled_model_compiles_or_gets_a_message(cases):
    chance = random.Random(0)
    for case in cases:
        model = onnx_mutations.mutate(onnx_mutations.with_constant_indices(case), chance)
        try:
            tenon.emit(model, "loops")
        except tenon.Error as error:
            message = str(error)
            assert re.match(r"(<program>: )?error: ", message), f"{case.name}: {message}"
