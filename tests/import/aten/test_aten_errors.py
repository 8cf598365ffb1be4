"""What eager PyTorch refuses for its data, a compiled call refuses too."""

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

from tenon.torch_backend.partition import partition

pytestmark = pytest.mark.filterwarnings("ignore:aten.as_strided")

TABLE = torch.arange(12.0).view(4, 3)

WRAPPING = {
    "index": lambda x, i: x[i],
    "index_put": lambda x, i: x.index_put([i], x[0]),
    "index_fill": lambda x, i: x.index_fill(0, i, 7),
    "take": lambda x, i: x[:, 0].take(i),
    "put": lambda x, i: x[:, 0].put(i, x[:2, 1]),
}
NOT_WRAPPING = {
    "embedding": lambda x, i: functional.embedding(i, x),
    "embedding_bag": lambda x, i: functional.embedding_bag(i[None], x),
    "index_select": lambda x, i: x.index_select(0, i),
    "gather": lambda x, i: x.gather(0, i[None]),
    "scatter": lambda x, i: x.scatter(0, i[None], 7),
    "scatter_add": lambda x, i: x.scatter_add(0, i[None], x),
    "index_add": lambda x, i: x.index_add(0, i, x[:2]),
    "index_copy": lambda x, i: x.index_copy(0, i, x[:2]),
}


def compiled(function, *examples):
    graph = make_fx(function, tracing_mode="fake")(*examples)
    return partition(graph, (), {"backend": "portable"})


@pytest.mark.parametrize("name", [*WRAPPING, *NOT_WRAPPING])
def test_an_index_out_of_range_raises(name):
    function = (WRAPPING | NOT_WRAPPING)[name]
    run = compiled(function, TABLE, torch.tensor([0, 1]))
    least = -4 if name in WRAPPING else 0
    ends = torch.tensor([least, 3])
    torch.testing.assert_close(run(TABLE, ends), function(TABLE, ends))
    for index in (least - 1, 4, 1 << 40):
        with pytest.raises((IndexError, RuntimeError)):
            function(TABLE, torch.tensor([1, index]))
        with pytest.raises(IndexError, match=f"index {index}, which is out of range .* size 4"):
            run(TABLE, torch.tensor([1, index]))


@pytest.mark.parametrize(
    "divide",
    [torch.floor_divide, torch.remainder, torch.fmod, lambda a, b: a.div(b, rounding_mode="trunc")],
)
def test_dividing_integers_by_zero_raises(divide):
    a, b = torch.tensor([7, -7]), torch.tensor([-2, 2])
    run = compiled(divide, a, b)
    assert run(a, b).equal(divide(a, b))
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        run(a, torch.tensor([1, 0]))


def test_an_assertion_fails_with_its_message():
    def function(x):
        torch._assert_async((x >= 0).all(), "x must be in {} or 100% positive")
        return x + 1

    run = compiled(function, TABLE)
    assert run(TABLE).equal(TABLE + 1)
    with pytest.raises(RuntimeError, match=r"x must be in \{\} or 100% positive"):
        run(-TABLE)


@pytest.mark.parametrize(
    "write", [lambda x, mask, v: x.index_put([mask], v), torch.Tensor.masked_scatter]
)
def test_a_mask_that_picks_more_places_than_there_are_values_raises(write):
    values = torch.tensor([-1.0, -2.0])
    run = compiled(write, TABLE, TABLE > 9, values)
    assert run(TABLE, TABLE > 9, values).equal(write(TABLE, TABLE > 9, values))
    with pytest.raises(RuntimeError, match="has 2 values for the 3 places"):
        run(TABLE, TABLE > 8, values)


def test_counts_that_miss_the_output_size_raise():
    run = compiled(lambda counts: counts.repeat_interleave(counts, output_size=3), torch.arange(3))
    assert run(torch.arange(3)).tolist() == [1, 2, 2]
    with pytest.raises(RuntimeError, match="makes 4 elements, but its output_size is 3"):
        run(torch.tensor([1, 1, 2]))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.as_strided([2], [1], 5) + 1,  # counts from the start of the storage
        lambda x: x.as_strided([4], [1]) + 1,  # reads past x
    ],
)
def test_as_strided_reads_the_storage_around_an_input(function):
    run = compiled(function, TABLE[1])
    for row in TABLE[1:3]:
        assert run(row).equal(function(row))
