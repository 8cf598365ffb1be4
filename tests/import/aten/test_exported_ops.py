"""What torch.export leaves in a program: composite ops, updates in place, control flow, numbers."""

import math

import numpy as np
import pytest
import torch
from torch import nn
from torch._higher_order_ops import map as map_layers
from torch._higher_order_ops import scan
from torch.nn import functional

import tenon
from exported import (
    BATCH,
    Model,
    assert_like_eager,
    assert_same,
    export,
    load,
    noise,
    plain,
    saved,
)

X = noise(4, 6)

# fmt: off
COMPOSITES = {
    "reshapes": lambda x: (
        x.t().reshape(-1), x.t().contiguous(), x[None].flatten(1), x.unflatten(1, (2, 3)),
        x.ravel().view_as(x), x[:1].expand_as(x), torch.atleast_3d(x), x.T, x[None].mT,
        x[None].movedim(0, 2), x.swapaxes(0, 1), x.narrow(1, 2, 3), x.narrow(1, -3, 2),
        x.chunk(4, 1), x.tensor_split([1, 4], 1), x.tile(2), x.repeat_interleave(2, 1)),
    "conversions": lambda x: (
        x.to(torch.int32), x.double().type_as(x), x.to("cpu"), x.to(x > 0), x.half().float()),
    "joins": lambda x: (
        torch.concat([x, x]), torch.hstack([x, x]), torch.vstack([x, x[0]]), torch.dstack([x, x]),
        torch.column_stack([x, x[:, 0]]), torch.meshgrid(x[0], x[:, 0], indexing="xy"),
        torch.broadcast_tensors(x, x[0])),
    "pads": lambda x: [
        functional.pad(x[None, None], (1, 2, 2, 0), mode)
        for mode in ("constant", "reflect", "replicate", "circular")],
    "synonyms": lambda x: (
        (x > 0) & (x < 1) | (x < -1) ^ True, x.clip(0, 1), torch.min(x, -x), x.multiply(2),
        torch.where(x > 0, 1.0, x), torch.where(x > 0, 1, 2), torch.special.expit(x),
        torch.special.erf(x), x.arctan(), x.greater(0), x.true_divide(2)),
    "activations": lambda x: (
        x.square(), functional.relu6(x * 9), x.log().isfinite(), functional.selu(x),
        functional.logsigmoid(x), functional.glu(x), functional.prelu(x, x[0]),
        functional.dropout(x, training=False)),
    "statistics": lambda x: (
        x.var(), x.std(1, unbiased=False), torch.var_mean(x, 0), x.norm(), x.norm(1, 1),
        torch.linalg.norm(x), torch.linalg.norm(x, 3, 0), torch._weight_norm(x, x[:, :1]),
        functional.cosine_similarity(x, x[:1]), x.diff(n=2), x.diff(dim=0, prepend=x[:1])),
    "products": lambda x: (
        torch.einsum("ij,kj->ik", x, x), torch.einsum("...i,...i", x, x), x[0].outer(x[:, 0]),
        torch.tensordot(x, x, ([0], [0]))),
    "positions": lambda x: (
        x.argsort(descending=True), x.take_along_dim(x.argmax(1, True), 1),
        functional.one_hot(x.argmax(1), 7)),
    "layers": lambda x: (
        functional.pixel_shuffle(x.view(4, 2, 3), 2), functional.pixel_unshuffle(x[None, None], 2),
        functional.channel_shuffle(x[..., None], 2), functional.pairwise_distance(x, x[0]),
        functional.affine_grid(x.view(4, 2, 3), (4, 1, 3, 5), align_corners=False),
        functional.affine_grid(x.view(2, 3, 4), (2, 1, 2, 3, 2), align_corners=True),
        functional.bilinear(x, x[:, :2], x.view(2, 6, 2), x[0, :2]),
        functional.embedding_bag(x[:, :4].argsort()[:, :3], x)),
    "others": lambda x: (
        torch.isin(x.round(), torch.tensor([0, 2])), x.diag(1), x[0].diag(-1), x.diag_embed(1),
        torch.linalg.cross(x[:, :3], x[:1, 3:]), torch.cdist(x, -x), torch.hann_window(6),
        torch.hamming_window(5, periodic=False), torch.hann_window(1)),
    "fourier": lambda x: (
        torch.fft.fft(x).real, torch.fft.ifft(x, 8, 0, "ortho").imag, torch.fft.rfft2(x).conj(),
        torch.fft.irfft(torch.fft.rfft(x, 5), 5), torch.fft.irfftn(x, norm="forward"),
        torch.stft(x, 4, 2, 3, x[0, :3], return_complex=True)),
}
# fmt: on


