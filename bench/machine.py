"""What the machine can do at this moment, measured by bench/native/probes.cpp."""

import ctypes
import functools
import os
import platform
import re
from pathlib import Path

import numpy as np

from bench.rows import Limit

BUILD = Path(__file__).resolve().parent.parent / "build"
ARITHMETIC = {"fma": "fma_flops", "int8": "int8_ops", "bf16": "bf16_flops"}


@functools.cache
def library() -> ctypes.CDLL:
    native = ctypes.CDLL(str(BUILD / "bench" / "libtenon_bench.so"))
    for probe in (*ARITHMETIC.values(), "read_bytes", "copy_bytes"):
        getattr(native, probe).restype = ctypes.c_double
    return native


def threads() -> int:
    return len(os.sched_getaffinity(0))


def processor() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return model[1] if model else platform.machine()


def has_byte_dots() -> bool:
    """VNNI, or Arm's like of it."""
    return bool(re.search(r"_vnni|asimddp", Path("/proc/cpuinfo").read_text()))


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


class Probe:
    """Measures the rate that bounds a row, over as much memory as the row itself touches."""

    def __init__(self, limit: Limit) -> None:
        self._limit = limit
        buffers = {"read": 1, "copy": 2}.get(limit.probe, 0)
        self._buffers = [_aligned_floats(limit.amount // 4) for _ in range(buffers)]

    def rate(self) -> float:
        if self._limit.probe in ARITHMETIC:
            return float(getattr(library(), ARITHMETIC[self._limit.probe])(threads()))
        probe = getattr(library(), f"{self._limit.probe}_bytes")
        pointers = (buffer.ctypes for buffer in self._buffers)
        return float(probe(*pointers, ctypes.c_size_t(self._limit.amount), threads()))


def _aligned_floats(count: int) -> np.ndarray:
    floats = np.ones(count + 16, np.float32)
    return floats[-floats.ctypes.data % 64 // 4 :]
