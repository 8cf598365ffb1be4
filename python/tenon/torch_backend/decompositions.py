"""How PyTorch is to spell the ops that the importer lacks."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._C import DispatchKey
from torch._decomp import (
    _core_aten_decompositions_post_autograd,
    core_aten_decompositions,
    get_decompositions,
)
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import free_symbols
from torch.utils._pytree import tree_leaves

from tenon.torch_backend.draws import dropout
from tenon.torch_backend.nodes import is_imported

aten = torch.ops.aten

Formula = Callable[..., Any]

# Beyond core ATen's, those of PyTorch's formulas that leave only imported ops. Most others end in a
# `prims` op of the same name.
_BEYOND_CORE = """
    _addmm_activation addmv dist ldexp narrow_copy rrelu_with_noise_backward tril_indices
    triu_indices
""".split()

# Tracing decomposes these before it consults any table.
_SPELLED_EARLY = """
    _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d upsample_bicubic2d
    upsample_bilinear2d upsample_linear1d upsample_nearest1d upsample_nearest2d upsample_nearest3d
    upsample_trilinear3d
""".split()

# The importer takes only real numbers for these.
_IF_COMPLEX = "logaddexp logsumexp nansum".split()


@functools.cache
def decompositions() -> dict[Any, Formula]:
    """A random op stays whole, since other draws would give other numbers than eager's."""
    known: dict[Any, Formula] = _core_aten_decompositions_post_autograd() | _formulas_of(
        _BEYOND_CORE
    )
    table = {
        op: formula
        for op, formula in known.items()
        if not is_imported(op) and torch.Tag.nondeterministic_seeded not in op.tags
    }
    table |= {op: _only_if_complex(formula) for op, formula in _formulas_of(_IF_COMPLEX).items()}
    return table | {aten.native_dropout.default: dropout}


@contextlib.contextmanager
def whole_upsampling(graph: Graph) -> Iterator[None]:
    """Keeps tracing from spelling these ops as indexing, whose gradient is a slow scatter.

    PyTorch cannot trace their own gradients with symbolic sizes, so such a graph is left to it.
    """
    resizes = any(re.search("interpolate|upsample", str(node.target)) for node in graph.nodes)
    if not resizes or any(free_symbols(_tensors(node)) for node in graph.nodes):
        yield
        return
    core_aten_decompositions()  # PyTorch lists its composite ops once, and must not do so in here
    packets = [getattr(aten, name) for name in _SPELLED_EARLY]
    ops = [op for packet in packets for op in (packet.default, packet.vec)]
    kernels = {op: op.py_kernels for op in ops}
    early = (DispatchKey.Autograd, DispatchKey.CompositeImplicitAutograd)
    try:
        for op in ops:
            op.py_kernels = {key: each for key, each in kernels[op].items() if key not in early}
            op._dispatch_cache.clear()
        yield
    finally:
        for op in ops:
            op.py_kernels = kernels[op]
            op._dispatch_cache.clear()


def _tensors(node: Node) -> list[torch.Tensor]:
    return [x for x in tree_leaves(node.meta.get("example_value")) if isinstance(x, torch.Tensor)]


def _formulas_of(names: list[str]) -> dict[Any, Formula]:
    return get_decompositions([getattr(aten, name) for name in names])


def _only_if_complex(formula: Formula) -> Formula:
    def decompose(*args: Any, **kwargs: Any) -> Any:
        is_complex = any(isinstance(x, torch.Tensor) and x.is_complex() for x in tree_leaves(args))
        return formula(*args, **kwargs) if is_complex else NotImplemented

    return decompose
