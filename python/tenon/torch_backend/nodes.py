"""What the back end asks about the nodes of an ATen graph."""

import operator
from collections.abc import Sequence
from typing import Any

import sympy
import torch
from torch._ops import OpOverload
from torch.fx import Node

from tenon import _native

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)

_IMPORTED = frozenset(_native.aten_ops())
_LARGE = 1024  # stands in for a size that depends on data, where only the order of strides matters


def example(node: Node) -> Any:
    """The fake tensor, the symbolic number or the list of those that tracing gave."""
    return node.meta.get("val")


def is_imported(op: object) -> bool:
    if not isinstance(op, OpOverload):
        return False
    return op.name().removeprefix("aten::") in _IMPORTED


def producer(node: Node) -> Node:
    """The op whose result a node is, or picks out."""
    return producer(node.all_input_nodes[0]) if node.target is operator.getitem else node


def is_view(node: Node) -> bool:
    op = producer(node).target
    return isinstance(op, OpOverload) and op.is_view


def base_of(node: Node) -> Node:
    """The node whose memory it is in."""
    return base_of(producer(node).all_input_nodes[0]) if is_view(node) else node


def formula(number: Any) -> sympy.Basic:
    return number.node.expr if isinstance(number, SYMBOLIC) else sympy.sympify(number)


def hint(size: int | torch.SymInt) -> int:
    """The size in the call that was traced. Asking adds no guard."""
    if isinstance(size, int):
        return size
    if size.node.hint is not None:
        return int(size.node.hint)
    return int(formula(size).xreplace(dict.fromkeys(formula(size).free_symbols, _LARGE)))


def memory_order(x: torch.Tensor) -> list[int]:
    """Its axes, from the outermost in memory to the innermost. Those that repeat stay put."""
    strides, sizes = [hint(n) for n in x.stride()], [hint(n) for n in x.shape]
    stored = [axis for axis, stride in enumerate(strides) if stride != 0]
    ordered = iter(sorted(stored, key=lambda axis: (-strides[axis], sizes[axis] == 1)))
    return [axis if stride == 0 else next(ordered) for axis, stride in enumerate(strides)]


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def has_gaps_or_repeats(x: torch.Tensor) -> bool:
    """Whether its strides are other than those of a dense tensor in its memory order."""
    dense = 1
    for axis in reversed(memory_order(x)):
        if hint(x.stride(axis)) != dense:
            return True
        dense *= max(1, hint(x.shape[axis]))
    return False
