"""Exports small models, and compares what Tenon makes of them with eager PyTorch."""

import copy
import io

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

import tenon

BATCH = torch.export.Dim.DYNAMIC


class Model(torch.nn.Module):
    """A function of the model itself and of any inputs, with the given members."""

    def __init__(self, function, buffers=(), **members):
        super().__init__()
        self.function = function
        for name, member in members.items():
            setattr(self, name, member)
        for name, buffer in dict(buffers).items():
            self.register_buffer(name, buffer)

    def forward(self, *args):
        return self.function(self, *args)


def plain(function):
    return Model(lambda _, *args: function(*args))


def noise(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)), dtype=dtype)


def export(model, *inputs, dynamic=None):
    """`dynamic` has the symbolic axes of each input of a Model. Nothing is updated."""
    shapes = None if dynamic is None else (tuple(dynamic),)
    return torch.export.export(copy.deepcopy(model), copy.deepcopy(inputs), dynamic_shapes=shapes)


def saved(program):
    """The bytes of its .pt2 file."""
    file = io.BytesIO()
    torch.export.save(program, file)
    return file.getvalue()


def load(model, *inputs, dynamic=None, backend="portable", **options):
    """By way of an archive, so that PyTorch decomposes nothing."""
    archive = saved(export(model, *inputs, dynamic=dynamic))
    return tenon.compile(archive, backend=backend, **options).main


def assert_same(found, expected, tolerance=1e-5):
    found = found if isinstance(found, tuple) else (found,)
    expected = [x for x in tree_leaves(expected) if x is not None]
    assert len(found) == len(expected)
    for ours, theirs in zip(found, expected, strict=True):
        theirs = (theirs if torch.is_tensor(theirs) else torch.tensor(np.array(theirs))).detach()
        assert (ours.shape, f"torch.{ours.dtype}") == (theirs.shape, str(theirs.dtype))
        np.testing.assert_allclose(
            ours.astype(np.complex128),
            theirs.to(torch.complex128).resolve_conj().numpy(),
            rtol=tolerance,
            atol=tolerance,
        )


def assert_like_eager(model, *inputs, then=(), tolerance=1e-5, **options):
    """`then` has the inputs of further calls."""
    main = load(model, *inputs, **options)
    for each in (inputs, *then):
        assert_same(main(*each), model(*each), tolerance)
