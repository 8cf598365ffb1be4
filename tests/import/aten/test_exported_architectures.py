"""Whole models, saved as torch.export leaves them, give eager's outputs at other sizes too."""

import pytest
import torch

import tenon
import torch_architectures
from exported import saved
from torch_architectures import first_tensor


@pytest.mark.full
@pytest.mark.parametrize("name", torch_architectures.NAMES)
@torch.no_grad()
def test_outputs_at_symbolic_sizes(name):
    model, make_inputs = torch_architectures.build(name)
    if hasattr(model, "config"):
        model.config.use_cache = False
    inputs, automatic = make_inputs(3, 7), torch.export.Dim.AUTO
    axes = {
        key: dict.fromkeys(range(2 if x.dim() == 2 else 1), automatic) for key, x in inputs.items()
    }
    main = tenon.compile(saved(torch.export.export(model, (), inputs, dynamic_shapes=axes))).main
    for batch, length in [(3, 7), (4, 19), (1, 10)]:
        inputs = make_inputs(batch, length)
        results, expected = main(**inputs), first_tensor(model(**inputs))
        found = torch.from_numpy(results[0] if isinstance(results, tuple) else results)
        assert found.shape == expected.shape
        assert (found - expected).norm() <= 1e-4 * expected.norm() + 1e-6
