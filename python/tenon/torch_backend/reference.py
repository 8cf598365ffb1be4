"""A part for the option `backend="reference"`, whose evaluator gives NumPy's arrays."""

from collections.abc import Mapping
from typing import Any

import ml_dtypes
import numpy as np
import torch

import tenon
from tenon.torch_backend.program import Port, Program


class ReferenceFunction:
    def __init__(self, program: Program, options: Mapping[str, Any]) -> None:
        self._program = program
        self._function = tenon.compile(program.json, **options).main

    def __call__(self, *arguments: Any) -> list[torch.Tensor]:
        program = self._program
        numbers, tensors = arguments[: len(program.numbers)], arguments[len(program.numbers) :]
        given = dict(zip((port.node for port in program.inputs), tensors, strict=True))
        copies = [
            given[port.node]
            .detach()
            .permute(port.order)
            .clone(memory_format=torch.contiguous_format)
            for port in program.inputs
        ]
        made = self._function(*numbers, *copies)
        arrays = made if isinstance(made, tuple) else [made]
        results = list(map(_as_tensor, arrays, [*program.results, *program.updated]))
        for port, new in zip(program.updated, results[len(program.results) :], strict=True):
            given[port.node].copy_(new)
        return results[: len(program.results)]


def _as_tensor(array: np.ndarray, port: Port) -> torch.Tensor:
    if hasattr(ml_dtypes, array.dtype.name):
        bits = torch.from_numpy(array.view(f"i{array.itemsize}"))
        stored = bits.view(getattr(torch, array.dtype.name))
    else:
        stored = torch.from_numpy(array)
    return stored.permute(np.argsort(port.order).tolist()).clone()
