"""Schedules. A step that is refused raises tenon.Error, and changes nothing."""

import os
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from tenon._files import write_text
from tenon._native import describe_file
from tenon._native import kernel as native
from tenon._sources import Path
from tenon.kernel._expr import Axis, Expr, axis_of
from tenon.kernel._tensor import Tensor, arguments_of, tensor_of
from tenon.kernel._types import TypeLike, choice, fail, handle_of, text, whole

Tail: TypeAlias = Literal["guard", "peel", "overlap"]
Ref: TypeAlias = "Tensor | Stage | str"


def _ref(ref: object) -> Any:
    name = ref.name if isinstance(ref, Stage) else ref
    return native.Ref(text(name) if isinstance(name, str) else tensor_of(name))


def _listed(items: Any) -> list[Any]:
    return list(items) if isinstance(items, tuple | list) else [items]


def _axes(axes: Sequence[Any]) -> list[Any]:
    return [axis_of(axis) for axis in (_listed(axes[0]) if len(axes) == 1 else axes)]


class Stage:
    def __init__(self, schedule: "Schedule", handle: Any) -> None:
        self._schedule, self._handle = schedule, handle
        self.name: str = handle.name()

    def __repr__(self) -> str:
        return f"<Stage {self.name}>"

    @property
    def loops(self) -> tuple[Axis, ...]:
        """As they are now, outermost first."""
        return tuple(map(Axis, self._handle.loops()))

    def loop(self, name: str) -> Axis:
        return Axis(self._handle.loop(text(name)))

    def split(
        self, axis: Axis, factor: int | None = None, nparts: int | None = None, tail: Tail = "guard"
    ) -> tuple[Axis, Axis]:
        """Gives the outer and inner loops. `factor` is the inner extent, `nparts` the outer."""
        if (factor is None) == (nparts is None):
            fail(f"split of {self.name} takes either a factor or nparts")
        split = self._handle.split if nparts is None else self._handle.split_into
        number = whole(
            factor if nparts is None else nparts, f"the factor of a split of {self.name}"
        )
        outer, inner = split(axis_of(axis), number, choice(native.Tail, tail, "tail"))
        return Axis(outer), Axis(inner)

    def tile(
        self, x: Axis, y: Axis, x_factor: int, y_factor: int, tail: Tail = "guard"
    ) -> tuple[Axis, ...]:
        """Gives x_outer, y_outer, x_inner and y_inner, which is their order."""
        factors = whole(x_factor, "a factor"), whole(y_factor, "a factor")
        return tuple(
            map(
                Axis, self._handle.tile(*_axes([x, y]), *factors, choice(native.Tail, tail, "tail"))
            )
        )

    def fuse(self, *axes: Axis) -> Axis:
        return Axis(self._handle.fuse(_axes(axes)))

    def reorder(self, *axes: Axis) -> None:
        """These loops take each other's places, and the rest stay."""
        self._handle.reorder(_axes(axes))

    def vectorize(self, axis: Axis) -> None:
        self._handle.vectorize(axis_of(axis))

    def unroll(self, axis: Axis, factor: int = 0) -> None:
        self._handle.unroll(axis_of(axis), whole(factor, "the factor"))

    def parallel(self, axis: Axis) -> None:
        self._handle.parallel(axis_of(axis))

    def pipeline(self, axis: Axis, initiation_interval: int = 1) -> None:
        self._handle.pipeline(axis_of(axis), whole(initiation_interval, "the interval"))

    def prefetch(self, tensor: Ref, axis: Axis, offset: int = 1) -> None:
        """Asks in each iteration for what will be read `offset` iterations later."""
        self._handle.prefetch(_ref(tensor), axis_of(axis), whole(offset, "the offset"))

    def compute_at(self, consumer: Ref, axis: Axis) -> None:
        self._handle.compute_at(self._schedule[consumer]._handle, axis_of(axis))

    def compute_root(self) -> None:
        self._handle.compute_root()

    def compute_inline(self) -> None:
        self._handle.compute_inline()

    inline = compute_inline

    def store_at(self, consumer: Ref, axis: Axis) -> None:
        """Keeps values across the loops from here to compute_at's, and computes only new ones."""
        self._handle.store_at(self._schedule[consumer]._handle, axis_of(axis))

    def store_root(self) -> None:
        self._handle.store_root()

    def store_in_panels(self, axis: int, width: int) -> None:
        """Stores the tensor as [axis // width, the other axes..., axis % width]."""
        self._handle.store_in_panels(whole(axis, "the axis", 31), whole(width, "the width"))


