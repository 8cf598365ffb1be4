"""From a schedule to something to call, and the ways to find a good schedule."""

import copy
import dataclasses
import numbers
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

import numpy as np

from tenon import _api, _native
from tenon._compiled import Compiled
from tenon._module import Module
from tenon._native import kernel as native
from tenon._registry import names_of
from tenon._sources import Path
from tenon.kernel._schedule import Schedule, handle_of_schedule, schedule_of
from tenon.kernel._types import Type, choice, fail, text, type_of, whole


class Kernel:
    """Inputs in, results out. `module` is an ordinary module, whose one function this is."""

    def __init__(self, module: Module, name: str, schedule: Any, auto: bool) -> None:
        self.module, self._name = module, name
        self._function, self._schedule, self._auto = module.functions[name], schedule, auto

    def __call__(self, *inputs: object) -> Any:
        return self._function(*inputs)

    def __repr__(self) -> str:
        return repr(self._function)

    def save(self, path: Path) -> None:
        self.module.save(path)

    def __reduce__(self) -> tuple[Any, ...]:
        """The schedule cannot leave this process."""
        return Kernel, (self.module, self._name, None, self._auto)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Kernel":
        return Kernel(copy.deepcopy(self.module, memo), self._name, self._schedule, self._auto)

    def as_call_target(self, name: str) -> Any:
        if self._schedule is None:
            return None
        return native.as_call_target(self._schedule, text(name), self._auto)


def build(
    schedule: Schedule,
    targets: _api.Targets = None,
    backend: Literal["native", "portable"] = "native",
    guard: bool = False,
    threads: int | None = None,
    name: str = "main",
    auto: bool = True,
    count_reads: bool = False,
    imports: Iterable[str] = (),
    loader: _api.Loader = "embedded",
    max_isa: str | None = None,
    debug_info: bool = False,
) -> Kernel:
    """Compiles a schedule, and loads it. The arguments that `tenon.compile` has mean the same.

    Args:
        name: Of the function in the module.
        auto: Whether to choose a schedule, if this one has no steps on its loops.
        count_reads: Adds a result for each input tensor: how often each element was read.
        imports: Host functions that need not be registered until the first call.
    """
    handle = handle_of_schedule(schedule).copy()
    _api._require_one_of("backend", backend, ["native", "portable"])
    settings = _api._load_settings(threads, guard, loader, max_isa, None, None)
    names = _api._target_names(targets)
    if backend == "portable" and "portable" not in names:
        names.append("portable")
    options = text(name), bool(auto), bool(count_reads)
    image = native.build(
        handle, *options, _native.Artifact.module, names, settings["max_isa"], bool(debug_info)
    )
    compiled = Compiled(
        image,
        _native.Weights(),
        _api._variant(backend),
        settings,
        may_be_foreign=targets is not None,
        imports=names_of(imports),
    )
    return Kernel(Module(compiled), name, handle, bool(auto))


def emit(
    schedule: Schedule,
    stage: Literal["loops", "llvm", "asm"],
    targets: _api.Targets = None,
    auto: bool = True,
) -> str:
    """The text of a stage of compiling."""
    artifact = choice(_native.Artifact, stage, "the stage")
    output = native.build(
        handle_of_schedule(schedule),
        "main",
        bool(auto),
        False,
        artifact,
        _api._target_names(targets),
        "",
        False,
    )
    return str(output.decode(errors="replace"))


def auto_schedule(schedule: Schedule, target: str = "host") -> Schedule:
    """The schedule that `build` would choose, to read or to start from."""
    return schedule_of(native.auto_schedule(handle_of_schedule(schedule), text(target)))


def sizes_of(sizes: Mapping[Any, int] | None) -> dict[str, int]:
    return {str(var): whole(size, f"the size {var}") for var, size in (sizes or {}).items()}


class _ProgressBar:
    WIDTH = 30

    def __init__(self, seconds: float) -> None:
        self._seconds, self._shown, self._line = seconds, -1, ""

    def __call__(self, elapsed: float, trials: int, best: float) -> None:
        done = int(self.WIDTH * min(1, elapsed / self._seconds)) if self._seconds else self.WIDTH
        self._line = f"{elapsed:3.0f} s, {trials} tried, best {best * 1e3:.4g} ms"
        if done > self._shown:
            self._draw(done, "")

    def _draw(self, done: int, end: str) -> None:
        self._shown = done
        print(
            f"\rtuning [{'#' * done:{self.WIDTH}}] {self._line}  ",
            end=end,
            file=sys.stderr,
            flush=True,
        )

    def close(self) -> None:
        if self._line:
            self._draw(self.WIDTH, "\n")


def tune(
    schedule: Schedule,
    seconds: float = 60,
    sizes: Mapping[Any, int] | None = None,
    threads: int | None = None,
    seed: int = 0,
    progress: bool | Callable[[float, int, float], object] = True,
) -> Schedule:
    """The fastest schedule that measuring finds within the time. The one given is not changed.

    Args:
        sizes: A value for each var, to measure with. The result still serves every size.
        progress: A bar on standard error, or a function of the seconds spent, the trials so far
            and the best time.
    """
    if not isinstance(seconds, numbers.Real):
        fail(f"seconds is {seconds!r}, expected a number")
    bar = _ProgressBar(seconds)
    report = progress if callable(progress) else bar if progress else lambda *_: None
    try:
        return schedule_of(
            native.tune(
                handle_of_schedule(schedule),
                float(seconds),
                sizes_of(sizes),
                _api._thread_count(threads),
                abs(whole(seed, "the seed")),
                report,
            )
        )
    finally:
        bar.close()


@dataclasses.dataclass(frozen=True)
class TensorRange:
    """`low` and `high` are without quantize and downsize, and the errors are what those cause."""

    name: str
    dtype: Type
    low: float
    high: float
    integer_bits: int
    max_error: float
    rms_error: float


class RangeReport(dict[str, TensorRange]):
    def __str__(self) -> str:
        headings = ("low", "high", "int bits", "max error", "rms error")
        lines = [f"{'tensor':16}{'type':18}" + "".join(f"{heading:>12}" for heading in headings)]
        lines += (
            f"{r.name:15} {r.dtype!s:17} {r.low:12.5g}{r.high:12.5g}{r.integer_bits:12}"
            f"{r.max_error:12.3g}{r.rms_error:12.3g}"
            for r in self.values()
        )
        return "\n".join(lines)


def measure_ranges(schedule: Schedule, *inputs: Any) -> RangeReport:
    """Each tensor's range on these inputs, and its error with the schedule's changes of type."""
    try:
        arrays = [np.asarray(x, np.float64) for x in inputs]
    except (TypeError, ValueError) as error:
        fail(f"a sample is not an array of numbers: {error}")
    rows = native.measure_ranges(
        handle_of_schedule(schedule), [(x.shape, x.ravel().tolist()) for x in arrays]
    )
    return RangeReport(
        {name: TensorRange(name, type_of(dtype), *rest) for name, dtype, *rest in rows}
    )
