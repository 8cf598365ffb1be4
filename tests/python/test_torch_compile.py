"""torch.compile gives what eager gives: values, types, strides, aliases, updates and gradients."""

import concurrent.futures
import copy
import subprocess
import sys
import warnings

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils._pytree import tree_leaves, tree_map_only

from tenon import torch_backend
from tenon.torch_backend import draws, part, placement


@pytest.fixture(autouse=True)
def _fresh_dynamo():
    torch.manual_seed(0)
    torch.compiler.reset()
    placement._warned_of.clear()


@pytest.fixture
def parts(monkeypatch):
    """The programs of the parts that are compiled."""
    programs, real = [], part.Part.__init__
    monkeypatch.setattr(
        part.Part, "__init__", lambda *given: programs.append(given[1]) or real(*given)
    )
    return programs


def aliases(tensors):
    storages = [x.untyped_storage().data_ptr() for x in tensors if isinstance(x, torch.Tensor)]
    return [storages.index(each) for each in storages]


def assert_same_as_eager(function, *calls, tolerance=1e-4, **settings):
    """Each call is a tuple of arguments, of which each side gets a copy."""
    compiled = torch.compile(function, backend="tenon", **settings)
    for arguments in calls:
        outcomes = []
        for each in (compiled, function):
            torch.manual_seed(1)
            given = copy.deepcopy(arguments)
            outcomes.append(tree_leaves((each(*given), given, torch.rand(3))))
        found, expected = outcomes
        torch.testing.assert_close(
            found, expected, rtol=tolerance, atol=tolerance, check_stride=True, equal_nan=True
        )
        assert aliases(found) == aliases(expected)


def assert_same_gradients(model, loss_of, *calls, tolerance=1e-4, **settings):
    ours = copy.deepcopy(model)
    compiled = torch.compile(loss_of, backend="tenon", **settings)
    for arguments in calls:
        outcomes = []
        for function, module in ((compiled, ours), (loss_of, model)):
            torch.manual_seed(1)
            given = tree_map_only(torch.Tensor, copy.deepcopy, arguments)
            module.zero_grad()
            loss = function(module, *given)
            loss.backward()
            leaves = [*module.parameters(), *(x for x in given if isinstance(x, torch.Tensor))]
            outcomes.append([loss, [x.grad for x in leaves], list(module.buffers())])
        torch.testing.assert_close(*outcomes, rtol=tolerance, atol=tolerance)


def test_it_is_found_by_name():
    assert torch._dynamo.lookup_backend("tenon") is torch_backend.compile_graph


@pytest.mark.full
def test_it_needs_no_onnx():
    script = """
import sys, torch
sys.modules["onnx"] = sys.modules["onnxscript"] = None
print(torch.compile(lambda x: x.sum() * 2, backend="tenon")(torch.ones(3)).item())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "6.0\n"


@pytest.mark.full
def test_it_leaves_pytorchs_tables_as_they_were():
    script = """
