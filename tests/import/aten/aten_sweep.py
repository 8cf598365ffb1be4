"""Compiles many calls of an op as one graph, and compares what each gives with eager PyTorch."""

import collections
import dataclasses
import functools
import re
import warnings

import torch

from aten_routes import ROUTES, RefusedError, Usage, in_eager, on_fake_tensors
from aten_samples import sample_calls, tolerances


@dataclasses.dataclass(frozen=True)
class Pass:
    dtype: torch.dtype
    route: str = "static"
    backend: str = "portable"
    gradients: bool = False
    edges: bool = False


PASSES = {
    "f32": Pass(torch.float32, backend="native"),
    "f64": Pass(torch.float64),
    "bf16": Pass(torch.bfloat16),
    "i64": Pass(torch.int64),
    "u8": Pass(torch.uint8),
    "bool": Pass(torch.bool),
    "c64": Pass(torch.complex64),
    "edges": Pass(torch.float32, backend="native", edges=True),
    "i64-edges": Pass(torch.int64, edges=True),
    "gradients": Pass(torch.float32, gradients=True),
    "c64-gradients": Pass(torch.complex64, gradients=True),
    "symbolic": Pass(torch.float32, "symbolic"),
    "symbolic-gradients": Pass(torch.float32, "symbolic", gradients=True),
    "exported": Pass(torch.float32, "exported"),
}
MOST_SYMBOLIC_CALLS = 8  # tracing them takes several times as long

# Of these results only the type, the shape and the strides are defined.
UNINITIALIZED = re.compile(r"(new_)?empty(_.*)?")
# At huge arguments, where these tend to 0, eager's series overflows and gives NaN.
OVERFLOWS = re.compile(r".*(zeta|polygamma).*")


@dataclasses.dataclass
class Outcome:
    """`counts` has the calls that are "right", those that an exported program is "refused" for, and
    those "beyond PyTorch", which it cannot trace, or gets wrong with no compiler behind it."""

    counts: collections.Counter = dataclasses.field(default_factory=collections.Counter)
    wrong: list = dataclasses.field(default_factory=list)
    usage: Usage = dataclasses.field(default_factory=Usage)

    @property
    def faults(self):
        return len(self.wrong) + self.counts.total() - self.counts["right"]


