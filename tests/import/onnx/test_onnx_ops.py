"""Each op against ONNX Runtime, over random sizes, attributes, opsets, types and edge values.

A failure names its case. `Case(op, seed)` makes that again, with its `proto` and its `feeds`.
"""

import re
import warnings

import numpy as np
import onnx.printer
import onnx.reference
import pytest

import tenon
from onnx_cases import GENERATORS, OLDEST_OPSET, RUNTIME_VERSIONS, SCHEMAS, Case
from onnx_graphs import Graph, onnx_runtime

BACKENDS = ["native", "portable", "reference"]

# Ops that have tests of their own, since no peer gives their results.
RANDOM_OPS = {"Bernoulli", "Multinomial"} | {
    f"Random{kind}{like}" for kind in ("Normal", "Uniform") for like in ("", "Like")
}

# ONNX Runtime's errors that tell of its own limits, and not of a fault in the model or its inputs.
PEER_LIMITS = [
    "NOT_IMPLEMENTED|not supported|[Uu]nsupported|not implemented|does not support",
    "not defined for empty set with bool",
    "Pad reflect.* (exceeds maximum|requires axis length)",  # as ONNX's own example does
    r"cannot be reshaped .* requested shape:{.*-1",  # beside a size of 0, which cancels
]


class NoVerdictError(Exception):
    """The peer cannot say what the case means."""


def expect(case):
    """The peer's results, or its error."""
    if case.peer is None:
        raise NoVerdictError
    if isinstance(case.peer, list):
        return case.peer
    if case.peer == "reference":
        with warnings.catch_warnings(action="ignore"):
            try:
                return onnx.reference.ReferenceEvaluator(case.proto).run(None, case.feeds)
            except Exception as error:
                raise NoVerdictError from error
    try:
        return onnx_runtime(case.proto).run(None, case.feeds)
    except Exception as error:
        if re.search("|".join(PEER_LIMITS), str(error)):
            raise NoVerdictError from error
        return error


def assert_close(found, expected, tolerance):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    if found.dtype.kind != "f" and tolerance >= 1:
        np.testing.assert_allclose(found.astype(int), expected, rtol=0, atol=tolerance)
    elif found.dtype.kind != "f" or tolerance == 0:
        np.testing.assert_array_equal(found, expected)
        assert np.array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0]))
    else:
        tolerance = max(tolerance, 4 * float(np.finfo(found.dtype).eps))
        usual = np.median(np.abs(np.append(expected[np.isfinite(expected)], 1.0)))
        np.testing.assert_allclose(found, expected, tolerance, tolerance * max(usual, 1))


def compare(case, backend):
    """Whether both gave results. They must agree, or both refuse."""
    expected = expect(case)
    try:
        found = tenon.compile(case.proto, backend=backend, guard=True).main(**case.feeds)
    except tenon.Error as error:
        if not isinstance(expected, Exception):
            raise AssertionError(f"only Tenon refuses: {error}") from error
        return False
    assert not isinstance(expected, Exception), f"only ONNX Runtime refuses: {expected}"
    for ours, theirs in zip(found if isinstance(found, tuple) else [found], expected, strict=True):
        assert_close(ours, np.asarray(theirs), case.tolerance)
    return True


def compare_cases(op, count, version=None):
    compared = 0
    for seed in range(20 * count):
        case = Case(op, seed, version)
        try:
            compared += compare(case, BACKENDS[compared % len(BACKENDS)])
        except NoVerdictError:
            continue
        except AssertionError as error:
            text = onnx.printer.to_text(case.proto)
            error.add_note(f"in Case({op!r}, {seed}, {version}):\n{text:.3000}")
            raise
        if compared == count:
            return
    pytest.fail(f"only {compared} cases gave results to compare")


@pytest.mark.parametrize("count", [6, pytest.param(150, marks=pytest.mark.full)])
@pytest.mark.parametrize("op", GENERATORS)
def test_an_op_means_what_it_does_in_onnx_runtime(op, count):
    compare_cases(op, count)


# The versions that the test above does not reach.
OLD_VERSIONS = [
    (op, version)
    for op, version in sorted(RUNTIME_VERSIONS)
    # Old If and Scan have other rules for their graphs.
    if op in set(GENERATORS) - {"If", "Scan"}
    and any(version < later <= OLDEST_OPSET for later in SCHEMAS[op])
]


@pytest.mark.parametrize("count", [1, pytest.param(40, marks=pytest.mark.full)])
@pytest.mark.parametrize(("op", "version"), OLD_VERSIONS)
def test_an_old_version_means_what_it_does_in_onnx_runtime(op, version, count):
    compare_cases(op, count, version)


def test_every_op_that_tenon_supports_has_a_generator():
    g = Graph()
    for op in SCHEMAS:
        domain, _, kind = op.rpartition(".")
        result = g.op(kind, domain=domain)
    with pytest.raises(tenon.Error, match="ops that Tenon does not support") as refusal:
        tenon.compile(g.model(result))
    lacking = re.findall(r"^  (\S+), in the node", str(refusal.value), re.MULTILINE)
    assert set(SCHEMAS) - set(lacking) == set(GENERATORS) | RANDOM_OPS
