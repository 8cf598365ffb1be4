"""The three times to pack, the files that weights come in, and the memory that they take."""

import json
import os
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from commands import BUILD, ROOT, execute, save_weights, tenon, tenon_run, write
from safetensors import safe_open

import tenon as api


class Model:
    """A lookup, and then a product with the same table, and with a matrix that is scaled first."""

    def __init__(self, words=100, width=48, hidden=40):
        random = np.random.default_rng(0)
        self.arrays = {
            "embed.weight": random.random((words, width), np.float32) - 0.5,
            "mlp.weight": random.random((hidden, width), np.float32) - 0.5,
            "mlp.bias": random.random(hidden, np.float32),
        }
        self.bytes = sum(array.nbytes for array in self.arrays.values())
        e, w, b = (
            f"tensor<{words}x{width}xf32>",
            f"tensor<{hidden}x{width}xf32>",
            f"tensor<{hidden}xf32>",
        )
        row, x, logits = f"tensor<1x{width}xf32>", f"tensor<{width}xf32>", f"tensor<{words}xf32>"
        self.program = write(
            "model.mlir",
            f"""func.func @main(%token: tensor<i32>, %e: {e} {{tenon.param = "embed.weight"}},
                %w: {w} {{tenon.param = "mlp.weight"}}, %b: {b} {{tenon.param = "mlp.bias"}})
                -> ({logits}, {b}) {{
              %zero = stablehlo.constant dense<0> : tensor<i32>
              %row = stablehlo.dynamic_slice %e, %token, %zero, sizes = [1, {width}]
                  : ({e}, tensor<i32>, tensor<i32>) -> {row}
              %x = stablehlo.reshape %row : ({row}) -> {x}
              %logits = stablehlo.dot_general %x, %e, contracting_dims = [0] x [1]
                  : ({x}, {e}) -> {logits}
              %half = stablehlo.constant dense<0.5> : {w}
              %scaled = stablehlo.multiply %w, %half : {w}
              %y = stablehlo.dot_general %x, %scaled, contracting_dims = [0] x [1]
                  : ({x}, {w}) -> {b}
              %z = stablehlo.add %y, %b : {b}
              return %logits, %z : {logits}, {b}
            }}""",
        )
        self.weights = save_weights(self.arrays)
        table, matrix, bias = self.arrays.values()
        np.save("logits.npy", table @ table[7])
        np.save("z.npy", 0.5 * matrix @ table[7] + bias)
        self.call = ["--input=i32=7", "--expect=logits.npy", "--expect=z.npy", "--atol=1e-3"]

    def compile(self, *flags, output="m.tenon"):
        outcome = tenon("compile", self.program, "--params", self.weights, "-o", output, *flags)
        assert outcome.status == 0, outcome.stderr
        return output

    def pack(self, *flags, module="m.tenon", output="packed.safetensors", **options):
        return tenon_run("pack", module, "--params", self.weights, "-o", output, *flags, **options)

    def run(self, program, *flags):
        return tenon("run", program, *self.call, *flags)


@pytest.fixture
def model():
    model = Model()
    model.compile("--target=host", "--target=portable")
    return model


@pytest.fixture
def large():
    model = Model(words=30_000, width=1024, hidden=8_000)
    model.compile()
    return model


@pytest.mark.parametrize("flag", ["--threads=1", "--guard", "--backend=portable"])
def test_weights_are_packed_at_load_deploy_or_compile_time(model, flag):
    model.run("m.tenon", "--params", model.weights, flag).succeeds()
    assert "wrote packed.safetensors" in model.pack().succeeds()
    model.compile("--embed-params", "--target=host", "--target=portable", output="whole.tenon")
    model.pack("--embed-params", output="joined.tenon").succeeds()
    model.weights.unlink()
    model.run("m.tenon", "--params=packed.safetensors", flag).succeeds()
    model.run(model.program, "--params=packed.safetensors", flag).succeeds()
    model.run("whole.tenon", flag).succeeds()
    assert Path("joined.tenon").read_bytes() == Path("whole.tenon").read_bytes()