def sweep(name, pass_name):
    how = PASSES[pass_name]
    with warnings.catch_warnings(action="ignore"):
        calls = sample_calls(name, how.dtype, gradients=how.gradients, edges=how.edges)
        calls = [call for call in calls if _is_comparable(call, how)]
        if how.route == "symbolic":
            calls = calls[:: 1 + len(calls) // MOST_SYMBOLIC_CALLS]
        outcome = Outcome()
        if calls:
            with outcome.usage.recording():
                _check(name, calls, how, outcome)
    return outcome


def _is_comparable(call, how):
    """An exported program has random numbers of its own."""
    try:
        makes_tensors = bool(in_eager([call], [_copy(x) for x in call.tensors]))
        draws = not torch.get_rng_state().equal(torch.manual_seed(0).get_state())
        _evaluate([call], how, in_eager)
    except (RuntimeError, TypeError, ValueError, IndexError):
        return False
    return makes_tensors and not (draws and how.route == "exported")


def _check(name, calls, how, outcome):
    """Where something is wrong, it halves the calls until it has found which."""
    route = ROUTES[how.route]
    fault = _find_fault(
        name, calls, how, functools.partial(route.tenon, how.backend, outcome.usage)
    )
    if fault is None:
        outcome.counts["right"] += len(calls)
        return
    before = outcome.faults
    if len(calls) > 1:
        for half in (calls[: len(calls) // 2], calls[len(calls) // 2 :]):
            _check(name, half, how, outcome)
    if outcome.faults > before:
        return
    if isinstance(fault, RefusedError):
        outcome.counts["refused"] += 1
        outcome.usage.left[name] = str(fault)
    elif _find_fault(name, calls, how, route.pytorch) or not _traces_the_types(calls, how):
        outcome.counts["beyond PyTorch"] += 1
    else:
        outcome.wrong.append(f"{calls[0] if len(calls) == 1 else 'several together'}: {fault!r}")


def _traces_the_types(calls, how):
    pairs = zip(*(_evaluate(calls, how, run) for run in (on_fake_tensors, in_eager)), strict=False)
    return all(traced.dtype == real.dtype for traced, real in pairs)


def _find_fault(name, calls, how, run):
    expected = _evaluate(calls, how, in_eager)
    exact = functools.cache(lambda: _evaluate(calls, how, in_eager, widens=True))
    traced = functools.cache(lambda: _evaluate(calls, how, on_fake_tensors))
    try:
        actual = _evaluate(calls, how, run)
    except Exception as error:
        return error
    try:
        assert len(actual) == len(expected)
        for i, (x, y) in enumerate(zip(actual, expected, strict=True)):
            assert (x.dtype, x.shape) == (y.dtype, y.shape), f"{x!r}; expected {y!r}"
            # For a few ops, PyTorch's tracing records other strides than its kernels give.
            if how.route != "exported" and _strides(x) != _strides(y):
                assert _strides(x) == _strides(traced()[i]), f"strides {x.stride()}, {y.stride()}"
            if not UNINITIALIZED.fullmatch(name):
                _compare_values(name, x, y, lambda i=i: exact()[i])
    except AssertionError as error:
        return error
    return None


def _compare_values(name, actual, expected, exact):
    rtol, atol = tolerances(name, expected.dtype)
    is_exact = rtol == 0
    if OVERFLOWS.fullmatch(name) and not is_exact:
        actual = actual.masked_fill(expected.isnan() & (actual == 0), torch.nan)
    if name.startswith("fft.") and not is_exact and expected.numel() > 0:
        atol = max(atol, rtol * expected.abs().max().item())  # each errs as the largest does
    try:
        torch.testing.assert_close(actual, expected, rtol=rtol, atol=atol, equal_nan=True)
    except AssertionError:
        if is_exact or not _is_as_accurate(actual, expected, exact, rtol, atol):
            raise


def _is_as_accurate(actual, expected, exact, rtol, atol):
    """Eager rounds too. An element may differ from its result if, measured from the result in f64,
    it is within the tolerance, or at most twice as far off as eager's worst."""
    try:
        truth = exact()
    except RuntimeError:  # the op takes no f64
        return False
    actual, expected = actual.to(truth.dtype), expected.to(truth.dtype)
    worst = (expected - truth).abs().nan_to_num(0, 0, 0).max().item()
    close = functools.partial(torch.isclose, actual, rtol=rtol, equal_nan=True)
    return bool((close(expected, atol=atol) | close(truth, atol=max(atol, 2 * worst))).all())


def _strides(x):
    """Those that decide where an element lies."""
    if x.layout != torch.strided or x.numel() == 0:
        return []
    return [stride for size, stride in zip(x.shape, x.stride(), strict=True) if size > 1]


def _evaluate(calls, how, run, widens=False):
    """The results, then the inputs, which an op may have changed, and then any gradients."""
    inputs = [_copy(x, widens) for call in calls for x in call.tensors]
    results = run(calls, inputs)
    sources = [x for x in inputs if x.requires_grad]
    ends = [y for y in results if y.requires_grad]
    gradients = []
    if how.gradients and sources and ends:
        torch.manual_seed(1)
        incoming = [torch.randn(y.shape, dtype=_kind_of(y)).to(y.dtype) for y in ends]
        gradients = torch.autograd.grad(ends, sources, incoming, materialize_grads=True)
    return [x.detach() for x in (*results, *inputs)] + [x.contiguous() for x in gradients]


def _kind_of(x):
    return torch.complex64 if x.is_complex() else torch.float32


def _copy(x, widens=False):
    """With all of its storage, which as_strided may read."""
    plain = x.detach().resolve_conj().resolve_neg()
    memory = plain.new_empty(0).set_(plain.untyped_storage().clone())
    if widens and (x.is_floating_point() or x.is_complex()):
        memory = memory.to(torch.promote_types(x.dtype, torch.float64))
    copy = memory.as_strided(plain.shape, plain.stride(), plain.storage_offset()).detach()
    return copy.requires_grad_(x.requires_grad)