@pytest.mark.parametrize("family", COMPOSITES)
def test_composite_ops(family):
    assert_like_eager(plain(COMPOSITES[family]), X)


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    "layer",
    [
        nn.LSTM(6, 5, 2, batch_first=True, bidirectional=True),
        nn.LSTM(6, 5, bias=False, proj_size=3),
        nn.RNN(6, 5, nonlinearity="relu"),
        nn.RNN(6, 5, bidirectional=True),
        nn.GRU(6, 5, 2),
        nn.TransformerEncoderLayer(6, 2, 8, batch_first=True).eval(),
    ],
)
@pytest.mark.filterwarnings("ignore:The tensor attributes?", "ignore:LSTM with projections")
@torch.no_grad()
def test_layers_over_sequences(layer):
    assert_like_eager(layer, noise(3, 4, 6))


@pytest.mark.full
@pytest.mark.parametrize("kind", [nn.LSTMCell, nn.GRUCell, nn.RNNCell])
def test_recurrent_cells(kind):
    assert_like_eager(kind(6, 5), X)


def through_slices(x):
    y = x + 1
    row, column, flat = y[1], y[:, 2], y.view(-1)
    y[..., 1:] = x[..., :-1]
    column.mul_(2)
    y.t()[0] += 3
    flat[::5].zero_()
    y.diagonal().relu_()
    torch.einsum("ij->ji", y)[1].add_(2)
    torch.meshgrid(y[0], y[:, 1], indexing="ij")[1][0].neg_()
    y.chunk(2, 1)[1].clamp_(-1, 1)
    y[y > 2] = 7
    y.index_put_((x.argmax(0),), x[0], accumulate=True)
    return y, row, column, flat


def through_copies(x):
    y = x * 2
    copies = y.t().reshape(-1), y.t().contiguous(), y.double(), y.clone(), y.to(x, copy=True)
    views = y.reshape(-1), y[None].flatten(), y.to("cpu"), functional.dropout(y, training=False)
    for each in (*copies, *views):
        each.add_(1)
    return y, copies, views


def of_shapes_and_modes(x):
    y = x.clone()
    view = y[0]
    y.unsqueeze_(0).transpose_(1, 2)
    with torch.no_grad():
        y **= 2
    mask = x > 0
    mask &= x < 1
    torch.add(x[1], 1, out=view)
    z = torch.complex(x, x)
    z.imag[0] = 5
    z[1] *= 1j
    bits = (x + 1).view(torch.int32)
    bits[0] &= 255
    return y, view, mask, z, bits, functional.dropout(x, training=False, inplace=True)


@pytest.mark.parametrize("function", [through_slices, through_copies, of_shapes_and_modes])
def test_every_alias_sees_an_update(function, backend):
    larger = [(noise(6, 6),)] if function is not through_slices else []
    dynamic = [{0: BATCH}] if larger else None
    assert_like_eager(plain(function), X, then=larger, dynamic=dynamic, backend=backend)


def test_an_update_behind_a_view_of_other_numbers_is_refused_and_python_mends_it():
    def function(x):
        y = x + 1
        bits = y.view(torch.int32)
        y.neg_()
        return bits + 0

    with pytest.raises(tenon.Error, match="reads its bytes as other numbers"):
        load(plain(function), X)
    assert_same(tenon.compile(export(plain(function), X), backend="portable").main(X), function(X))