import torch
resize = lambda x: torch.nn.functional.interpolate(x, scale_factor=2)
torch.compile(resize, backend="tenon")(torch.ones(1, 1, 2, 2, requires_grad=True))
torch.export.export(torch.nn.ReLU(), (torch.ones(2),)).run_decompositions()
assert torch.ops.aten.upsample_nearest2d.default in torch._export.utils._collect_all_valid_cia_ops()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_one_module_serves_every_size(parts):
    def function(x, y):
        blocks = -(-x.shape[0] // 4)
        joined = torch.cat([x, y]).reshape(-1)[1::3]
        return joined * x.shape[1] ** -0.5, x.new_ones(blocks, int(y.shape[0] * 1.5)), blocks

    sizes = [(5, 3, 7), (6, 9, 2), (9, 4, 11)]
    calls = [(torch.randn(a, n), torch.randn(b, n)) for a, b, n in sizes]
    assert_same_as_eager(function, *calls, dynamic=True)
    assert len(parts) == 1


def test_updates_graph_breaks_and_numbers_that_change():
    def step(cache, x, position, scale):
        cache[position] = x.sum(0) * scale
        if cache.sum() > 0:
            return cache.to(torch.float64) + x.shape[0], x.shape[0] * 2
        return -cache.to(torch.float64), position

    calls = [(torch.randn(6, 4), torch.randn(4, 2 + i).T, i, 0.5 + i) for i in range(4)]
    assert_same_as_eager(step, *calls)


def test_results_have_eagers_strides_and_aliases():
    def function(x, images, column):
        y = x.transpose(0, 1) * 2
        pooled = images.mean((2, 3), keepdim=True) + images[:, :, :1, :1]
        return y, y[1:, ::2], y.sum(0).expand(2, -1, -1), x[0], images + 1, pooled, column.clone()

    images = torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    assert_same_as_eager(function, (torch.randn(3, 4, 5), images, torch.randn(1, 6).T))


@pytest.mark.filterwarnings("ignore:aten.as_strided_scatter")  # no guard fixes an input's offset
def test_inputs_with_gaps_repeats_and_aliases_are_updated():
    def function(whole, ones):
        rows, columns = whole[::2], whole[:, 1]
        torch._dynamo.graph_break()
        rows.mul_(ones.expand(2, 3) + 1)
        return columns + 1

    assert_same_as_eager(function, (torch.randn(4, 3), torch.ones(3)))


def test_inputs_that_trade_values():
    def function(a, b):
        old = a.clone()
        a.copy_(b.T)
        b.copy_(old[0])
        return old.T, a + b

    assert_same_as_eager(function, (torch.randn(5, 5), torch.randn(5, 5)))


def test_an_input_gets_another_storage_after_it_is_read():
    def function(weight, new):
        y, old = weight.sin(), weight.T * 2
        weight.data = new
        return y, old, weight + 1

    assert_same_as_eager(function, (torch.randn(3, 3), torch.randn(3, 3)))


@pytest.mark.filterwarnings("ignore:.*runs in PyTorch")
def test_a_storage_is_freed_after_it_is_read():
    def function(x):
        y = x.sin()
        x.untyped_storage().resize_(0)
        return y

    x = torch.randn(5)
    expected = x.sin()
    torch.testing.assert_close(torch.compile(function, backend="tenon")(x), expected)
    with pytest.raises(RuntimeError, match="storage"):
        torch.compile(torch.cos, backend="tenon")(x)


def test_random_numbers_are_eagers_and_cut_no_part_in_two(parts):
    def function(x):
        y = functional.dropout(x.T.exp(), 0.3)
        z = torch.randn_like(y) * y + torch.rand(x.shape[0]) + torch.randint(9, x.shape).T
        return functional.dropout(z, 0.9), torch.bernoulli(x, 0.2), torch.empty(7).normal_(1, 2)

    assert_same_as_eager(function, (torch.randn(33, 41),), (torch.randn(35, 27),))
    assert len(parts) == 2


@pytest.mark.parametrize("probability", [0, 0.1, 0.5, 1])
def test_masks_are_eagers_bits(probability):
    for count in (0, 1, 311, 312, 313, 5_000_001):  # the last has ties in the upper words
        outcomes = []
        for draw in (draws.bernoulli, torch.bernoulli):
            torch.manual_seed(count)
            torch.rand(count % 7)
            outcomes.append(
                (draw(torch.empty(count, dtype=torch.bool), probability), torch.rand(700))
            )
        assert all(map(torch.equal, *outcomes))


def test_threads_draw_different_masks():
    like = torch.empty(200_000, dtype=torch.bool)
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        masks = pool.map(lambda _: draws.bernoulli(like, 0.5).numpy().tobytes(), range(200))
        assert len(set(masks)) == 200


def test_an_assert_fires():
    def root(x):
        torch._assert_async((x > 0).all(), "x must be {positive}")  # what Dynamo makes of `assert`
        return x.sqrt()

    compiled = torch.compile(root, backend="tenon")
    assert compiled(torch.ones(2)).tolist() == [1, 1]
    with pytest.raises(RuntimeError, match=r"x must be \{positive\}"):
        compiled(-torch.ones(2))


@torch.library.custom_op("tenon_test::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2


@torch.library.custom_op("tenon_test::bump", mutates_args=("x",))
def bump(x: torch.Tensor) -> None:
    x.add_(1)


twice.register_fake(torch.empty_like)
twice.register_autograd(lambda _, gradient: twice(gradient))


def test_what_tenon_lacks_runs_in_pytorch_with_one_warning_each(parts):
    def function(x, counter):
        y = twice(twice(x.T + 1).sin())
        bump(counter)
        values, _ = torch.linalg.eigh(y @ y.T)
        return values * counter, y

    with warnings.catch_warnings(record=True, action="always") as caught:
        assert_same_as_eager(function, *[(torch.randn(n, 3), torch.ones(3)) for n in (4, 5)])
    named = [str(each.message).split()[0] for each in caught if "in PyTorch" in str(each.message)]
    assert sorted(named) == [
        "aten._linalg_eigh.default",
        "tenon_test.bump.default",
        "tenon_test.twice.default",
    ]
    assert len(parts) >= 4


@pytest.mark.filterwarnings("ignore:.*runs in PyTorch")
def test_gradients_pass_through_a_custom_op():
    calls = [(torch.randn(n, 4),) for n in (3, 5)]
    assert_same_gradients(nn.Linear(4, 4), lambda model, x: twice(model(x)).tanh().sum(), *calls)


@pytest.mark.filterwarnings("ignore:.*runs in PyTorch")
@torch._dynamo.config.patch(capture_scalar_outputs=True, capture_dynamic_output_shape_ops=True)
def test_sizes_and_numbers_that_depend_on_data():
    def function(x, count):
        kept = x[x[:, 0] > 0] * x.max().item()
        n = count.item()
        torch._check(n >= 0)
        return kept.sum(0) / (kept.shape[0] + 1), kept.exp(), torch.arange(2 * n) + n

    calls = [(torch.randn(9, 3), torch.tensor(n)) for n in (3, 0, 5)]
    assert_same_as_eager(function, *calls, fullgraph=True)


@pytest.mark.filterwarnings("ignore:.*runs in PyTorch")
def test_the_gradient_through_a_mask_that_may_pick_nothing():
    def loss_of(model, x):
        mask = x[:, 0] > 0
        y = model(x)
        twice = y[torch.where(mask)].sum() + y[torch.where(mask)].square().sum()
        return twice + y[mask].sin().sum() + x.masked_scatter(mask[:, None], y[mask]).sum()

    calls = (torch.randn(8, 4),), (-torch.ones(8, 4),)
    assert_same_gradients(nn.Linear(4, 4), loss_of, *calls, fullgraph=True)


def test_quantizing_applies_though_gradients_are_on():
    model, x = nn.Linear(64, 64).eval(), torch.randn(4, 64)
    error = torch.compile(model, backend="tenon", options={"quantize": "int4"})(x) - model(x)
    assert 0.005 < error.abs().mean() < 0.1


def test_branches_and_loops_are_compiled(parts):
    def function(x):
        y = torch.cond(x.sum() > 0, lambda x: x.sin() * 2, lambda x: x - 1, (x,))
        return torch.while_loop(
            lambda i, _: i < 3, lambda i, y: (i + 1, y * y), (torch.tensor(0), y)
        )

    assert_same_as_eager(function, (torch.ones(3),), (-torch.ones(3),))
    assert len(parts) >= 5


@pytest.mark.filterwarnings("ignore:.*runs in PyTorch")
def test_tensors_that_are_not_on_the_cpu_stay_with_pytorch():
    compiled = torch.compile(lambda x, y: (x.sin() + 1, y * 2), backend="tenon")
    elsewhere, here = compiled(torch.empty(3, device="meta"), torch.ones(2))
    assert elsewhere.is_meta
    assert here.tolist() == [2, 2]


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("norm_first", [False, True])
def test_pytorchs_own_encoder(mode, norm_first):
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True, norm_first=norm_first).eval()
    padding = torch.arange(6) >= torch.tensor([[6], [4]])
    with mode():
        assert_same_as_eager(
            lambda x: layer(x, src_key_padding_mask=padding), (torch.randn(2, 6, 16),)
        )
        assert_same_as_eager(lambda x: layer.self_attn(x, x, x), (torch.randn(2, 6, 16),))


def test_autocast_with_channels_last():
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(), nn.LazyLinear(5)
    )
    images = torch.randn(4, 3, 9, 9).to(memory_format=torch.channels_last)
    model(images)
    model.to(memory_format=torch.channels_last)

    def loss_of(model, x):
        with torch.autocast("cpu"):
            y = model(x)
        assert y.dtype == torch.bfloat16
        return functional.cross_entropy(y.float(), torch.arange(4))

    assert_same_gradients(model, loss_of, (images,), tolerance=0.03)


