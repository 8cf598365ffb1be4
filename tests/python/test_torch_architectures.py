"""Whole models give eager's outputs and gradients, with no op left to PyTorch."""

import copy

import pytest
import torch

import torch_architectures
from tenon.torch_backend import placement
from torch_architectures import first_tensor


@pytest.fixture(autouse=True)
def _fresh_dynamo():
    torch.compiler.reset()
    placement._warned_of.clear()


def assert_near(found, expected, tolerance, what="the result"):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert (found - expected).norm() <= tolerance * expected.norm() + 1e-6, what


def cases(names, quick):
    return [name if name in quick else pytest.param(name, marks=pytest.mark.full) for name in names]


@pytest.mark.parametrize("name", cases(torch_architectures.NAMES, {"llama", "squeezenet1_1"}))
@torch.no_grad()
def test_outputs_at_fixed_and_then_symbolic_sizes(name):
    model, make_inputs = torch_architectures.build(name)
    compiled = torch.compile(model, backend="tenon")
    for batch, length in [(2, 7), (3, 19), (4, 10)]:
        inputs = make_inputs(batch, length)
        assert_near(first_tensor(compiled(**inputs)), first_tensor(model(**inputs)), 1e-4)


TRAINED = [
    "bert",
    "gpt2",
    "llama",
    "t5",
    "vit",
    "swin",
    "resnet18",
    "mobilenet_v3_small",
    "convnext_tiny",
]


@pytest.mark.parametrize("name", cases(TRAINED, {"gpt2"}))
def test_gradients_in_training_with_dropout(name):
    eager, make_inputs = torch_architectures.build(name)
    ours, inputs = copy.deepcopy(eager.train()), make_inputs(4, 9)
    for model in (eager, torch.compile(ours, backend="tenon")):
        torch.manual_seed(1)
        result = first_tensor(model(**inputs))
        (result * torch.randn_like(result)).sum().backward()
    # A bias before a norm has a gradient of zero, which is all rounding.
    largest = max(p.grad.norm() for p in eager.parameters() if p.grad is not None)
    for (what, expected), found in zip(eager.named_parameters(), ours.parameters(), strict=True):
        if expected.grad is None:  # AOTAutograd gives zeros for what only an unused result reads
            assert found.grad is None or not found.grad.any(), what
        else:
            error = (found.grad - expected.grad).norm()
            assert error <= 1e-3 * expected.grad.norm() + 1e-6 * largest, what
    for found, expected in zip(ours.buffers(), eager.buffers(), strict=True):
        torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)
