"""Builds small ONNX models, and compares Tenon with ONNX Runtime on them."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import tenon

MICROSOFT = "com.microsoft"


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def ints(*numbers):
    return np.array(numbers, np.int64)


def parse(text, opset=21):
    """A model from ONNX's text, without its heading."""
    opsets = f'"": {opset}, "{MICROSOFT}": 1, "local": 1'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]>{text}")


class Graph:
    """A value is its name, an array is an initializer, and None is an input that is left out."""

    def __init__(self, opset=21, prefix="v"):
        self.opset, self.prefix = opset, prefix
        self.nodes, self.inputs, self.initializers, self.feeds = [], [], [], {}

    def input(self, name, array, shape=None):
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, element, shape or array.shape))
        self.feeds[name] = array
        return name

    def name_of(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        name = f"{self.prefix}w{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def op(self, kind, *inputs, outputs=1, **attributes):
        names = [f"{self.prefix}{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(kind, map(self.name_of, inputs), names, **attributes))
        return names[0] if outputs == 1 else names

    def graph(self, *results):
        outputs = [helper.make_empty_tensor_value_info(name) for name in results]
        return helper.make_graph(self.nodes, self.prefix, self.inputs, outputs, self.initializers)

    def model(self, *results):
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(MICROSOFT, 1)]
        return helper.make_model(self.graph(*results), opset_imports=opsets, ir_version=10)

    def check(self, *results, feeds=(), **options):
        return check(self.model(*results), [self.feeds, *feeds], **options)


def parse_graph(text, **initializers):
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 19, "ai.onnx.ml": 3]> g {text}'
    )
    model.graph.initializer.extend(numpy_helper.from_array(x, n) for n, x in initializers.items())
    return model


def onnx_runtime(model):
    """Unoptimized, so that it runs the ops as they are written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options)


def assert_same(found, expected, tolerance=1e-5):
    """Integers must be equal. Floats may differ by `tolerance` of the largest magnitude."""
    found = found if isinstance(found, tuple) else [found]
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if ours.dtype.kind != "f":
            np.testing.assert_array_equal(ours, theirs)
            continue
        scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * scale)


def assert_same_values(found, expected, tolerance=1e-5):
    """The same, of values that may also be lists, dicts or None."""
    for ours, theirs in zip(found, expected, strict=True):
        assert type(ours) is type(theirs)
        if isinstance(ours, list):
            assert_same_values(ours, theirs, tolerance)
        elif isinstance(ours, dict):
            assert ours == pytest.approx(theirs, abs=tolerance)
        elif ours is not None:
            assert_same(ours, [theirs], tolerance)


def check(model, feeds, tolerance=1e-5, **options):
    """Returns the optimized graph as text, without the work that is done on weights at load."""
    module, session = tenon.compile(model, guard=True, **options), onnx_runtime(model)
    for inputs in feeds:
        assert_same(module.main(**inputs), session.run(None, inputs), tolerance)
    graph = tenon.emit(model, "graph", strict=options.get("strict", False))
    return graph[graph.index("func @") :]
