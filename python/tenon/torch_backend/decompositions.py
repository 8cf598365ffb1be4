"""How PyTorch is to spell the ops that the importer lacks."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import _core_aten_decompositions_post_autograd, get_decompositions
from torch.utils._pytree import tree_leaves

from tenon.torch_backend.nodes import is_imported

aten = torch.ops.aten

Formula = Callable[..., Any]

# Beyond core ATen's, those of PyTorch's formulas that leave only imported ops. Most others end in a
# `prims` op of the same name.
_BEYOND_CORE = """
    _addmm_activation _batch_norm_no_update _batch_norm_with_update_functional adaptive_max_pool2d
    adaptive_max_pool3d addmv batch_norm_backward col2im dist grid_sampler_2d ldexp narrow_copy
    rrelu_with_noise_backward special_xlog1py tril_indices triu_indices upsample_bicubic2d
    upsample_bilinear2d upsample_trilinear3d xlogy
""".split()

# The importer takes only real numbers for these.
_IF_COMPLEX = "logaddexp logsumexp nansum".split()


@functools.cache
def decompositions() -> dict[Any, Formula]:
    """A random op stays whole, since other draws would give other numbers than eager's."""
    known = _core_aten_decompositions_post_autograd() | _formulas_of(_BEYOND_CORE)
    table = {
        op: formula
        for op, formula in known.items()
        if not is_imported(op) and torch.Tag.nondeterministic_seeded not in op.tags
    }
    table |= {op: _only_if_complex(formula) for op, formula in _formulas_of(_IF_COMPLEX).items()}
    return table | {aten.native_dropout.default: _dropout}


def _formulas_of(names: list[str]) -> dict[Any, Formula]:
    return get_decompositions([getattr(aten, name) for name in names])


def _only_if_complex(formula: Formula) -> Formula:
    def decompose(*args: Any, **kwargs: Any) -> Any:
        is_complex = any(isinstance(x, torch.Tensor) and x.is_complex() for x in tree_leaves(args))
        return formula(*args, **kwargs) if is_complex else NotImplemented

    return decompose


def _dropout(x: torch.Tensor, p: float, train: bool | None) -> tuple[torch.Tensor, torch.Tensor]:
    """Draws the mask as eager does, so that a seed drops the same elements."""
    if train is False:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    if p == 1:
        return x * 0, torch.zeros_like(x, dtype=torch.bool)
    kept = aten.bernoulli.p(torch.empty_like(x, dtype=torch.bool), 1 - p)
    return x * kept * (1 / (1 - p)), kept
