"""Tensors, and the ways to define them."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from tenon._native import in_default_float_mode
from tenon._native import kernel as native
from tenon.kernel._expr import Axis, Expr, Operand, Value, node_of
from tenon.kernel._types import Type, TypeLike, fail, handle_of, text, type_of, whole

Shape: TypeAlias = Value | Sequence[Value]


class Tensor(Operand):
    """`t[i, j]` is an element, and assigning to it is a statement. `t.v` is that of a scalar."""

    def __init__(self, handle: Any, leading: tuple[Any, ...] = ()) -> None:
        self._handle = handle
        self._leading = leading  # so that t[i][j] works

    def _node(self) -> Any:
        return self._handle.at(list(self._leading))

    @property
    def name(self) -> str:
        return str(self._handle.name())

    @property
    def dtype(self) -> Type:
        return type_of(self._handle.dtype())

    @property
    def shape(self) -> tuple[Any, ...]:
        sizes = self._handle.shape()[len(self._leading) :]
        return tuple(Expr(size) if size.constant() is None else size.constant() for size in sizes)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(map(Axis, self._handle.axes()))

    @property
    def reduce_axes(self) -> tuple[Axis, ...]:
        return tuple(map(Axis, self._handle.reduce_axes()))

    @property
    def v(self) -> Expr:
        return Expr(self._node())

    @v.setter
    def v(self, value: Value) -> None:
        self[()] = value

    def __repr__(self) -> str:
        return f"<Tensor {self.name}: {self.dtype}{list(self.shape)}>"

    def __eq__(self, other: object) -> Any:
        return self.v == other if self.ndim == 0 else self is other

    def __ne__(self, other: object) -> Any:
        return self.v != other if self.ndim == 0 else self is not other

    def __hash__(self) -> int:
        return id(self)

    def __bool__(self) -> bool:
        return self.ndim > 0 or bool(self.v)

    def __iter__(self) -> Any:
        raise TypeError("a tensor is not iterable")

    def __getitem__(self, index: Any) -> Any:
        full = (
            *self._leading,
            *map(node_of, index if isinstance(index, tuple | list) else [index]),
        )
        is_partial = not isinstance(index, tuple | list) and self.ndim > 1
        return Tensor(self._handle, full) if is_partial else Expr(self._handle.at(list(full)))

    def __call__(self, *index: Value) -> Any:
        return self[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        native.store(node_of(self[index]), _element(value, self._handle.dtype()))


def tensor_of(tensor: object) -> Any:
    if not isinstance(tensor, Tensor) or tensor._leading:
        fail(f"found {tensor!r}, expected a tensor")
    return tensor._handle


def _sizes(shape: Shape) -> list[Any]:
    return [node_of(size) for size in (shape if isinstance(shape, tuple | list) else [shape])]


def _element(value: Any, dtype: Any) -> Any:
    """A struct's value may be a tuple or a dict of its fields."""
    names = [name for name, _ in dtype.fields()] if dtype is not None else []
    if names and isinstance(value, Mapping):
        if set(value) != set(names):
            fail(f"found the fields {list(value)}, expected {names}")
        value = [value[name] for name in names]
    if names and isinstance(value, tuple | list):
        return native.make_struct(
            dtype,
            [_element(x, t) for x, (_, t) in zip(value, dtype.fields(), strict=False)]
            + [node_of(0)] * (len(value) - len(names)),
        )
    return node_of(value)


def axis_names(function: object, rank: int) -> list[str]:
    """Those of the function's parameters, once it is sure to take an index."""
    if not callable(function):
        fail(f"found {function!r}, expected a function of the indices")
    try:
        signature = inspect.signature(function)
        bound = signature.bind(*range(rank))
    except TypeError:
        fail(f"the shape has {rank} axes, and the function takes {signature}")
    except ValueError:
        return []
    return [name for name, position in bound.arguments.items() if isinstance(position, int)]


def placeholder(shape: Shape, dtype: TypeLike = "float32", name: str = "placeholder") -> Tensor:
    return Tensor(native.placeholder(_sizes(shape), handle_of(dtype), text(name)))