@pytest.mark.parametrize(
    ("queries", "keys", "key_heads", "masking"),
    [(7, 7, 4, "causal"), (5, 9, 2, "blind"), (700, 700, 2, "causal"), (530, 1100, 4, "bias")],
)
def test_the_gradient_of_attention(queries, keys, key_heads, masking):
    mask = {"blind": torch.rand(queries, keys) > 0.9, "bias": torch.randn(2, 1, queries, keys)}.get(
        masking
    )

    def loss_of(_, q, k, v):
        how = {"is_causal": masking == "causal", "enable_gqa": True}
        return functional.scaled_dot_product_attention(q, k, v, mask, **how).sin().sum()

    shapes = [(2, 4, queries, 16), *[(2, key_heads, keys, 16)] * 2]
    assert_same_gradients(
        nn.Module(), loss_of, [torch.randn(s, requires_grad=True) for s in shapes], tolerance=2e-4
    )


@pytest.mark.sampled(2)
@pytest.mark.parametrize("dim", [0, 2])
def test_the_gradient_of_weight_norm(dim):
    model = nn.utils.parametrizations.weight_norm(nn.Conv1d(3, 4, 5), dim=dim)
    assert_same_gradients(model, lambda model, x: model(x).sin().sum(), (torch.randn(2, 3, 9),))


