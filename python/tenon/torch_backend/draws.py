"""Draws from PyTorch's generator in eager's order, so that a seed gives eager's numbers."""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor

from tenon import _native
from tenon.torch_backend.nodes import memory_order


def dropout(x: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    """Spells `native_dropout`. Eager draws for the elements in the order of their memory."""
    if train is False:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    if p == 1:
        return x * 0, torch.zeros_like(x, dtype=torch.bool)
    order = memory_order(x)
    stored = torch.empty([x.shape[axis] for axis in order], dtype=torch.bool, device=x.device)
    kept = torch.ops.aten.bernoulli.p(stored, 1 - p).movedim(list(range(x.dim())), order)
    return x * kept * (1 / (1 - p)), kept


def bernoulli(like: Tensor, p: float) -> Tensor:
    """Stands in for `aten.bernoulli.p`, which would take a fifth of a transformer's step."""
    if not (0 <= p <= 1 and like.is_cpu and _draws_as_pytorch_does()):
        return torch.bernoulli(like, p)
    return _mask(torch.default_generator, like.shape, p).to(like.dtype)


def _mask(generator: torch.Generator, shape: Sequence[int], p: float) -> Tensor:
    mask = torch.empty(shape, dtype=torch.bool, device="cpu")
    _native.draw_mask(generator, p, mask)
    return mask


@functools.cache
def _draws_as_pytorch_does() -> bool:
    """Some builds of PyTorch hand masks to MKL, which has a generator of its own."""
    theirs = torch.empty(1000, dtype=torch.bool, device="cpu").bernoulli_(
        0.5, generator=torch.Generator()
    )
    return torch.equal(theirs, _mask(torch.Generator(), theirs.shape, 0.5))
