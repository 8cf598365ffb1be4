import pytest
import torch

import tenon
from bench import architectures
from tenon import torch_backend


@pytest.fixture(autouse=True)
def _fresh_dynamo():
    torch.manual_seed(0)
    torch.compiler.reset()


@pytest.fixture
def compilations(monkeypatch):
    """For each module that is compiled, the inputs and results of its calls."""
    calls, real = [], tenon.compile

    def spy(*arguments, **options):
        module, log = real(*arguments, **options), []
        main = module.main
        module.main = lambda *inputs: log.append((inputs, main(*inputs))) or log[-1][1]
        calls.append(log)
        return module

    monkeypatch.setattr(tenon, "compile", spy)
    return calls


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


def test_it_is_found_by_name():
    assert torch._dynamo.lookup_backend("tenon") is torch_backend.compile_graph


@torch.no_grad()
def test_one_module_serves_every_batch_and_length(compilations):
    bert = architectures.build("bert", small=True)
    compiled = torch.compile(bert.model, backend="tenon", dynamic=True)
    for batch, length in [(2, 5), (3, 19), (7, 4)]:
        inputs = bert.make_inputs(batch, length).values()
        assert_close(compiled(*inputs), bert.model(*inputs))
    assert [len(calls) for calls in compilations] == [3]


@torch.inference_mode()
def test_no_tensor_is_copied(compilations):
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8)).eval()
    compiled, x = torch.compile(model, backend="tenon"), torch.randn(2, 3, 9, 9)
    y = compiled(x)
    ((inputs, result),) = compilations[0]
    assert {x.data_ptr(), model[0].weight.data_ptr()} <= {each.data_ptr() for each in inputs}
    assert y.data_ptr() == result.ctypes.data
    model[0].weight.mul_(2)
    assert_close(compiled(x), model(x))
    assert not torch.equal(y, compiled(x))


@torch.no_grad()
def test_frozen_parameters_are_packed_again_when_they_change(compilations):
    model, x = torch.nn.Linear(40, 50), torch.randn(3, 40)
    compiled = torch.compile(model, backend="tenon", options={"freeze": True, "threads": 1})
    for _ in range(2):
        assert_close(compiled(x), model(x))
        assert_close(compiled(x), model(x))
        model.weight.neg_()
    assert [[len(inputs) for inputs, _ in calls] for calls in compilations] == [[1, 1], [1, 1]]


def test_updates_graph_breaks_numbers_and_strides():
    def step(cache, x, position, scale):
        cache[position] = x.sum(0) * scale
        if cache.sum() > 0:
            return cache.to(torch.bfloat16) + x.shape[0], x.shape[0] * 2
        return -cache.to(torch.bfloat16), position

    compiled = torch.compile(step, backend="tenon")
    ours, theirs = torch.zeros(6, 4), torch.zeros(6, 4)
    for position in range(6):
        x, scale = torch.randn(4, 2 + position).T, 0.5 + position
        torch.testing.assert_close(
            compiled(ours, x, position, scale), step(theirs, x, position, scale)
        )
        assert_close(ours, theirs)


def test_asking_for_a_gradient_is_an_error():
    model, x = torch.nn.Linear(4, 2), torch.randn(3, 4)
    y = torch.compile(model, backend="tenon")(x)
    assert_close(y, model(x))
    with pytest.raises(tenon.Error, match="for inference"):
        y.sum().backward()


@torch.no_grad()
def test_edge_values_are_pytorchs_and_not_onnx_runtimes():
    def edges(x, large, empty):
        total = large.sum(dtype=torch.int32)
        return x.clamp_min(0.5), x.clamp_max(2), total, large.prod(), empty.mean(0)

    x = torch.tensor([torch.inf, -torch.inf, torch.nan, 1])
    inputs = x, torch.tensor([2**31 - 1, 2**31 - 1, 5], dtype=torch.int32), torch.zeros(0, 3)
    found = torch.compile(edges, backend="tenon")(*inputs)
    torch.testing.assert_close(found, edges(*inputs), equal_nan=True)