class Schedule:
    """`s[tensor]` is a stage, and `print(s)` shows the loop nest."""

    _handle: Any

    def __init__(self, inputs: Sequence[Tensor | Expr], outputs: Tensor | Sequence[Tensor]) -> None:
        self._handle = native.Schedule(
            arguments_of(_listed(inputs)), [tensor_of(t) for t in _listed(outputs)]
        )

    def __str__(self) -> str:
        return str(self._handle).rstrip("\n")

    def __getitem__(self, tensor: Ref) -> Stage:
        return Stage(self, self._handle.stage(_ref(tensor)))

    @property
    def stages(self) -> tuple[Stage, ...]:
        return tuple(self[name] for name in self._handle.stages())

    def copy(self) -> "Schedule":
        return schedule_of(self._handle.copy())

    __copy__ = copy

    def cache_read(self, tensor: Ref, readers: Any, scoped_readers: Any = None) -> Tensor:
        """A copy that the readers read instead. A TVM scope before the readers is ignored."""
        readers = readers if scoped_readers is None else scoped_readers
        return Tensor(self._handle.cache_read(_ref(tensor), [_ref(r) for r in _listed(readers)]))

    def cache_write(self, tensor: Ref, scope: str = "") -> Tensor:
        """A stage that does the tensor's computing, which then only copies. `scope` is ignored."""
        return Tensor(self._handle.cache_write(_ref(tensor)))

    def rfactor(self, tensor: Ref, axis: Axis, factor_axis: int = 0) -> Tensor:
        """Partial totals, with a reduction's loop as their axis number `factor_axis`."""
        return Tensor(
            self._handle.rfactor(_ref(tensor), axis_of(axis), whole(factor_axis, "factor_axis", 31))
        )

    def reuse_at(self, tensor: Ref, consumer: Ref, axis: Axis, name: str = "") -> Tensor:
        """A buffer that keeps what the consumer's next iterations of `axis` read again."""
        return Tensor(
            self._handle.reuse_at(_ref(tensor), _ref(consumer), axis_of(axis), text(name))
        )

    def buffer_at(self, tensor: Ref, *place: Any) -> Tensor:
        """`buffer_at(tensor, axis)` collects an iteration's writes, and copies them at its end."""
        if len(place) not in (1, 2) or (
            len(place) == 2 and self[place[0]].name != self[tensor].name
        ):
            fail("buffer_at takes a tensor, and an axis of the stage that computes it")
        return Tensor(self._handle.buffer_at(_ref(tensor), axis_of(place[-1])))

    def partition(
        self,
        tensor: Ref,
        kind: Literal["complete", "block", "cyclic"] = "complete",
        dim: int = 0,
        factor: int = 0,
    ) -> None:
        """Divides an array among memories. `dim` counts from 1, and 0 means all."""
        how = choice(native.Partition, kind, "the kind of partition")
        self._handle.partition(
            _ref(tensor), how, whole(dim, "dim", 31), whole(factor, "the factor")
        )

    def stream(self, tensor: Ref, fifo_depth: int = 2) -> None:
        """Makes a tensor a FIFO from the stage that writes it to the one that reads it."""
        self.to(tensor, None, fifo_depth)

    def to(self, tensor: Ref, consumer: "Ref | None" = None, fifo_depth: int = 2) -> None:
        """`stream`, as HeteroCL spells it."""
        readers = [] if consumer is None else [_ref(consumer)]
        self._handle.stream(_ref(tensor), whole(fifo_depth, "the depth"), readers)

    def quantize(self, tensors: Any, dtype: TypeLike) -> None:
        """Gives tensors another type, and types anew what reads them. This changes results."""
        self._handle.quantize([_ref(t) for t in _listed(tensors)], handle_of(dtype))

    def downsize(self, tensors: Any, dtype: TypeLike) -> None:
        """`quantize`, from integers to integers."""
        self._handle.downsize([_ref(t) for t in _listed(tensors)], handle_of(dtype))

    @property
    def steps(self) -> str:
        return str(self._handle.steps())

    def replay(self, steps: str) -> "Schedule":
        """Takes the `steps` of another schedule of the same program: all of them, or none."""
        if not isinstance(steps, str):
            fail(f"the steps are {steps!r}, expected text; load reads a file")
        self._handle.replay(steps.encode(errors="replace").decode())
        return self

    def save(self, path: Path) -> None:
        write_text(path, self.steps)

    def load(self, path: Path) -> "Schedule":
        """Replays a file that `save` wrote."""
        try:
            with open(path, "rb") as file:
                contents = file.read(_LONGEST_FILE)
        except OSError as error:
            fail(f"cannot read {os.fsdecode(path)}: {error.strerror}")
        if kind := describe_file(contents):
            fail(f"{os.fsdecode(path)}: expected a schedule, found {kind}")
        return self.replay(contents.decode("utf-8-sig", "replace"))


_LONGEST_FILE = 16 << 20


def schedule_of(handle: Any) -> Schedule:
    schedule = object.__new__(Schedule)
    schedule._handle = handle
    return schedule


def handle_of_schedule(schedule: object) -> Any:
    if not isinstance(schedule, Schedule):
        fail(f"found {schedule!r}, expected a Schedule")
    return schedule._handle