@pytest.mark.filterwarnings("ignore:No complete tensor")
@pytest.mark.parametrize("decomposes", [False, True])
def test_buffers_are_state_and_updated_inputs_are_donated(decomposes):
    def step(self, x, total):
        self.cache[self.count % 3] = x[:1]
        self.count += 1
        total[1:] += 1
        return self.norm(x) + self.cache.sum(0)

    buffers = {"count": torch.tensor([0]), "cache": noise(6, 3).t()}
    model, total = Model(step, buffers, norm=nn.BatchNorm1d(6)), torch.zeros(3)
    program = export(model, X, total)
    main = tenon.compile(saved(program.run_decompositions() if decomposes else program)).main
    ours = np.zeros(3, np.float32)
    for x in (X, X * 2, X + 1, -X):
        assert_same(main(x, ours), (model(x, total), total))
    assert ours.tolist() == [0, 4, 4]


def test_state_that_shares_memory_is_refused():
    whole = noise(4, 6)
    model = Model(lambda s, x: s.whole.add_(x) + s.row, {"whole": whole, "row": whole[1]})
    with pytest.raises(tenon.Error, match="updates 'whole', which shares memory with 'row'"):
        load(model, X)


def test_running_statistics_persist():
    model = Model(lambda s, x: (s.norm(x), s.norm.running_var + 0), norm=nn.BatchNorm1d(6))
    assert_like_eager(model, X, then=[(X * 3,)])


def test_autocast():
    def forward(self, x):
        with torch.autocast("cpu"):
            return self.linear(x).relu() @ x.t()

    assert_like_eager(Model(forward, linear=nn.Linear(6, 6)), X, tolerance=2e-2)


@pytest.mark.full
def test_control_flow(backend):
    def function(x):
        by_data = torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))
        by_size = torch.cond(x.shape[0] > 4, lambda x: x + 1, lambda x: x * 2, (x,))
        count, power = torch.while_loop(
            lambda i, _: i < 3, lambda i, y: (i + 1, y * x), (torch.tensor(0), x + 0)
        )
        last, steps = scan(lambda total, row: (total + row, total * row), x[0].clone(), x)
        return by_data, by_size, count, power, last, steps, map_layers(lambda row: row.sum(), x)

    main = load(plain(function), X, dynamic=[{0: BATCH}], backend=backend)
    for x in (X, -X, noise(7, 6)):
        assert_same(main(x), function(x))


@pytest.mark.full
def test_a_loop_that_counts_in_python_and_indexes_by_its_count():
    def step(i, rows):
        torch._check(i >= 0)
        torch._check(i < 4)
        rows = rows.clone()
        rows[i] = rows[0] * i + rows[i]
        return i + 1, rows

    def function(x):
        return torch.while_loop(lambda i, _: i < 4, step, (0, x))

    assert_same(tenon.compile(export(plain(function), X)).main(X), function(X))


@pytest.mark.parametrize(
    "attend", [functional.scaled_dot_product_attention, lambda q, k, v: (q @ k.mT).softmax(-1) @ v]
)
def test_attention_over_a_symbolic_length_is_fused(attend):
    program = export(plain(lambda x: attend(x, x, x)), noise(1, 2, 5, 8), dynamic=[{2: BATCH}])
    assert "= attention" in tenon.emit(program, "graph")


def test_arithmetic_on_symbolic_numbers():
    def function(x, n):
        rows = x.shape[0]
        stretched = functional.interpolate(x.t()[None], scale_factor=1.5)
        return x * rows**-0.5 + n, x.new_ones(math.ceil(rows / 3)), stretched, rows // 2, n > rows

    calls = [(noise(7, 6), 9), (noise(11, 6), 2)]
    program = export(plain(function), X, 5, dynamic=[{0: BATCH}, BATCH])
    main = tenon.compile(program, backend="portable").main
    for x, n in calls:
        assert_same(main(x, n), function(x, n))


