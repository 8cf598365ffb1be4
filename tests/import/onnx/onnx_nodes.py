"""Runs the node tests of the onnx package. As a program, it rewrites the list of refusals."""

import collections
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

import tenon
from tenon import onnx_backend

DOC = Path(__file__).parents[3] / "docs/onnx-node-tests.md"


def load_cases():
    with warnings.catch_warnings(action="ignore"):
        return load_model_tests(kind="node")


def _value(x):
    return numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x


def draws_at_random(case):
    """Then the expected values are one draw of NumPy's, and only their types and shapes count."""
    return re.match(r"test_(bernoulli|training_dropout(?!_zero_ratio))", case.name) is not None


def absolute_tolerance(case):
    """Where an inverse DFT is exactly 0, two tests expect NumPy's rounding error of 1.9e-7."""
    return 2e-7 if case.name.startswith("test_dft_inverse") else case.atol


def run_case(case, **options):
    """None if it passes, or why Tenon refuses it. A wrong answer fails as in ONNX's runner."""
    try:
        prepared = onnx_backend.prepare(case.model, **options)
        for inputs, expected in case.data_sets:
            found = prepared.run([_value(x) for x in inputs])
            expected = [x if isinstance(x, list) else np.asarray(_value(x)) for x in expected]
            if draws_at_random(case):
                found, expected = ([np.zeros_like(x) for x in xs] for xs in (found, expected))
            Runner.assert_similar_outputs(expected, found, case.rtol, absolute_tolerance(case))
    except AssertionError as error:
        error.add_note(f"in {case.name}")
        raise
    except tenon.Error as error:
        if not str(error).startswith("<program>: error: "):
            raise
        return str(error).removeprefix("<program>: error: ")
    return None


def _reason(message):
    """Without the names of the test's own values."""
    if lacking := re.findall(r"^  (.*?), in the node", message, re.MULTILINE):
        return f"No {', '.join(lacking)}"
    plain = re.sub(r"^the (\w+) that makes '.*?'", r"\1", message)
    return re.sub(r"^the (input|output) '.*?'", r"An \1", plain)


def describe(refusals, total):
    """The page that lists the refused tests, given each one's message by its name."""
    by_reason = collections.defaultdict(list)
    for name, message in sorted(refusals.items()):
        by_reason[_reason(message)].append(name.removeprefix("test_"))
    rows = (f"| {reason} | {', '.join(names)} |\n" for reason, names in sorted(by_reason.items()))
    passed = total - len(refusals)
    return (
        f"# ONNX's node tests\n\nOf the {total:,} node tests of onnx {onnx.__version__}, "
        f"{passed:,} ({passed / total:.1%}) pass through `tenon.onnx_backend`.\n"
        "None gives a wrong answer: the others are refused, as below.\n"
        "The ten tests that draw random numbers are compared in type and shape alone.\n"
        "The two of the inverse DFT get an absolute tolerance of 2e-7, since they expect NumPy's\n"
        "rounding error where the result is 0.\n"
        "`.venv/bin/python tests/import/onnx/onnx_nodes.py` writes this page.\n\n"
        f"| Why | Tests |\n| --- | --- |\n{''.join(rows)}"
    )


def find_refusals(cases, **options):
    return {case.name: why for case in cases if (why := run_case(case, **options))}


if __name__ == "__main__":
    every = load_cases()
    DOC.write_text(describe(find_refusals(every), len(every)))
