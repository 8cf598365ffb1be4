import getpass
import grp
import os
import stat
import subprocess
import sys
import time

import jax
import numpy as np
import onnx
import pytest
from commands import tenon as command

import tenon
from onnx_graphs import Graph, noise

X = noise(3, 40)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TENON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TENON_CACHE_MEGABYTES", "1")
    return tmp_path / "cache"


def program(number, padding=1):
    """Adds the number. Its module is at least four bytes longer for each of `padding`."""
    table = (number + np.arange(padding, dtype=np.float32)).tobytes().hex()
    return f"""func.func @main(%i: tensor<i32>) -> tensor<1xf32> {{
      %t = stablehlo.constant dense<"0x{table}"> : tensor<{padding}xf32>
      %y = stablehlo.dynamic_slice %t, %i, sizes = [1]
        : (tensor<{padding}xf32>, tensor<i32>) -> tensor<1xf32>
      return %y : tensor<1xf32>
    }}"""


def entries(cache):
    """A hit keeps the file, and a miss replaces it."""
    return {path.name: path.stat().st_ino for path in cache.glob("*.tenon-cache")}


def test_the_key_is_the_program_the_options_and_the_target(cache):
    requests = [
        (program(1), {}),
        (program(2), {}),
        (program(1), {"strict": True}),
        (program(1), {"precision": "bf16"}),
        (program(1), {"backend": "portable"}),
        (program(1), {"targets": "aarch64-linux"}),
        ({"other": program(1)}, {}),
    ]
    for source, options in requests:
        tenon.compile(source, **options)
    before = entries(cache)
    assert len(before) == len(requests)
    for source, options in requests:
        tenon.compile(source, threads=1, memory_limit=2**30, **options)
    assert entries(cache) == before
    assert tenon.compile(program(2)).main(0) == 2


def test_a_hit_takes_the_weights_as_they_are_now(cache):
    for weight in (noise(40, 50), noise(40, 50, seed=1)):
        g = Graph()
        model = g.model(g.op("Mul", g.op("MatMul", g.input("x", X), weight), np.float32(3)))
        onnx.save(model, "m.onnx")
        np.testing.assert_allclose(tenon.compile("m.onnx").main(X), X @ weight * 3, atol=1e-4)
    assert len(entries(cache)) == 1


def test_constants_from_other_files_are_never_stale():
    for number in (1, 2):
        g = Graph()
        model = g.model(g.op("Add", g.input("x", X), np.float32(number)))
        onnx.save(model, "m.onnx", save_as_external_data=True, location="data", size_threshold=0)
        for source in ("m.onnx", tenon.emit("m.onnx", "module")):
            np.testing.assert_array_equal(tenon.compile(source).main(X), X + number)
        os.remove("data")


def test_a_tighter_memory_limit_is_not_served_a_module_that_breaks_it():
    g = Graph()
    x = g.input("x", noise(3000, 8))
    wide = g.op("Relu", g.op("MatMul", x, g.op("Transpose", x)))
    model = g.model(g.op("MatMul", wide, x))
    roomy = tenon.compile(model).main(**g.feeds)
    tight = tenon.compile(model, memory_limit=16 << 20).main(**g.feeds)
    np.testing.assert_allclose(tight, roomy, rtol=1e-3, atol=0.05)


def test_a_model_of_many_symbolic_sizes_is_not_taken_to_overflow_the_machine(cache):
    """Only a module that gave nothing up is kept. At 128 for each size, this one takes 9 TB."""
    g = Graph()
    x = g.input("x", noise(2, 2, 2, 2, 2, 64), [*"abcde", 64])
    model = g.model(g.op("Softmax", x))
    tenon.compile(model, memory_limit=2**30)
    assert not entries(cache)
    tenon.compile(model)
    assert len(entries(cache)) == 1


def test_it_stays_within_its_bound_and_drops_what_was_used_longest_ago(cache):
    cache.mkdir()
    (cache / "notes.txt").write_text("not ours")
    tenon.compile(program(0, 50_000))
    favourite = entries(cache).items()
    for number in range(1, 9):
        tenon.compile(program(number, 50_000))
        tenon.compile(program(0, 50_000))
        assert sum(path.stat().st_size for path in cache.iterdir()) <= 2**20
    assert favourite <= entries(cache).items()
    assert len(entries(cache)) >= 3
    assert (cache / "notes.txt").exists()


def test_a_full_folder_makes_room_for_many_entries_at_once(cache, monkeypatch):
    monkeypatch.setenv("TENON_CACHE_MEGABYTES", "100")
    tenon.compile(program(0))
    for number in range(4096):
        (cache / f"{number:064x}.tenon-cache").write_text("old")
    counts = []
    for number in range(1, 4):
        tenon.compile(program(number))
        counts.append(len(entries(cache)))
    assert counts == [3584, 3585, 3586]


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b"", lambda b: b[:200] + bytes(64) + b[264:]]
)
def test_a_damaged_entry_is_made_again(cache, damage):
    tenon.compile(program(5))
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert tenon.compile(program(5)).main(0) == 5
    assert entry.read_bytes() == whole


