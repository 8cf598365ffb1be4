"""How a compiled part is called: its tensors, its failures and its threads."""

import concurrent.futures
import os
import signal
import time
from pathlib import Path

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import tenon
from tenon.torch_backend.partition import partition

aten = torch.ops.aten


def traced(function, *examples, **options):
    """With no guards in front, so that it can be given what it was not traced with."""
    return partition(make_fx(function, tracing_mode="fake")(*examples), (), options)


@pytest.fixture
def _thread_count():
    count = torch.get_num_threads()
    yield
    torch.set_num_threads(count)


@pytest.fixture(scope="module")
def add():
    return traced(torch.add, torch.ones(4, 6), torch.ones(4, 6))


@pytest.fixture(scope="module")
def update():
    def function(x, y):
        new, other = x + y, y + y
        aten.copy_.default(x, new)
        return other

    return traced(function, torch.ones(4, 4), torch.ones(4, 4))


@pytest.fixture(scope="module")
def square():
    return traced(lambda x: (x @ x).relu(), torch.ones(256, 256))


AWKWARD = {
    "transposed": lambda: torch.randn(6, 4).T,
    "sliced": lambda: torch.randn(4, 12)[:, ::2],
    "expanded": lambda: torch.randn(6).expand(4, 6),
    "negated": lambda: torch._neg_view(torch.randn(4, 6)),
    "zero": lambda: torch._efficientzerotensor(4, 6),
    "misaligned": lambda: torch.frombuffer(
        bytearray(range(97)), dtype=torch.float32, offset=1
    ).view(4, 6),
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_an_input_may_lie_in_memory_in_any_way(add, kind):
    x, y = AWKWARD[kind](), torch.randn(4, 6)
    assert torch.equal(add(x, y), x + y)


def test_a_lazily_conjugated_input_is_resolved():
    x = torch.randn(5, dtype=torch.complex64)
    assert torch.equal(traced(torch.add, x, x.clone())(x.conj(), x), x.conj() + x)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (torch.ones(4, 6, device="meta"), "on the device meta"),
        (torch.ones(4, 6, dtype=torch.int32), r"is i32\[4, 6\]"),
        (torch.ones(4, 7), r"is f32\[4, 7\]"),
        (torch.ones(24), "has 1 axes, expected 2"),
        (torch.ones(4, 6).to_sparse(), "."),
        (3, "."),
    ],
)
def test_a_wrong_input_is_an_error(add, wrong, message):
    with pytest.raises(tenon.Error, match=message):
        add(wrong, torch.ones(4, 6))


@pytest.mark.parametrize("is_inference", [False, True])
def test_a_result_is_an_ordinary_tensor(square, is_inference):
    with torch.inference_mode(is_inference):
        y = square(torch.ones(256, 256))
        assert (y.is_inference(), y._is_view()) == (is_inference, False)
        assert y.untyped_storage().nbytes() == y.nbytes
        assert y.resize_(512, 256)[0, 0] == 256


@pytest.mark.parametrize(
    "arguments",
    [
        lambda base: (base[:4], base[4:]),
        lambda base: (base[:4].T, base[4:]),
        lambda base: (base[:4], base[:4]),
        lambda base: (base[2:6], base[:4]),
    ],
    ids=["apart", "strided", "same", "overlapping"],
)
def test_an_update_reaches_its_tensor_after_all_reads(update, arguments):
    x, y = arguments(torch.randn(8, 4))
    new, other = x + y, y + y
    assert torch.equal(update(x, y), other)
    assert torch.equal(x, new)


def test_an_update_leaves_a_lazy_clone_alone(update):
    x = torch.ones(4, 4)
    clone = x._lazy_clone()
    update(x, torch.ones(4, 4))
    assert (x.sum(), clone.sum()) == (32, 16)


def test_an_index_out_of_range_is_each_kind_of_error():
    look_up = traced(aten.embedding.default, torch.ones(5, 3), torch.tensor([1]))
    with pytest.raises(IndexError, match="out of range") as caught:
        look_up(torch.ones(5, 3), torch.tensor([5]))
    assert isinstance(caught.value, tenon.Error)
    assert isinstance(caught.value, RuntimeError)
    assert look_up(torch.ones(5, 3), torch.tensor([4])).sum() == 3


@pytest.mark.parametrize(
    "options", [{"backend": "reference"}, {"backend": "portable"}, {"guard": True}]
)
def test_the_options_are_those_of_compile(options):
    def function(x, y):
        aten.copy_.default(x, x + y)
        return y.T + 1

    x, y = torch.zeros(3, 4), torch.randn(3, 4)
    found = traced(function, x, y, **options)(x, y)
    torch.testing.assert_close(found, y.T + 1, check_stride=True)
    assert torch.equal(x, y)


def thread_ids():
    return {path.name for path in Path("/proc/self/task").iterdir()}


@pytest.mark.usefixtures("_thread_count")
def test_a_call_runs_on_pytorchs_threads_however_many_they_are(square):
    x = torch.randn(256, 256)
    expected = square(x)
    for count in (3, 1, 5, 2):
        torch.set_num_threads(count)
        torch.ones(1 << 20).sum()
        before = thread_ids()
        assert torch.equal(square(x), expected)
        assert thread_ids() <= before


@pytest.mark.usefixtures("_thread_count")
@pytest.mark.parametrize(("options", "is_alone"), [({}, True), ({"threads": 2}, False)])
def test_one_thread_means_one_unless_an_option_says_otherwise(options, is_alone):
    x = torch.randn(512, 512)
    function = traced(lambda x: x @ x, x, **options)
    torch.set_num_threads(1)
    function(x)
    time.sleep(0.05)  # for other threads to stop spinning
    start = time.process_time() - time.thread_time()
    for _ in range(40):
        function(x)
    assert (time.process_time() - time.thread_time() - start < 0.002) == is_alone


def test_threads_call_at_once(square):
    inputs = [torch.randn(256, 256) for _ in range(32)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        found = list(pool.map(square, inputs))
    assert all(torch.equal(y, square(x)) for x, y in zip(inputs, found, strict=True))


@pytest.mark.usefixtures("_thread_count")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_child_of_a_fork_does_not_wait_for_its_parents_threads(square):
    torch.set_num_threads(2)
    x = torch.randn(256, 256)
    expected = square(x).numpy()
    if (child := os.fork()) == 0:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(20)
        try:
            os._exit(0 if (square(x).numpy() == expected).all() else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.usefixtures("_thread_count")
def test_a_signal_stops_a_long_call():
    def distances(x):
        return (x[:, None] - x).abs().sum(1)

    def interrupt(*_):
        raise KeyboardInterrupt

    torch.set_num_threads(2)
    graph = make_fx(distances, tracing_mode="symbolic")(torch.ones(64))
    function = partition(graph, (), {})
    function(torch.ones(64))
    earlier = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            function(torch.ones(1 << 23))
    finally:
        signal.signal(signal.SIGVTALRM, earlier)
    assert function(torch.arange(4.0)).tolist() == [6, 4, 4, 6]


def test_a_call_on_chosen_cpus_leaves_the_caller_its_own():
    allowed, x = os.sched_getaffinity(0), torch.randn(256, 256)
    function = traced(lambda x: x @ x, x, cpus=[max(allowed)], threads=2)
    torch.testing.assert_close(function(x), x @ x, atol=1e-3, rtol=1e-3)
    assert os.sched_getaffinity(0) == allowed
