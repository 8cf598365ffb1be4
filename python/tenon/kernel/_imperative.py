"""Statements. One that is outside any `with` is a stage of its own."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from tenon._native import kernel as native
from tenon.kernel._expr import Axis, Expr, Value, node_of
from tenon.kernel._tensor import Tensor, axis_names, tensor_of
from tenon.kernel._types import TypeLike, handle_of, text, whole


@contextlib.contextmanager
def _within(scope: Any) -> Iterator[Any]:
    try:
        yield scope
        scope.close()
    finally:
        scope.abandon()


@contextlib.contextmanager
def stage(name: str = "stage") -> Iterator[str]:
    """Makes the statements within one stage, which a schedule knows by this name."""
    with _within(native.stage(text(name))):
        yield name


@contextlib.contextmanager
def for_(begin: Value, end: Value | None = None, step: int = 1, name: str = "i") -> Iterator[Axis]:
    """Counts as `range` does."""
    ends = (0, begin) if end is None else (begin, end)
    with _within(native.for_(*map(node_of, ends), whole(step, "the step"), text(name))) as scope:
        yield Axis(scope.axis())


@contextlib.contextmanager
def while_(condition: Value) -> Iterator[None]:
    with _within(native.while_(node_of(condition))):
        yield


@contextlib.contextmanager
def if_(condition: Value) -> Iterator[None]:
    with _within(native.if_(node_of(condition))):
        yield


@contextlib.contextmanager
def elif_(condition: Value) -> Iterator[None]:
    with _within(native.elif_(node_of(condition))):
        yield


@contextlib.contextmanager
def else_() -> Iterator[None]:
    with _within(native.else_()):
        yield


def break_() -> None:
    native.break_()


def return_(value: Value | None = None) -> None:
    native.return_(None if value is None else node_of(value))


def evaluate(x: Value) -> None:
    """For its calls."""
    native.evaluate(node_of(x))


def scalar(initial: Value = 0, name: str = "scalar", dtype: TypeLike | None = None) -> Tensor:
    """A variable, `.v`. By default it has the type of its first value; for a literal, 32 bits."""
    return Tensor(
        native.scalar(node_of(initial), text(name), None if dtype is None else handle_of(dtype))
    )


def update(tensor: Tensor, element: Callable[..., Value], name: str = "") -> None:
    """Replaces each element in turn, in row-major order."""
    handle = tensor_of(tensor)
    axis_names(element, tensor.ndim)
    native.update(handle, lambda index: node_of(element(*map(Expr, index))), text(name))


def def_(function: Callable[..., Any] | None = None, *, dtype: TypeLike | None = None) -> Any:
    """Makes a sub-function, which `return_` can leave from anywhere. Each call is inlined.

    Tensors are passed by reference, and expressions by value. The result has `dtype`, or else the
    type of the first value that is returned.
    """
    if function is None:
        return functools.partial(def_, dtype=dtype)

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Expr | None:
        bound = inspect.signature(function).bind(*arguments, **keywords)
        result = None if dtype is None else handle_of(dtype)
        with _within(native.function(function.__name__, result)) as scope:
            for name, value in bound.arguments.items():
                if isinstance(value, Expr) and value._handle.reads_memory():
                    bound.arguments[name] = scalar(value, name).v
            if (returned := function(*bound.args, **bound.kwargs)) is not None:
                return_(returned)
        return None if scope.result() is None else Expr(scope.result())

    return call