def test_recomputation_draws_the_same_masks():
    model = nn.Sequential(nn.Linear(8, 16), nn.Dropout(0.5), nn.GELU(), nn.Linear(16, 1))

    def loss_of(model, x):
        return torch.utils.checkpoint.checkpoint(model, x, use_reentrant=False).sum()

    assert_same_gradients(model, loss_of, (torch.randn(5, 8),))


OPTIMIZERS = {
    "adamw": lambda parameters: torch.optim.AdamW(parameters, 0.01),
    "sgd": lambda parameters: torch.optim.SGD(
        parameters, 0.1, momentum=0.9, weight_decay=0.01, foreach=True
    ),
    "adam_foreach": lambda parameters: torch.optim.Adam(
        parameters, torch.tensor(0.01), amsgrad=True
    ),
    "rmsprop": lambda parameters: torch.optim.RMSprop(
        parameters, 0.01, momentum=0.5, centered=True
    ),
    "adagrad": lambda parameters: torch.optim.Adagrad(parameters, 0.01),
    "nadam": lambda parameters: torch.optim.NAdam(parameters, 0.01, foreach=True),
}


@pytest.mark.sampled(5)
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_training_with_a_compiled_optimizer(name):
    model, x = nn.Sequential(nn.Linear(6, 20), nn.Tanh(), nn.Linear(20, 3)), torch.randn(16, 6)
    labels, outcomes = torch.randint(3, (16,)), []
    for wrap in (lambda f: torch.compile(f, backend="tenon"), lambda f: f):
        trained = copy.deepcopy(model)
        optimizer = OPTIMIZERS[name](trained.parameters())
        forward, step = wrap(trained), wrap(optimizer.step)
        for _ in range(4):
            optimizer.zero_grad()
            functional.cross_entropy(forward(x), labels, label_smoothing=0.1).backward()
            step()
        outcomes.append(list(trained.parameters()))
    torch.testing.assert_close(*outcomes, rtol=1e-4, atol=1e-4)


def test_edge_values_are_pytorchs():
    def edges(x, large, empty):
        total = large.sum(dtype=torch.int32)
        return x.clamp_min(0.5), x.clamp_max(2), total, large.prod(), empty.mean(0), x + 2**63

    x = torch.tensor([torch.inf, -torch.inf, torch.nan, 1])
    large = torch.tensor([2**31 - 1, 2**31 - 1, 5], dtype=torch.int32)
    assert_same_as_eager(edges, (x, large, torch.zeros(0, 3)))