def test_a_module_with_its_weights_passes_through_a_pipe_and_gives_them_up(model):
    model.pack().succeeds()
    model.compile("--embed-params", output="whole.tenon")
    tenon_run("run", "-", *model.call, stdin=Path("whole.tenon").read_bytes()).succeeds()
    tenon_run("pack", "whole.tenon", "-o", "again").succeeds()
    assert Path("again").read_bytes() == Path("packed.safetensors").read_bytes()


def test_a_packed_file_is_safetensors_and_serves_every_target(model):
    model.pack().succeeds()
    with safe_open("packed.safetensors", "numpy") as file:
        layout = file.metadata()["tenon.layout:embed.weight"]
        assert layout == "f32[100, 48] in row panels of [1, 100, 48]"
        panels = file.get_tensor("embed.weight")
    rows = panels[0].swapaxes(1, 2).reshape(-1, 48)
    np.testing.assert_array_equal(rows, np.pad(model.arrays["embed.weight"], [(0, 12), (0, 0)]))

    model.pack(module=model.compile("--target=arm64-ios"), output="phone").succeeds()
    assert Path("phone").read_bytes() == Path("packed.safetensors").read_bytes()


def test_another_layout_is_refused_with_the_command_that_mends_it(model):
    model.pack().succeeds()
    model.compile("--quantize=int8", output="small.tenon")
    command = "tenon pack small.tenon --params ORIGINAL -o packed.safetensors"
    outcome = model.run("small.tenon", "--params=packed.safetensors")
    outcome.fails("packed for another module", "int8", command)
    tenon(*command.replace("ORIGINAL", str(model.weights)).split()[1:]).succeeds()
    model.call[-1] = "--atol=0.1"
    model.run("small.tenon", "--params=packed.safetensors").succeeds()


@pytest.mark.parametrize("embed", [False, True])
def test_damage_to_packed_weights_is_refused(model, embed):
    model.pack(*["--embed-params"] * embed, output="packed").succeeds()
    whole = Path("packed").read_bytes()
    for damaged in [whole[:-1], whole[:-9000], whole[:-1] + bytes([whole[-1] ^ 1])]:
        write("packed", damaged)
        (model.run("packed") if embed else model.run("m.tenon", "--params=packed")).fails()


@pytest.mark.parametrize("embed", [False, True])
def test_a_change_to_any_byte_around_the_tensors_is_refused(model, embed):
    model.pack(*["--embed-params"] * embed, output="packed").succeeds()
    whole = Path("packed").read_bytes()
    begin = whole.index(b'{"__metadata__"') - 8
    end = whole.index(b"}} ", begin) + 9
    changes = [whole + b"\0", whole[:end] + b"\t" + whole[end + 1 :]]
    changes += (
        whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(begin - embed, end)
    )
    for damaged in changes:
        Path("packed").unlink()  # overwriting a file makes ext4 flush it
        write("packed", damaged)
        with pytest.raises(api.Error):
            api.load("packed") if embed else api.load("m.tenon", "packed")


def test_damage_is_found_however_large_the_file(large):
    table = f"tensor<{17 << 20}xf32>"  # a constant of 68 MiB
    program = f"""ml_program.global private mutable @g(dense<1.0> : {table}) : {table}
        func.func @main() -> {table} {{
          %g = ml_program.global_load @g : {table}
          return %g : {table}
        }}"""
    write("constants.tenon", api.emit(program, "module"))
    large.pack()
    large.pack("--embed-params", output="whole.tenon")
    for *others, file in [["m.tenon", "packed.safetensors"], ["whole.tenon"], ["constants.tenon"]]:
        size = os.path.getsize(file)
        os.truncate(file, size - 4096)
        os.truncate(file, size)
        with pytest.raises(api.Error, match=f"{file}.* is damaged"):
            api.load(*others, file)


def test_stored_files_of_this_version_still_run(model):
    samples = ROOT / "tests/runtime/samples"
    model.call[-1] = "--atol=0.3"
    model.run(samples / "lookup-v2.tenon", "--params", model.weights).succeeds()
    model.run(samples / "lookup-v2.tenon", "--params", samples / "lookup-v1.packed").succeeds()