def test_writers_may_race_and_be_killed(cache):
    sources = [program(number, 60_000) for number in range(6)]
    for number, source in enumerate(sources):
        (cache.parent / f"{number}.mlir").write_text(source)
    script = (
        "import itertools, tenon\nprint(flush=True)\nfor n in itertools.cycle(range(6)):\n"
        "    assert tenon.compile(f'{n}.mlir', threads=1).main(0) == n"
    )
    for _ in range(3):
        writers = [
            subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE)
            for _ in range(3)
        ]
        for writer in writers:
            writer.stdout.readline()
        for writer in writers:
            time.sleep(0.2)
            writer.kill()
            writer.communicate()
        assert [writer.returncode for writer in writers] == [-9] * 3
    (cache / "0123-draft.tenon-cache").write_bytes(bytes(2**20))
    assert [tenon.compile(source).main(0) for source in [program(9), *sources]] == [9, *range(6)]
    assert sum(path.stat().st_size for path in cache.iterdir()) <= 2**20


def test_the_draft_of_a_writer_that_is_killed_as_it_replaces_an_entry_is_cleared(cache):
    (cache.parent / "p.mlir").write_text(program(1))
    arguments = "compile", "p.mlir", "-o", "p.tenon"
    command(*arguments).succeeds()
    (entry,) = cache.iterdir()
    entry.write_bytes(b"damaged")
    fatal_rename = b"int raise(int); int rename(const char* a, const char* b) { return raise(9); }"
    subprocess.run("clang-22 -shared -x c - -o fatal.so".split(), input=fatal_rename, check=True)
    assert command(*arguments, env=os.environ | {"LD_PRELOAD": "./fatal.so"}).status == -9
    assert len(list(cache.iterdir())) == 2
    command(*arguments).succeeds()
    assert list(cache.iterdir()) == [entry]


def test_no_constant_can_be_read_from_an_entry(cache):
    secret = noise(5)
    g = Graph()
    sources = [
        g.model(g.op("Add", g.input("x", secret), secret)),
        jax.jit(lambda x: x + secret).lower(secret),
        program(7, 1000),
    ]
    cache.mkdir()
    (cache / f"{'0' * 32}.tenon-cache").write_bytes(secret.tobytes())
    images = [tenon.emit(source, "module") for source in sources]
    before = entries(cache)
    assert [tenon.emit(source, "module") for source in sources] == images
    assert entries(cache) == before
    assert len(before) == len(sources)
    pieces = {image[at : at + 8] for image in images for at in range(len(image) - 7)}
    for entry in cache.iterdir():
        sealed = entry.read_bytes()
        assert not pieces & {sealed[at : at + 8] for at in range(len(sealed))}
        assert stat.S_IMODE(entry.stat().st_mode) == 0o600


def has_own_group():
    group = grp.getgrgid(os.getegid())
    return group.gr_gid != 0 and group.gr_name == getpass.getuser() and not group.gr_mem


@pytest.mark.parametrize(
    ("parent_mode", "mode", "is_used"),
    [
        (0o755, 0o755, True),
        (0o1777, 0o700, True),
        (0o700, 0o770, False),
        (0o700, 0o1777, False),
        (0o775, 0o700, False),
        (0o757, 0o700, False),
    ],
)
@pytest.mark.parametrize("way", ["cache/inner", "link"])
def test_a_folder_that_others_can_write_or_swap_is_not_used(
    cache, monkeypatch, way, parent_mode, mode, is_used
):
    if (parent_mode | mode) & 0o22 == 0o20 and has_own_group():
        is_used = True
    (cache / "inner").mkdir(parents=True)
    (cache / "inner").chmod(mode)
    cache.chmod(parent_mode)
    os.symlink("cache/inner", "link")
    monkeypatch.setenv("TENON_CACHE_DIR", way)
    assert tenon.compile(program(1)).main(0) == 1
    assert bool(entries(cache / "inner")) == is_used


def test_a_folder_is_made_private_or_else_done_without(cache, monkeypatch):
    tenon.compile(program(1))
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700
    (cache / "file").touch()
    monkeypatch.setenv("TENON_CACHE_DIR", str(cache / "file/cache"))
    assert tenon.compile(program(1)).main(0) == 1


def test_the_command_line_has_it_too(cache, monkeypatch):
    for _ in range(2):
        assert (
            command("run", "-", "--input=i32=0", stdin=program(4).encode()).succeeds()
            == "1xf32=[4]"
        )
        assert len(entries(cache)) == 1
    monkeypatch.setenv("TENON_CACHE_MEGABYTES", "lots")
    command("run", "-", stdin=program(4).encode()).fails("TENON_CACHE_MEGABYTES is 'lots'")
