"""Vitis HLS output."""

import dataclasses
import os
import pathlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tenon._files import write_text
from tenon._formats import Format
from tenon._native import kernel as native
from tenon._sources import Path
from tenon.kernel._build import build, sizes_of
from tenon.kernel._schedule import Schedule, handle_of_schedule
from tenon.kernel._types import fail, text


class Buffer(NamedTuple):
    name: str
    kind: str
    bits: int


class Input(NamedTuple):
    name: str
    elements: int
    reads: int | None  # at most; None if data decide how long a loop runs


class Pipeline(NamedTuple):
    name: str
    requested_interval: int
    estimated_interval: int
    limit: str


@dataclasses.dataclass(frozen=True)
class HlsProject:
    """`files` has the kernel, its header, a test bench, a Tcl script and the report, by name."""

    name: str
    ports: Sequence[str]
    files: Mapping[str, str]
    buffers: Sequence[Buffer]
    inputs: Sequence[Input]
    pipelines: Sequence[Pipeline]
    _schedule: Schedule = dataclasses.field(repr=False)

    @property
    def source(self) -> str:
        return self.files[f"{self.name}.cpp"]

    @property
    def report(self) -> str:
        return self.files[f"{self.name}_report.txt"]

    def write(self, folder: Path, inputs: Sequence[Any] | None = None) -> None:
        """With `inputs`, the test bench runs on them, and expects what the CPU makes of them."""
        files = dict(self.files)
        if inputs is not None:
            results = build(self._schedule)(*inputs)
            types = handle_of_schedule(self._schedule).port_types()
            tensors = [
                x
                for x, is_tensor in zip(
                    inputs, handle_of_schedule(self._schedule).are_tensors(), strict=True
                )
                if is_tensor
            ]
            arrays = [*tensors, *(results if isinstance(results, tuple) else [results])]
            for name, dtype, array in zip(self.ports, types, arrays, strict=True):
                files[f"{name}.hex"] = _hexadecimal(array, dtype, name)
        try:
            os.makedirs(folder, exist_ok=True)
        except OSError as error:
            fail(f"cannot make {os.fsdecode(folder)}: {error.strerror}")
        for name, contents in files.items():
            write_text(pathlib.Path(os.fsdecode(folder), name), contents)


def _hexadecimal(array: Any, dtype: Any, name: str) -> str:
    if dtype.is_float():
        bits = np.asarray(array, f"f{dtype.bits // 8}").view(f"u{dtype.bits // 8}")
    else:
        is_plain = dtype.is_bool() or dtype.fields()
        bits = Format.parse(f"UInt({dtype.bits})" if is_plain else str(dtype)).to_bits(array, name)
    mask, digits = (1 << dtype.bits) - 1, (dtype.bits + 3) // 4
    return "".join(f"{int(x) & mask:0{digits}x}\n" for x in bits.flat)


def hls_project(
    schedule: Schedule,
    name: str = "kernel",
    sizes: Mapping[Any, int] | None = None,
    part: str = "xcu250-figd2104-2L-e",
    clock_ns: float = 10,
) -> HlsProject:
    """Hardware has fixed sizes, so `sizes` needs a value for each var."""
    handle = handle_of_schedule(schedule)
    top, ports, files, buffers, inputs, loops = native.emit_hls(
        handle, text(name), sizes_of(sizes), text(part), float(clock_ns)
    )
    return HlsProject(
        top,
        ports,
        files,
        [Buffer(*b) for b in buffers],
        [Input(*i) for i in inputs],
        [Pipeline(*p) for p in loops],
        schedule.copy(),
    )


def emit_hls(
    schedule: Schedule, name: str = "kernel", sizes: Mapping[Any, int] | None = None
) -> str:
    """The kernel as one file of Vitis HLS C++."""
    return hls_project(schedule, name, sizes).source