def test_a_stored_file_whose_bytes_are_not_interleaved_serves_new_code():
    program, packed = (
        ROOT / "tests/runtime/samples" / f for f in ("bytes.mlir", "bytes-v1.packed")
    )
    x, w = np.arange(210, dtype=np.uint8).reshape(3, 70), np.arange(2800).astype(np.int8)
    assert " by 4}" in api.emit(program, "graph", packed)
    np.testing.assert_array_equal(
        api.compile(program, packed).main(x), np.int32(x) @ w.reshape(70, 40)
    )


def test_packing_never_replaces_its_inputs_or_a_device(model):
    before = model.weights.read_bytes()
    model.pack(output=model.weights).fails("would overwrite the input", status=2)
    model.pack(output="m.tenon").fails("would overwrite the input", status=2)
    os.mkfifo("pipe")
    model.pack(output="pipe").fails("not a regular file")
    assert model.weights.read_bytes() == before


def test_a_full_disk_leaves_the_old_file(model):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    old = write("packed.safetensors", "old")
    before = set(Path().iterdir())
    model.pack(preexec_fn=limit_files).fails("packed.safetensors", "cannot write")
    assert old.read_text() == "old"
    assert set(Path().iterdir()) == before


def test_packing_shows_progress_and_a_kill_leaves_the_old_file(large):
    old = write("packed.safetensors", "old")
    before = set(Path().iterdir())
    # With a full pipe for its progress, it waits at the first line.
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with pytest.raises(BlockingIOError):  # noqa: PT012
        while True:
            os.write(writer, b".")
    os.set_blocking(writer, True)
    command = [BUILD / "tenon-run", "pack", "m.tenon", "--params", large.weights, "-o", old]
    with subprocess.Popen(command, stderr=writer) as process:
        io = Path(f"/proc/{process.pid}/io")
        while process.poll() is None and int(io.read_text().split()[3]) < 1 << 20:
            pass
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert old.read_text() == "old"
    assert set(Path().iterdir()) == before
    os.close(reader)
    os.close(writer)
    assert large.pack().stderr.splitlines()[-1].startswith("packing weights: 100% of 14")


def test_shards_are_found_by_their_index_or_their_folder(model):
    Path("hub").mkdir()
    names = {name: f"model-{i % 2}.safetensors" for i, name in enumerate(model.arrays)}
    for shard in set(names.values()):
        save_weights({n: a for n, a in model.arrays.items() if names[n] == shard}, f"hub/{shard}")
    model.run("m.tenon", "--params=hub").succeeds()
    save_weights(model.arrays, "hub/another-model.safetensors")
    model.run("m.tenon", "--params=hub/").fails("given twice")
    index = write("hub/model.safetensors.index.json", json.dumps({"weight_map": names}, indent=2))
    model.run("m.tenon", "--params", index).succeeds()
    model.run(model.program, "--params=hub").succeeds()
    Path("hub/model-1.safetensors").unlink()
    model.run("m.tenon", "--params=hub").fails("hub/model-1.safetensors", "No such file")


def with_header(path, edit):
    whole = path.read_bytes()
    length = int.from_bytes(whole[:8], "little")
    text = edit(whole[8 : 8 + length])
    return write("edited", len(text).to_bytes(8, "little") + text + whole[8 + length :])


@pytest.mark.parametrize("shift", [1, 2, 3])
def test_tensors_may_lie_at_any_offset(model, shift):
    def move(header):
        return header + b" " * shift

    model.pack().succeeds()
    for file in (model.weights, Path("packed.safetensors")):
        model.run("m.tenon", "--params", with_header(file, move)).succeeds()


@pytest.mark.parametrize(
    "lie",
    [
        {"shape": [100, 49]},
        {"shape": [2**62, 4]},
        {"shape": [-100, -48]},
        {"data_offsets": [10**9, 10**9 + 19200]},
        {"data_offsets": [19200, 0]},
        {"data_offsets": [4, 19204]},
    ],
)
def test_a_header_that_lies_is_refused(model, lie):
    def edit(header):
        tensors = json.loads(header)
        tensors["embed.weight"] |= lie
        return json.dumps(tensors).encode()

    model.run("m.tenon", "--params", with_header(model.weights, edit)).fails("edited: ")


