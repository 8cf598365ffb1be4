"""Functions of expressions: math, selection, bits and reductions."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from tenon._native import kernel as native
from tenon.kernel._expr import Axis, Expr, Value, axis_of, node_of
from tenon.kernel._types import TypeLike, fail, handle_of, text, type_of, whole

Axes: TypeAlias = Axis | Sequence[Axis]


def _lift(name: str) -> Callable[..., Expr]:
    return lambda *operands: Expr(getattr(native, name)(*map(node_of, operands)))


def _math(name: str) -> Callable[..., Expr]:
    return lambda *operands: Expr(native.math(name, [node_of(x) for x in operands]))


exp, expm1, log, log1p, sigmoid = map(_math, ["exp", "expm1", "log", "log1p", "logistic"])
sin, cos, tan, atan2, tanh, erf = map(_math, ["sin", "cos", "tan", "atan2", "tanh", "erf"])
sqrt, rsqrt, cbrt, power, copysign = map(_math, ["sqrt", "rsqrt", "cbrt", "power", "copy_sign"])
floor, ceil, round = map(_math, ["floor", "ceil", "round_even"])
abs, popcount, minimum, maximum, not_ = map(_lift, ["abs", "popcount", "minimum", "maximum", "not"])


def var(name: str = "n", dtype: TypeLike = "int32") -> Expr:
    """A size that is not known until the call."""
    return Expr(native.var(text(name), handle_of(dtype)))


def cast(dtype: TypeLike, x: Value) -> Expr:
    """As a store to a tensor of the type would."""
    return Expr(native.cast(handle_of(dtype), node_of(x)))


def const(x: Value, dtype: TypeLike) -> Expr:
    return cast(dtype, x)


def reinterpret(dtype: TypeLike, x: Value) -> Expr:
    """The same bits, as a type of the same width."""
    return Expr(native.reinterpret(handle_of(dtype), node_of(x)))


def min_value(dtype: TypeLike) -> Expr:
    return Expr(native.min_value(handle_of(dtype)))


def max_value(dtype: TypeLike) -> Expr:
    return Expr(native.max_value(handle_of(dtype)))


def select(condition: Value, then: Value, otherwise: Value) -> Expr:
    """Only the side that is chosen reads memory or calls the host."""
    return _lift("select")(condition, then, otherwise)


def clamp(x: Value, low: Value, high: Value) -> Expr:
    return minimum(maximum(x, low), high)


def all(first: Value, *others: Value) -> Expr:
    return functools.reduce(
        _lift("and"), others, Expr(node_of(first)) if others else not_(not_(first))
    )


def any(first: Value, *others: Value) -> Expr:
    return functools.reduce(_lift("or"), others, all(first))


def bits(x: Value, low: Value, count: int = 1) -> Expr:
    return Expr(native.bits(node_of(x), node_of(low), whole(count, "a length", 31)))


def with_bits(x: Value, low: Value, count: int, value: Value) -> Expr:
    """x, with `count` bits from `low` up replaced."""
    return Expr(
        native.with_bits(node_of(x), node_of(low), whole(count, "a length", 31), node_of(value))
    )


def reduce_axis(extent: Any, *rest: Any, name: str = "k") -> Axis:
    """`reduce_axis(64, "k")`, or over a range: `reduce_axis((1, 5), "k")`, `reduce_axis(1, 5)`."""
    if rest and isinstance(rest[-1], str):
        name, rest = rest[-1], rest[:-1]
    ends = (
        [*extent, *rest]
        if isinstance(extent, tuple | list)
        else [extent, *rest]
        if rest
        else [0, extent]
    )
    if len(ends) != 2:
        fail("reduce_axis takes an extent, or a begin and an end")
    return Axis(native.reduce_axis(*map(node_of, ends), text(name)))


def _axes(axis: Axes) -> list[Any]:
    return [axis_of(each) for each in (axis if isinstance(axis, tuple | list) else [axis])]


def _condition(where: Value | None) -> Any:
    return None if where is None else node_of(where)


def sum(x: Value, axis: Axes, where: Value | None = None, dtype: TypeLike | None = None) -> Expr:
    """Without a `dtype` for the total, a sum of integers or fixed point is exact."""
    total = None if dtype is None else handle_of(dtype)
    return Expr(native.sum(node_of(x), _axes(axis), _condition(where), total))


def _extreme(name: str, of_two: Callable[..., Expr]) -> Callable[..., Expr]:
    def extreme(
        x: Value, *others: Any, axis: Axes | None = None, where: Value | None = None
    ) -> Expr:
        """Over `axis`, or else of several values."""
        is_axis = len(others) == 1 and (
            isinstance(others[0], tuple | list)
            or (isinstance(others[0], Axis) and others[0]._handle.reduces())
        )
        if axis is None and is_axis:
            axis, others = others[0], ()
        if (axis is None) == (not others):
            fail(f"{name} takes either an axis, or more values")
        if axis is None:
            return functools.reduce(of_two, others, Expr(node_of(x)))
        return Expr(getattr(native, name)(node_of(x), _axes(axis), _condition(where)))

    return extreme


min, max = _extreme("min", minimum), _extreme("max", maximum)


def comm_reducer(
    combine: Callable[[Any, Any], Any],
    identity: Any,
    name: str = "reduce",
    commutative: bool = True,
) -> Callable[..., Any]:
    """A reduction of one value, or of a tuple of them, to use as `sum` is used.

    Args:
        combine: Takes the totals and the next values, and gives the new totals.
        identity: The totals of no values; or a function from the values' types to that.
        name: Is for the reader.
        commutative: False keeps schedules from changing the order.
    """

    def reduce(values: Any, axis: Axes, where: Value | None = None) -> Any:
        is_tuple = isinstance(values, tuple | list)

        def nodes(results: Any) -> list[Any]:
            return [
                node_of(x) for x in (results if isinstance(results, tuple | list) else [results])
            ]

        def exprs(handles: list[Any]) -> Any:
            return tuple(map(Expr, handles)) if is_tuple else Expr(handles[0])

        given = nodes(values)
        first = identity(*(type_of(x.dtype()) for x in given)) if callable(identity) else identity
        return exprs(
            native.reduce(
                lambda a, b: nodes(combine(exprs(a), exprs(b))),
                nodes(first),
                bool(commutative),
                given,
                _axes(axis),
                _condition(where),
            )
        )

    reduce.__name__ = text(name)
    return reduce
