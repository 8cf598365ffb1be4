"""Parameters are packed once, and a change by any route is seen by the next call."""

import concurrent.futures
import copy
import ctypes
import gc
import io
import mmap
import os
import time
import weakref

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import tenon
from tenon import _native
from tenon.torch_backend.partition import partition

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")

SIZE, ROWS = 256, 128
MIDDLE = SIZE * SIZE // 2


@pytest.fixture(autouse=True)
def _without_gradients():
    torch.compiler.reset()
    with torch.no_grad():
        yield


@pytest.fixture
def compilations(monkeypatch):
    """For each, how many weights it was given."""
    counts, real = [], tenon.compile

    def spy(source, weights, **options):
        counts.append(len(weights))
        return real(source, weights, **options)

    monkeypatch.setattr(tenon, "compile", spy)
    return counts


class Product:
    """`x @ w.T`, where w is fixed."""

    def __init__(self, rows=ROWS, size=SIZE, **options):
        self.x = torch.randn(rows, size)
        graph = make_fx(lambda x, w: x @ w.T, tracing_mode="fake")(self.x, torch.empty(size, size))
        self.function = partition(graph, graph.graph.find_nodes(op="placeholder")[1:], options)

    def is_right(self, w, calls=1):
        expected = self.x.numpy() @ w.detach().clone().numpy().T
        found = [self.function(self.x, w).numpy() for _ in range(calls)]
        return all(np.allclose(y, expected, atol=1e-2) for y in found)


