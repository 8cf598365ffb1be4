"""A loaded module outlasts whatever is done to its files."""

import contextlib
import fcntl
import os
import pickle
import resource
import shutil
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
from safetensors.numpy import save_file

import tenon
from onnx_graphs import Graph

# The larger is mapped, and the smaller copied.
SMALL, LARGE = 64, 2304


def program(width):
    w, x = f"tensor<{width}x{width}xf32>", f"tensor<1x{width}xf32>"
    return f"""func.func @main(%x: {x}, %w: {w} {{tenon.param = "w"}}) -> {x} {{
      %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : ({x}, {w}) -> {x}
      return %y : {x}
    }}"""


class Deployed:
    """Weights of ones in the file `live`, and a successor of twos in `next`."""

    def __init__(self, width, embed):
        self.width, self.embed = width, embed
        image = tenon.emit(program(width), "module", {"w": np.ones((width, width), "f4")})
        Path("m.tenon").write_bytes(image)
        for name, value in (("live", 1), ("next", 2)):
            tenon.pack(image, {"w": np.full((width, width), value, "f4")}, name, embed)

    def load(self):
        return tenon.load("live") if self.embed else tenon.load("m.tenon", "live")

    def weights_in(self, module):
        return set(module.main(np.ones((1, self.width), "f4")).ravel() / self.width)


def write_in_place():
    with open("live", "r+b") as file:
        file.write(Path("next").read_bytes())


CHANGES = {
    "copy": lambda: shutil.copyfile("next", "live"),
    "truncate": lambda: os.truncate("live", 0),
    "write in place": write_in_place,
}


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["packed", "embedded"])
def large(request):
    return Deployed(LARGE, request.param == "embedded")


def is_mapped():
    return os.path.abspath("live") in Path("/proc/self/maps").read_text()


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("embed", [False, True])
@pytest.mark.parametrize("width", [SMALL, LARGE])
def test_results_and_saves_stay_as_they_were(width, embed, change):
    deployed = Deployed(width, embed)
    module, before = deployed.load(), Path("live" if embed else "m.tenon").read_bytes()
    CHANGES[change]()
    assert deployed.weights_in(module) == {1}
    module.save("saved")
    assert Path("saved").read_bytes() == before


def test_a_large_file_is_shared_until_it_is_written_to(large):
    module = large.load()
    if not is_mapped():
        pytest.skip("this file system grants no leases")
    os.utime("live")
    os.chmod("live", 0o600)
    assert large.weights_in(module) == {1}
    assert is_mapped()
    CHANGES["copy"]()
    assert not is_mapped()
    assert large.weights_in(large.load()) == {2}
    assert "LEASE" not in "".join(
        line for line in Path("/proc/locks").read_text().splitlines() if f" {os.getpid()} " in line
    )


def test_without_a_temporary_folder_the_weights_move_to_memory(large, monkeypatch):
    monkeypatch.setenv("TMPDIR", "absent")
    module = large.load()
    CHANGES["truncate"]()
    assert large.weights_in(module) == {1}


def test_with_nowhere_to_move_the_weights_calls_fail_and_name_the_file(large):
    module = large.load()
    if not is_mapped():
        pytest.skip("this file system grants no leases")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        CHANGES["truncate"]()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with pytest.raises(tenon.Error, match=r"live: .*load it again"):
        large.weights_in(module)
    with pytest.raises(tenon.Error, match=r"(?s)live: .*tenon\.load"):
        pickle.dumps(module)


