"""Convolutions, pools, norms and resampling give eager's results and gradients."""

import copy
import math

import pytest
import torch
from torch import nn
from torch.nn import functional

pytestmark = pytest.mark.filterwarnings("error:.*runs in PyTorch")

IMAGE = (2, 6, 9, 11)
SIGNAL = (2, 6, 13)
VOLUME = (2, 4, 5, 6, 7)


class Resize(nn.Module):
    def __init__(self, mode, **options):
        super().__init__()
        self.options = {"mode": mode, **options}

    def extra_repr(self):
        return str(self.options)

    def forward(self, x):
        return functional.interpolate(x, **self.options)


LAYERS = [
    (nn.Conv2d(6, 4, 3, 2, 1), IMAGE),
    (nn.Conv2d(6, 4, (2, 3), (3, 2), (2, 0), (1, 2), groups=2), IMAGE),
    (nn.Conv2d(6, 6, 3, 2, 1, groups=6), IMAGE),
    (nn.Conv2d(6, 12, 5, 1, 2, groups=6), IMAGE),
    (nn.Conv2d(6, 4, 1, 2), IMAGE),
    (nn.Conv2d(6, 4, 3, 2, 2, 2), IMAGE),
    (nn.Conv2d(6, 4, 3, padding=1), (2, 6, 1, 1)),
    (nn.Conv2d(6, 4, 5, 2, 2), (2, 6, 2, 3)),
    (nn.Conv2d(6, 4, 3), (0, 6, 5, 5)),
    (nn.Conv1d(6, 4, 5, 3, 1), SIGNAL),
    (nn.Conv3d(4, 6, 3, (1, 2, 2), 1), VOLUME),
    (nn.ConvTranspose2d(6, 4, 3, 2, 1, 1), IMAGE),
    (nn.ConvTranspose2d(6, 4, 2, 2), IMAGE),
    (nn.ConvTranspose2d(6, 4, 4, (2, 3), (1, 4), (0, 2), groups=2), IMAGE),
    (nn.ConvTranspose1d(6, 3, 3, 1, 0, 1, dilation=2), SIGNAL),
    (nn.ConvTranspose3d(4, 2, 3, 2), VOLUME),
    (nn.Unfold((2, 3), (2, 1), 1, (1, 2)), IMAGE),
    (nn.Fold((7, 8), (2, 3), (2, 1), 1, (1, 2)), (2, 12, 28)),
    (nn.MaxPool2d(3, 2, 1), IMAGE),
    (nn.MaxPool2d(2, ceil_mode=True), IMAGE),
    (nn.MaxPool2d((2, 3), (3, 1), 1, (2, 3)), IMAGE),
    (nn.MaxPool1d(3, 2), SIGNAL),
    (nn.MaxPool3d(3, 2, 1, ceil_mode=True), VOLUME),
    (nn.AvgPool2d(2), IMAGE),
    (nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False), IMAGE),
    (nn.AvgPool2d(4, 3, 1, ceil_mode=True), IMAGE),
    (nn.AvgPool3d(2, 1, divisor_override=3), VOLUME),
    (nn.AdaptiveAvgPool2d((4, 7)), IMAGE),
    (nn.AdaptiveAvgPool2d((3, 22)), IMAGE),
    (nn.AdaptiveAvgPool3d((5, 3, 1)), VOLUME),
    (nn.AdaptiveMaxPool2d((4, 13)), IMAGE),
    (nn.AdaptiveMaxPool3d(2), VOLUME),
    (nn.BatchNorm2d(6), IMAGE),
    (nn.BatchNorm2d(6).eval(), IMAGE),
    (nn.BatchNorm1d(6, affine=False, track_running_stats=False), SIGNAL),
    (nn.InstanceNorm2d(6, affine=True, track_running_stats=True), IMAGE),
    (nn.GroupNorm(2, 6), IMAGE),
    (nn.LayerNorm([9, 11]), IMAGE),
    (nn.RMSNorm(11), IMAGE),
    (Resize("nearest", scale_factor=2), IMAGE),
    (Resize("nearest", scale_factor=1.7), IMAGE),
    (Resize("nearest-exact", size=(3, 8, 7)), VOLUME),
    (Resize("linear", scale_factor=0.6), SIGNAL),
    (Resize("bilinear", scale_factor=2), IMAGE),
    (Resize("bilinear", size=(4, 20), align_corners=True), IMAGE),
    (Resize("bilinear", size=(4, 20), antialias=True), IMAGE),
    (Resize("bicubic", scale_factor=(1.7, 0.5)), IMAGE),
    (Resize("bicubic", scale_factor=(0.3, 1.5), antialias=True), IMAGE),
    (Resize("trilinear", size=(7, 6, 3)), VOLUME),
]


