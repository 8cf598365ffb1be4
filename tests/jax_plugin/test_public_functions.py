import re

import jax
import numpy as np
import pytest
from commands import ROOT

import walk

LEAST_AGREEING = 700


def difference(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            return f"{ours.dtype}{ours.shape}, expected {theirs.dtype}{theirs.shape}"
        scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        if ours.dtype.kind in "biu":
            agrees = np.array_equal(ours, theirs)
        else:
            agrees = np.allclose(ours, theirs, rtol=1e-4, atol=1e-5 * scale, equal_nan=True)
        if not agrees:
            return f"{ours}, expected {theirs}"
    return None


@pytest.mark.parametrize(("stride", "calls"), [(10, 1), pytest.param(1, 4, marks=pytest.mark.full)])
def test_each_agrees_with_xla_or_is_documented_as_refused(stride, calls):
    every_function = list(walk.public_functions())
    functions = dict(every_function[::stride])
    agreeing, refused, wrong = set(), {}, {}
    for name, function in functions.items():
        for call, expected in walk.find_calls(function, most=calls):
            try:
                problem = difference(call(jax.devices("tenon")[0]), expected)
            except jax.errors.JaxRuntimeError as error:
                refused[name] = str(error)
                continue
            if problem:
                wrong[name] = problem
            agreeing.add(name)
        jax.clear_caches()
    print(f"{len(agreeing - set(wrong) - set(refused))} functions agree")
    assert wrong == {}
    assert walk.CALLS.keys() <= dict(every_function).keys()
    assert walk.CALLS.keys() & functions <= agreeing
    section = (ROOT / "docs/jax.md").read_text().partition("## What is refused")[2]
    for name, message in refused.items():
        target = re.search(r"custom_call @(\w+)", message)
        assert target, (name, message)
        assert f"`jax.{name}`" in section
        assert target[1] in section
    assert len(agreeing - set(refused)) >= LEAST_AGREEING // stride
