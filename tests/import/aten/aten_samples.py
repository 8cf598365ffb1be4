"""Calls of PyTorch's ops, from the samples that it tests itself with."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Callable
from typing import Any

import torch
from torch.testing import make_tensor
from torch.testing._internal import common_methods_invocations as invocations
from torch.testing._internal.common_device_type import precisionOverride, toleranceOverride
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from aten_further_samples import FURTHER

# A random op's samples would each set the seed, which tracing does not record. The sweep sets it.
invocations.wrapper_set_seed = lambda op, *args, **kwargs: op(*args, **kwargs)

# Those at which Dynamo ends a graph, those that need a GPU, and the families of which Tenon imports
# nothing.
_APART = re.compile(
    r"allclose|argwhere|bincount|corrcoef|cov|equal|item|masked_select|nonzero|unique.*"
    r"|.*(ctc|gaussian_nll)_loss|jiterator_.*|.*(sparse|_polynomial_|cholesky|svd|solve|lowrank).*"
    r"|(linalg\.)?(p?inv.*|eig.*|lu.*|.*qrf?|.*det|lstsq.*|ldl_.*|tensorinv|cond|matrix_rank.*)"
)
INFOS = {
    info.full_name: info
    for info in [*invocations.op_db, *invocations.foreach_op_db]
    if not _APART.fullmatch(info.full_name)
}
NAMES = [*INFOS, *FURTHER]

MOST_ELEMENTS = 1 << 14  # larger samples are there for PyTorch's own kernels, and take long
MOST_SAMPLES = 40  # a few ops have thousands


@dataclasses.dataclass
class Call:
    op: Callable[..., Any]
    args: tuple
    kwargs: dict = dataclasses.field(default_factory=dict)

    @property
    def tensors(self):
        return tensors_in((self.args, self.kwargs))

    def run(self, *tensors):
        """Takes tensors in the place of its own, and gives those that the op makes."""
        leaves, structure = tree_flatten((self.args, self.kwargs))
        given = iter(tensors)
        leaves = [next(given) if isinstance(x, torch.Tensor) else x for x in leaves]
        args, kwargs = tree_unflatten(leaves, structure)
        return tensors_in(self.op(*args, **kwargs))

    def __str__(self):
        leaves, structure = tree_flatten((self.args, self.kwargs))
        brief = [f"{x.dtype}{list(x.shape)}" if isinstance(x, torch.Tensor) else x for x in leaves]
        return str(tree_unflatten(brief, structure)).replace("torch.", "").replace("'", "")


def tensors_in(tree):
    return [x for x in tree_leaves(tree) if isinstance(x, torch.Tensor)]


def sample_calls(name, dtype, *, gradients=False, edges=False):
    """`edges` asks for the reference inputs: NaNs, infinities, mixed types and odd strides."""
    torch.manual_seed(0)
    if name in FURTHER:
        return [] if edges else _further_calls(name, dtype, gradients)
    info = INFOS[name]
    supported = info.supported_backward_dtypes if gradients else info.supported_dtypes
    if dtype not in supported("cpu") or (gradients and not info.supports_autograd):
        return []
    if edges and info.reference_inputs_func is None:
        return []
    draw = info.reference_inputs if edges else info.sample_inputs
    samples = itertools.islice(draw("cpu", dtype, requires_grad=gradients), 20 * MOST_SAMPLES)
    op = info.op
    if name in ("topk", "kthvalue") and dtype.itemsize * dtype.is_floating_point < 4:
        op = functools.partial(_values_alone, op)
    calls = [Call(op, (each.input, *each.args), each.kwargs) for each in samples]
    small = [call for call in calls if all(map(_is_small_and_dense, call.tensors))]
    chosen = set(torch.randperm(len(small))[:MOST_SAMPLES].tolist())
    return [call for i, call in enumerate(small) if i in chosen or _has_extremes(call)]


def _further_calls(name, dtype, gradients):
    def make(*shape):
        return make_tensor(shape, dtype=dtype, device="cpu", requires_grad=gradients)

    return [Call(op, tuple(args)) for op, *args in FURTHER[name](make)]


def _values_alone(op, *args, **kwargs):
    """A coarse type has equal elements, and eager leaves open which of their positions it gives."""
    return op(*args, **kwargs).values


def _has_extremes(call):
    """PyTorch puts its special values in a few vectors, of which the sweep must not miss one."""
    vectors = [
        x.detach() for x in call.tensors if x.dim() == 1 and len(x) > 20 and not x.is_complex()
    ]
    return len(vectors) == 2 and all(x.double().abs().nan_to_num(1e9).max() > 100 for x in vectors)


def _is_small_and_dense(x):
    return x.layout == torch.strided and x.numel() <= MOST_ELEMENTS


@functools.cache
def tolerances(name, dtype):
    """PyTorch's default (rtol, atol), or the widest that its own tests of the op use on a CPU."""
    found = [torch.testing._comparison.default_tolerances(dtype)]
    for each in INFOS[name].decorators if name in INFOS else ():
        if getattr(each, "device_type", None) not in (None, "cpu"):
            continue
        for decorator in getattr(each, "decorators", [each]):
            if isinstance(decorator, toleranceOverride) and dtype in decorator.d:
                found.append((decorator.d[dtype].rtol, decorator.d[dtype].atol))
            elif isinstance(decorator, precisionOverride) and dtype in decorator.d:
                found.append((0, decorator.d[dtype]))
    return tuple(map(max, zip(*found, strict=True)))