@pytest.fixture(autouse=True)
def _fresh_dynamo():
    torch.manual_seed(0)
    torch.compiler.reset()


def step(run, layer, x):
    y = run(x)
    incoming = torch.randn(y.shape, generator=torch.Generator().manual_seed(0))
    return y, torch.autograd.grad(y, [x, *layer.parameters()], incoming), list(layer.buffers())


def assert_trains_as_eager(layer, *inputs, dynamic=False):
    layer, twin = copy.deepcopy(layer), copy.deepcopy(layer)
    compiled = torch.compile(twin, backend="tenon", dynamic=dynamic, fullgraph=True)
    for x in inputs:
        x.requires_grad_()
        found, expected = step(compiled, twin, x), step(layer, layer, x)
        torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.sampled(6)
@pytest.mark.parametrize(("layer", "shape"), LAYERS, ids=str)
def test_a_layer_trains_as_in_eager(layer, shape):
    assert_trains_as_eager(layer, torch.randn(shape))


# PyTorch cannot trace the gradient of an antialiased cubic with symbolic sizes.
@pytest.mark.sampled(16)
@pytest.mark.parametrize("layer", [x for x, shape in LAYERS[:-2] if shape == IMAGE], ids=str)
def test_sizes_may_be_symbolic(layer):
    other = (3, 6, 9, 11) if isinstance(layer, nn.LayerNorm | nn.RMSNorm) else (3, 6, 14, 12)
    assert_trains_as_eager(layer, torch.randn(IMAGE), torch.randn(other), dynamic=True)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("activation", [nn.ReLU6(inplace=True), nn.SiLU(), nn.Hardswish()], ids=str)
def test_only_what_convolutions_read_and_make_is_saved_and_with_the_channels_last(activation):
    layers = [nn.Conv2d(6, 32, 3), nn.BatchNorm2d(32), activation, nn.Conv2d(32, 32, 3)]
    block, x, saved = nn.Sequential(*layers), torch.randn(IMAGE), []
    nn.init.normal_(block[1].bias)
    assert_trains_as_eager(block, x)
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        torch.compile(block, backend="tenon")(x)
    assert [x.stride(1) for x in saved if x.shape == (2, 32, 7, 9)] == [1, 1]


def test_an_index_is_of_the_last_nan_or_the_first_of_the_largest():
    x = torch.randint(2, IMAGE).float()
    x[0, 0], x[0, 1, 2:4, 2:4] = -math.inf, math.nan
    pool = nn.MaxPool2d(3, 2, 1, return_indices=True)
    torch.testing.assert_close(torch.compile(pool, backend="tenon")(x), pool(x), equal_nan=True)


def test_a_mean_that_dwarfs_the_deviation_does_not_cancel():
    x, norm = torch.randn(IMAGE) + 1e4, nn.BatchNorm2d(6, momentum=1)
    torch.compile(norm, backend="tenon")(x)
    torch.testing.assert_close(norm.running_var, x.double().var((0, 2, 3)).float())


@pytest.mark.sampled(7)
@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_a_grid_may_reach_outside(mode, padding, align_corners):
    arguments = (torch.randn(IMAGE), torch.randn(2, 5, 7, 2) * 2, mode, padding, align_corners)
    compiled = torch.compile(functional.grid_sample, backend="tenon")
    expected = functional.grid_sample(*arguments)
    torch.testing.assert_close(compiled(*arguments), expected, rtol=1e-4, atol=1e-4)