@pytest.mark.parametrize("program", ["m.tenon", "model.mlir"])
def test_a_weight_that_is_missing_or_mismatched_gets_the_nearest_names(model, program):
    arrays = dict(model.arrays)
    arrays["model.mlp.w"] = arrays.pop("mlp.weight")
    outcome = model.run(program, "--params", save_weights(arrays))
    outcome.fails("'mlp.weight'", "f32[40, 48]", "the nearest names are 'model.mlp.w'")
    arrays["mlp.weight"] = arrays["model.mlp.w"].T.copy()
    outcome = model.run(program, "--params", save_weights(arrays))
    outcome.fails("'mlp.weight'", "f32[48, 40]", "f32[40, 48]", "'model.mlp.w'")


def test_the_footprint_adds_up_and_names_the_largest_items(model):
    memory = tenon_run("inspect", "m.tenon", "--json").json()["memory"]
    assert memory["largest"][0] == {"kind": "weight", "name": "embed.weight", "bytes": 112 * 48 * 4}
    assert sum(item["bytes"] for item in memory["largest"]) == memory["peak_bytes"]
    printed = tenon_run("inspect", "m.tenon").succeeds()
    for word in ("weights", "arena", "state", "total", "embed.weight"):
        assert word in printed


def peak_of(*arguments):
    outcome = execute("time", "-f", "%M", "-o", "peak", BUILD / "tenon-run", *arguments)
    return outcome, 1024 * int(Path("peak").read_text().split()[-1])


@pytest.mark.unsanitized
def test_each_weight_is_resident_once_as_inspect_predicts(large):
    outcome, peak = peak_of("pack", "m.tenon", "--params", large.weights, "-o", "packed")
    assert outcome.status == 0
    assert peak < 60e6
    predicted = tenon_run("inspect", "m.tenon", "--json").json()["memory"]["peak_bytes"]
    for weights in (large.weights, "packed"):
        outcome, peak = peak_of("run", "m.tenon", "--params", weights, *large.call)
        outcome.succeeds()
        assert peak < 1.1 * large.bytes
        assert abs(peak - predicted) < 0.05 * predicted + 20e6


@pytest.mark.unsanitized
def test_a_limit_refuses_before_loading_and_says_what_would_fit(large):
    run = ["run", "m.tenon", "--params", large.weights, *large.call]
    outcome, peak = peak_of(*run, "--memory-limit=100M")
    outcome.fails("the limit is 100", "of weights", "a limit of 149M", "--quantize int8")
    assert peak < 20e6
    tenon_run(*run, "--memory-limit=149M").succeeds()
    large.compile("--quantize=int8")
    tenon_run(*run[:-1], "--atol=2", "--memory-limit=100M").succeeds()


@pytest.mark.unsanitized
def test_weights_larger_than_memory_still_run_with_a_warning(large, monkeypatch, tmp_path):
    def on_a_small_machine(*command):
        write("meminfo", "MemTotal: 100000 kB\nMemFree: 100000 kB\nMemAvailable: 100000 kB\n")
        script = 'mount --bind meminfo /proc/meminfo && exec "$@"'
        return execute(
            "unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh", *command
        )

    if on_a_small_machine("true").status != 0:
        pytest.skip("this machine does not let a test mount a /proc/meminfo of its own")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    large.pack()
    for program, weights, where in [
        (large.program, large.weights, "their files"),
        ("m.tenon", "packed.safetensors", "their files"),
        ("m.tenon", large.weights, "a temporary file"),
    ]:
        outcome = on_a_small_machine(
            BUILD / "tenon", "run", program, "--params", weights, *large.call
        )
        assert outcome.status == 0, outcome.stderr
        assert outcome.stderr.startswith("warning: the weights take 148")
        assert where in outcome.stderr
