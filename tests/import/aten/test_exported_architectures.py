"""Whole models, saved as torch.export leaves them, give eager's outputs at other sizes too."""

import pytest
import torch
from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

import tenon
import torch_architectures
from exported import saved
from torch_architectures import first_tensor


@pytest.mark.full
@pytest.mark.parametrize("name", torch_architectures.NAMES)
@torch.no_grad()
def test_outputs_at_symbolic_sizes(name):
    model, make_inputs = torch_architectures.build(name)
    for part in model.modules():
        if hasattr(part, "config"):
            part.config.use_cache = False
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


@pytest.mark.full
@torch.no_grad()
def test_a_decoder_keeps_its_cache_between_calls():
    model, make_inputs = torch_architectures.build("llama")
    ids, positions = make_inputs(1, 9)["input_ids"], torch.arange(9)
    expected = model(ids).logits
    model.generation_config.cache_implementation = "static"
    decoder = TorchExportableModuleWithStaticCache(model, batch_size=1, max_cache_len=16)
    length = torch.export.Dim("length", max=15)
    program = torch.export.export(
        decoder,
        (),
        {"input_ids": ids[:, :3], "cache_position": positions[:3]},
        dynamic_shapes={"input_ids": {1: length}, "cache_position": {0: length}},
    )
    main = tenon.compile(saved(program)).main
    for part in (slice(0, 7), slice(7, 8), slice(8, 9)):
        found = torch.from_numpy(main(ids[:, part], positions[part]))
        torch.testing.assert_close(found, expected[:, part], rtol=1e-4, atol=1e-4)