def test_sizes_are_checked_as_they_were_exported():
    half = torch.export.Dim("half", min=3, max=9)
    odd = load(plain(lambda x: x[1::2] * 2), noise(9), dynamic=[{0: 2 * half + 1}])
    assert_same(odd(noise(19)), noise(19)[1::2] * 2)
    for size, message in [(8, "multiple of 2, plus 1"), (5, "at least 3"), (21, "at most 9")]:
        with pytest.raises(tenon.Error, match=rf"args_0\.shape\[0\] is .*{message}"):
            odd(noise(size))

    tied = load(
        plain(lambda x, y: x[1:] + y), noise(5), noise(4), dynamic=[{0: half + 1}, {0: half}]
    )
    with pytest.raises(tenon.Error, match="args_0"):
        tied(noise(5), noise(5))


def test_a_branch_that_tracing_took_is_guarded():
    main = load(plain(lambda x: x if x.shape[0] % 3 == 1 else -x), X, dynamic=[{0: BATCH}])
    assert_same(main(noise(7, 6)), noise(7, 6))
    with pytest.raises(tenon.Error, match=r"exported only for sizes at which .* % 3\) == 1"):
        main(noise(5, 6))


def test_sizes_that_depend_on_data(backend):
    def forward(self, x):
        self.calls += 1
        count = (x[0] > 0).sum().item()
        picked = x[x[:, 0] > 0]
        repeated = x.repeat_interleave(x.argmax(1), dim=0)
        parts = x[:count], torch.ones(count), x * x.max().item(), x.masked_select(x < 0)
        parts += x.round().unique(return_inverse=True, return_counts=True)
        return picked.sum(0) * self.calls, picked, (x > 1).nonzero(), repeated, parts

    model = Model(forward, {"calls": torch.tensor(0)})
    assert_like_eager(model, X, then=[(-X,), (X - 9,)], backend=backend)


def test_a_check_of_data_fires():
    def function(x):
        value = x.item()
        torch._check(value < 5)
        return x + value

    main = load(plain(function), torch.tensor(2))
    assert main(np.int64(4)) == 8
    with pytest.raises(tenon.Error, match=r"u0 <= 4|u0 < 5"):
        main(np.int64(5))


def test_random_numbers_follow_their_distributions_and_the_seed():
    def draw(x):
        chances = torch.tensor([0.1, 0.0, 0.9])
        return (
            torch.rand_like(x),
            torch.randn(x.shape) * 2 + 1,
            torch.randint(2, 5, x.shape),
            functional.dropout(x, 0.25),
            torch.empty_like(x).bernoulli_(0.2),
            torch.empty_like(x).exponential_(2),
            torch.randperm(4000),
            chances.expand(4000, 3).multinomial(1),
            chances.multinomial(4000, replacement=True),
        )

    ones = torch.ones(4000)
    archive = saved(export(plain(draw), ones))
    first, again = (tenon.compile(archive, backend="portable", seed=1).main for _ in range(2))
    drawn = first(ones)
    for ours, theirs, same, later in zip(drawn, draw(ones), again(ones), first(ones), strict=True):
        spread = theirs.double().std().item()
        assert ours.mean() == pytest.approx(theirs.double().mean().item(), abs=spread / 8)
        assert ours.std() == pytest.approx(spread, rel=0.15)
        assert (ours == same).all()
        assert (ours != later).any()


def test_one_error_lists_what_is_lacking_and_python_decomposes_it():
    model = plain(lambda x: (torch.kron(x, x), torch.kron(x, -x), x.rot90()))
    with pytest.raises(tenon.Error, match=r"(?s)kron.*1 more.*rot90.*run_decompositions\(\)"):
        load(model, X)
    assert_same(tenon.compile(export(model, X), backend="portable").main(X), model(X))