def in_child(work):
    if (child := os.fork()) == 0:
        try:
            torch.set_num_threads(1)
            os._exit(0 if work() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


def resident_bytes():
    gc.collect()
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def mapped(path, shared):
    np.random.default_rng(0).standard_normal(SIZE * SIZE, np.float32).tofile(path)
    time.sleep(0.03)  # a file that was written just now is not trusted to show the next write
    return torch.from_file(str(path), shared, SIZE * SIZE).view(SIZE, SIZE)


def in_inference_mode():
    with torch.inference_mode():
        return torch.randn(SIZE, SIZE)


def poke(w, position, value=50.0):
    ctypes.c_float.from_address(w.data_ptr() + 4 * position).value = value


def read_into(w):
    """The kernel writes it."""
    with io.FileIO("/dev/zero") as zeros:
        zeros.readinto(w.detach().numpy().reshape(-1)[MIDDLE : MIDDLE + 64])


def step(w):
    w.grad = torch.ones_like(w)
    torch.optim.SGD([w], lr=1).step()


def free_and_refill(w):
    size = w.untyped_storage().nbytes()
    w.untyped_storage().resize_(0)
    w.untyped_storage().resize_(size)
    w.data.normal_()


ROUTES = {
    "optimizer": step,
    "data in place": lambda w: w.data.mul_(2),
    "data replaced": lambda w: setattr(w, "data", torch.randn(SIZE, SIZE)),
    "first element": lambda w: poke(w, 0),
    "middle element": lambda w: poke(w, MIDDLE),
    "last element": lambda w: poke(w, SIZE * SIZE - 1),
    "system call": read_into,
    "storage resized": free_and_refill,
    "storage shared": lambda w: w.share_memory_().data.neg_(),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_change_is_seen_and_packed_without_compiling(route, compilations):
    product, w = Product(), torch.nn.Parameter(torch.randn(SIZE, SIZE))
    assert product.is_right(w, calls=2)
    before = w.clone()
    ROUTES[route](w)
    assert not torch.equal(w, before)
    assert product.is_right(w, calls=2)
    assert _native.is_packed(w)
    assert compilations == [1]


MEMORIES = {
    "numpy": lambda _: torch.from_numpy(np.ones((SIZE, SIZE), np.float32)),
    "never touched": lambda _: torch.from_numpy(np.zeros((1 << 16, SIZE), np.float32))[:SIZE],
    "odd address": lambda _: torch.from_numpy(
        np.ndarray((SIZE, SIZE), np.float32, bytearray(4 * SIZE * SIZE + 1), offset=1)
    ),
    "inference": lambda _: in_inference_mode(),
    "private mapping": lambda path: mapped(path, shared=False),
    "shared mapping": lambda path: mapped(path, shared=True),
}


@pytest.mark.parametrize("memory", MEMORIES)
@pytest.mark.parametrize("options", [{}, {"freeze": True}], ids=["default", "frozen"])
def test_one_element_is_seen_in_any_memory(memory, options, tmp_path):
    product, w = Product(**options), MEMORIES[memory](tmp_path / "w")
    for position in (MIDDLE, MIDDLE + 1):
        assert product.is_right(w, calls=2)
        assert _native.is_packed(w)
        poke(w, position)
    assert product.is_right(w)


def test_a_write_to_a_mapped_file_is_seen(tmp_path):
    product, w = Product(), mapped(tmp_path / "w", shared=False)
    assert product.is_right(w, calls=2)
    with open(tmp_path / "w", "r+b") as file:
        os.pwrite(file.fileno(), np.float32(50).tobytes(), 4 * MIDDLE)
    assert w.view(-1)[MIDDLE] == 50
    assert product.is_right(w)


def test_a_write_through_another_mapping_is_seen(tmp_path):
    product, w = Product(), mapped(tmp_path / "w", shared=False)
    other = np.memmap(tmp_path / "w", np.float32, "r+")
    for value in (50, 100):
        other[MIDDLE] = value  # only the first moves the file's times
        time.sleep(0.03)
        assert product.is_right(w, calls=2)


def test_another_process_may_write_shared_memory():
    product, w = Product(), torch.randn(SIZE, SIZE).share_memory_()
    assert product.is_right(w, calls=2)
    assert in_child(lambda: poke(w, MIDDLE) is None)
    assert product.is_right(w)


def test_each_side_of_a_fork_sees_its_own_changes():
    product, w = Product(), torch.randn(SIZE, SIZE)
    assert product.is_right(w)

    def change_twice():
        return all(poke(w, MIDDLE, value) or product.is_right(w, calls=2) for value in (50, 100))

    assert in_child(change_twice)
    assert product.is_right(w)
    assert change_twice()


def test_parameters_may_share_pages():
    product, both = Product(), torch.randn(SIZE + 64, SIZE)
    first, second = both[:SIZE], both[64:]
    for value in (50, 100):
        assert all(product.is_right(w) for w in [first, second] * 2)
        poke(both, MIDDLE, value)
    assert all(product.is_right(w) for w in [second, first])


def test_memory_that_is_used_again_is_another_parameter():
    product = Product()
    for _ in range(3):
        assert product.is_right(torch.randn(SIZE, SIZE), calls=2)


def test_what_keeps_changing_is_a_plain_input_until_it_rests(compilations):
    product, w = Product(), torch.randn(SIZE, SIZE)
    for _ in range(8):
        assert product.is_right(w.neg_())
    assert not _native.is_packed(w)
    assert product.is_right(w, calls=100)
    assert _native.is_packed(w)
    assert compilations == [1, 0]


@pytest.mark.parametrize(("options", "calls"), [({}, 20), ({"freeze": True}, 1)])
def test_what_seldom_changes_or_is_frozen_stays_packed(options, calls, compilations):
    product, w = Product(**options), torch.randn(SIZE, SIZE)
    for _ in range(6):
        assert product.is_right(w.neg_(), calls)
    assert compilations == [1]


def test_one_graph_serves_many_modules_in_turn(compilations):
    product, all_weights = Product(), [torch.randn(SIZE, SIZE) for _ in range(8)]
    for _ in range(3):
        assert all(product.is_right(w) for w in all_weights)
    assert all(map(_native.is_packed, all_weights))
    assert compilations == [1]


def test_graphs_share_one_copy_which_goes_with_its_parameter():
    products, size = [Product(rows, 4096) for rows in (128, 129, 130)], 4 * 4096**2
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)  # it outlives w, so only the copy can go
    w = torch.frombuffer(memory, dtype=torch.float32).view(4096, 4096).fill_(1)
    products[0].function(products[0].x, w)
    with_one = resident_bytes()
    for product in products:
        product.function(product.x, w)
    assert resident_bytes() - with_one < size * 0.75
    with_all, storage = resident_bytes(), weakref.ref(w.untyped_storage())
    del w
    assert storage() is None
    assert with_all - resident_bytes() > size * 0.75


def test_nothing_is_packed_for_one_row_or_when_memory_is_short(monkeypatch, compilations):
    w = torch.randn(SIZE, SIZE)
    assert Product(rows=1).is_right(w)
    monkeypatch.setattr(_native, "room_for_packing", lambda: w.nbytes - 1)
    assert Product().is_right(w)
    assert compilations == [0, 0]


def test_what_has_to_be_hashed_is_packed_only_for_many_rows():
    private, shared = torch.randn(SIZE, SIZE), torch.randn(SIZE, SIZE).share_memory_()
    can_track = _native.are_trackable([private])[0]
    for w, rows, packs in [(private, 32, can_track), (shared, 32, False), (shared, 128, True)]:
        product = Product(rows)
        assert product.is_right(w)
        assert _native.is_packed(w) == packs


def test_graphs_that_want_other_forms_do_not_keep_two_or_thrash(compilations):
    x, w = torch.randn(ROWS, SIZE), torch.randn(SIZE, SIZE)
    functions = [lambda x, w: x @ w, lambda x, w: x @ w.T]
    graphs = [make_fx(function, tracing_mode="fake")(x, w) for function in functions]
    parts = [partition(each, each.graph.find_nodes(op="placeholder")[1:], {}) for each in graphs]
    for _ in range(8):
        for function, part in zip(functions, parts, strict=True):
            torch.testing.assert_close(part(x, w), function(x, w), atol=1e-3, rtol=1e-3)
    assert compilations == [1, 1, 0]
    assert _native.is_packed(w)


def test_threads_may_call_while_their_parameters_are_packed_anew():
    product = Product(freeze=True)

    def change_and_call(w):
        return all(product.is_right(w.neg_(), calls=2) for _ in range(20))

    assert product.is_right(torch.randn(SIZE, SIZE))
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert all(pool.map(change_and_call, torch.randn(4, SIZE, SIZE)))


def test_quantize_reaches_the_parameters():
    product, w = Product(rows=1, quantize="int8"), torch.randn(SIZE, SIZE)
    exact = product.x @ w.T
    assert 1e-3 < (product.function(product.x, w) - exact).norm() / exact.norm() < 2e-2


def test_a_table_is_not_packed_though_a_product_reads_it():
    model = torch.nn.Sequential(
        torch.nn.Embedding(SIZE, 64), torch.nn.Linear(64, 64), torch.nn.Linear(64, SIZE, bias=False)
    )
    model[2].weight = model[0].weight
    ids = torch.randint(SIZE, (ROWS,))
    torch.testing.assert_close(
        torch.compile(model, backend="tenon")(ids), model(ids), atol=1e-4, rtol=1e-4
    )
    assert [_native.is_packed(layer.weight) for layer in model] == [False, True, False]


def test_a_norm_that_is_folded_into_its_kernel_is_watched(compilations):
    model = torch.nn.Sequential(torch.nn.Conv2d(32, 32, 3), torch.nn.BatchNorm2d(32)).eval()
    compiled, x = torch.compile(model, backend="tenon"), torch.randn(1, 32, 12, 12)
    state = copy.deepcopy(model.state_dict())
    for change in (model[1].running_var.data.uniform_, lambda: model.load_state_dict(state), list):
        torch.testing.assert_close(compiled(x), model(x), atol=1e-3, rtol=1e-3)
        assert _native.is_packed(model[1].running_var)
        change()
    assert len(compilations) == 1