def test_a_call_that_outlasts_the_writers_wait_fails_and_names_the_file():
    def end_the_lease_and_truncate(x):
        """As Linux does to a process that stays suspended."""
        for descriptor in map(int, os.listdir("/proc/self/fd")):
            with contextlib.suppress(OSError):
                if os.path.samestat(os.fstat(descriptor), os.stat("live")):
                    fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        CHANGES["truncate"]()
        return x

    x, weights = f"tensor<1x{LARGE}xf32>", {"w": np.ones((LARGE, LARGE), "f4")}
    call = f"%v = stablehlo.custom_call @suspended(%x) : ({x}) -> {x}"
    text = program(LARGE).replace("%x, %w, c", "%v, %w, c").replace("%y =", f"{call}\n%y =")
    tenon.register_function("suspended")(end_the_lease_and_truncate)
    try:
        tenon.pack(tenon.emit(text, "module", weights), weights, "live", embed=True)
        module = tenon.load("live")
        if not is_mapped():
            pytest.skip("this file system grants no leases")
        with pytest.raises(tenon.Error, match=r"live: .*load it again"):
            module.main(np.ones((1, LARGE), "f4"))
    finally:
        tenon.unregister_function("suspended")


def test_a_file_that_is_open_for_writing_is_copied(large):
    with open("live", "r+b") as file:
        module = large.load()
        file.truncate(0)
    assert large.weights_in(module) == {1}


def test_a_change_during_calls_is_not_seen(large):
    module = large.load()
    writer = threading.Timer(0.01, CHANGES["truncate"])
    writer.start()
    while writer.is_alive():
        assert large.weights_in(module) == {1}
    assert large.weights_in(module) == {1}


@pytest.mark.parametrize("parent_lets_go", [False, True])
def test_the_child_of_a_fork_keeps_its_results_too(large, parent_lets_go):
    module = large.load()
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.read(reader, 1)
            os._exit(0 if large.weights_in(module) == {1} else 1)
        finally:
            os._exit(2)
    if parent_lets_go:
        del module
    CHANGES["copy"]()
    os.write(writer, b".")
    assert os.waitpid(child, 0)[1] == 0
    os.close(reader)
    os.close(writer)


def test_a_change_during_loading_gives_one_file_or_an_error(large):
    shutil.copyfile("live", "first")

    def alternate():
        for name in ["next", "first"] * 4:
            shutil.copyfile(name, "live")

    writer = threading.Thread(target=alternate)
    writer.start()
    while writer.is_alive():
        with contextlib.suppress(tenon.Error):
            assert large.weights_in(large.load()) in ({1}, {2})
    assert large.weights_in(large.load()) == {1}


def save_model(value):
    """Its weight is derived, so packing reads it through a mapping."""
    g = Graph()
    weight = g.op("Mul", np.full((LARGE, LARGE), value, "f4"), np.float32(0.5))
    model = g.model(g.op("MatMul", g.input("x", np.ones((1, LARGE), "f4")), weight))
    onnx.save(model, "m.onnx", save_as_external_data=True, location="data")


def test_an_onnx_model_is_saved_with_the_weights_that_it_runs_with():
    save_model(2)
    module, foreign = tenon.compile("m.onnx"), tenon.compile("m.onnx", targets="arm64-ios")
    times = os.stat("data")
    Path("data").write_bytes(bytes(times.st_size))
    os.utime("data", ns=(times.st_atime_ns, times.st_mtime_ns))
    module.save("m.tenon")
    assert set(tenon.load("m.tenon").main(np.ones((1, LARGE), "f4")).ravel()) == {LARGE}
    with pytest.raises(tenon.Error, match="data: the file has changed"):
        foreign.save("foreign.tenon")
    assert not os.path.exists("foreign.tenon")


def test_a_file_that_is_truncated_while_it_is_packed_is_an_error():
    width = 3200  # for two reports of progress
    weights = {"w": np.ones((width, width), "f4")}
    save_file(weights, "w.safetensors")
    scaled = (
        program(width)
        .replace("%x, %w, c", "%x, %v, c")
        .replace("%y =", f"%v = stablehlo.add %w, %w : tensor<{width}x{width}xf32>\n%y =")
    )
    image = tenon.emit(scaled, "module", weights)
    with pytest.raises(tenon.Error, match=r"w\.safetensors: the file has changed"):
        tenon.pack(
            image, "w.safetensors", "out", progress=lambda *_: os.truncate("w.safetensors", 0)
        )
