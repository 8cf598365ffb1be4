"""Runs the node tests that the onnx package ships. As a program, it rewrites the list of refusals."""

import collections
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

import tenon
from tenon import onnx_backend

DOC = Path(__file__).parents[2] / "docs/onnx-node-tests.md"


def load_cases():
    with warnings.catch_warnings(action="ignore"):
        return load_model_tests(kind="node")


def _value(x):
    return numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x


def run_case(case, **options):
    """None if it passes, or why Tenon refuses it. A wrong answer fails as ONNX's runner fails it."""
    try:
        prepared = onnx_backend.prepare(case.model, **options)
        for inputs, expected in case.data_sets:
            found = prepared.run([_value(x) for x in inputs])
            expected = [np.asarray(_value(x)) for x in expected]
            Runner.assert_similar_outputs(expected, found, case.rtol, case.atol)
    except tenon.Error as error:
        if not str(error).startswith("<program>: error: "):
            raise
        return str(error).removeprefix("<program>: error: ")
    return None
