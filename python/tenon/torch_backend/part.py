"""A compiled part of a graph, which takes and gives PyTorch's tensors."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import ml_dtypes
import numpy as np
import torch
from torch.fx import Node

import tenon
from tenon.torch_backend.program import Program


class Part:
    """Takes a program's numbers and inputs, updates those that it updates, and gives its results.

    The inputs that are `fixed` are likely to be the same in each call.
    """

    def __init__(
        self, program: Program, fixed: Collection[Node], options: Mapping[str, Any]
    ) -> None:
        self._program = program
        others = {key: value for key, value in options.items() if key != "freeze"}
        self._function = tenon.compile(program.json, **others).main

    def __call__(self, *arguments: Any) -> Sequence[torch.Tensor]:
        program = self._program
        numbers, tensors = arguments[: len(program.numbers)], arguments[len(program.numbers) :]
        given = {
            port.node: x.detach().resolve_conj().resolve_neg().permute(port.order)
            for port, x in zip(program.inputs, tensors, strict=True)
        }
        made = self._function(*numbers, *given.values())
        results = [_as_tensor(x) for x in (made if isinstance(made, tuple) else [made])]
        for port, new in zip(program.updated, results[len(program.results) :], strict=True):
            if new.data_ptr() != given[port.node].data_ptr():
                given[port.node].copy_(new)
        pairs = zip(program.results, results, strict=False)
        return [x.permute(np.argsort(port.order).tolist()).detach() for port, x in pairs]


def _as_tensor(array: np.ndarray) -> torch.Tensor:
    if not hasattr(ml_dtypes, array.dtype.name):
        return torch.from_numpy(array)
    bits = torch.from_numpy(array.view(f"i{array.itemsize}"))
    return bits.view(getattr(torch, array.dtype.name))