def constant(values: Any, dtype: TypeLike | None = None, name: str = "constant") -> Tensor:
    """A table within the kernel, by default of the array's type, Int(32) or Float(32)."""
    array = np.asarray(values)
    if dtype is None:
        dtype = (
            array.dtype
            if isinstance(values, np.ndarray)
            else {"f": "float32", "b": "bool"}.get(array.dtype.kind, "int32")
        )
    if not isinstance(values, np.ndarray):
        array = in_default_float_mode(np.asarray, values, object)
    elements = [node_of(x) for x in array.flat]
    return Tensor(native.constant(array.shape, elements, handle_of(dtype), text(name)))


def compute(
    shape: Shape,
    element: Callable[..., Any],
    name: str = "compute",
    dtype: TypeLike | Sequence[TypeLike] | None = None,
) -> Any:
    """The tensor whose elements the function gives; or, if it gives a tuple, a tuple of tensors."""
    sizes = _sizes(shape)
    listed = [] if dtype is None else dtype if isinstance(dtype, tuple | list) else [dtype]
    dtypes = [handle_of(each) for each in listed]
    gave_tuple = False

    def nodes(index: list[Any]) -> list[Any]:
        nonlocal gave_tuple
        value = element(*map(Expr, index))
        only = dtypes[0] if len(dtypes) == 1 else None
        gave_tuple = isinstance(value, tuple | list) and not (only and only.fields())
        return [node_of(x) for x in value] if gave_tuple else [_element(value, only)]

    made = native.compute(sizes, nodes, text(name), dtypes, axis_names(element, len(sizes)))
    return tuple(map(Tensor, made)) if gave_tuple else Tensor(made[0])


def zeros(shape: Shape, dtype: TypeLike = "float32", name: str = "zeros") -> Tensor:
    """For statements to fill."""
    tensor: Tensor = compute(shape, lambda *_: 0, name, dtype)
    return tensor


def pack(x: Tensor, factor: int, axis: int = 0, name: str = "") -> Tensor:
    """Joins `factor` neighbours along an axis into one unsigned integer, the first lowest."""
    return Tensor(
        native.pack(
            tensor_of(x), whole(factor, "the factor", 31), whole(axis, "the axis", 31), text(name)
        )
    )


def unpack(
    x: Tensor, factor: int, axis: int = 0, name: str = "", dtype: TypeLike | None = None
) -> Tensor:
    """The inverse of `pack`. The parts are unsigned, unless `dtype` says what their bits mean."""
    numbers = whole(factor, "the factor", 31), whole(axis, "the axis", 31)
    return Tensor(
        native.unpack(
            tensor_of(x), *numbers, *([] if dtype is None else [handle_of(dtype)]), text(name)
        )
    )


def arguments_of(values: Sequence[object]) -> list[Any]:
    def plain(x: object) -> Any:
        return (
            text(x, "a string")
            if isinstance(x, str)
            else tensor_of(x)
            if isinstance(x, Tensor)
            else node_of(x)
        )

    return [native.Argument(plain(x)) for x in values]


def call(function: str, *arguments: Value | str, dtype: TypeLike = "int32") -> Expr:
    """What a registered function returns for these numbers, strings and whole tensors."""
    return Expr(native.call(text(function), arguments_of(arguments), handle_of(dtype)))


def external(
    shape: Shape,
    function: str,
    *arguments: Value | str,
    dtype: TypeLike = "float32",
    name: str = "",
) -> Tensor:
    """A tensor that one call of a registered function makes."""
    return Tensor(
        native.external(
            _sizes(shape), handle_of(dtype), text(function), arguments_of(arguments), text(name)
        )
    )


def trace(*arguments: Value | str) -> Expr:
    """Prints a line each time that it is evaluated. Its value is its last number."""
    values = [x.v if isinstance(x, Tensor) else x for x in arguments]
    if len(values) > 1 and isinstance(values[-1], str):  # trace(x, "label")
        values.insert(0, values.pop())
    return Expr(native.trace(arguments_of(values)))
