"""How PyTorch is to spell the ops that the importer lacks."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import core_aten_decompositions

from tenon.torch_backend.nodes import is_imported

aten = torch.ops.aten


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table = {**core_aten_decompositions(), aten.native_dropout.default: _dropout}
    return {op: formula for op, formula in table.items() if not is_imported(op)}


def _dropout(x: torch.Tensor, p: float, train: bool | None) -> tuple[torch.Tensor, torch.Tensor]:
    """Draws the mask as eager does, so that a seed drops the same elements."""
    if train is False:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    kept = aten.bernoulli.p(torch.empty_like(x, dtype=torch.bool), 1 - p)
    return x * kept * (0 if p == 1 else 1 / (1 - p)), kept
