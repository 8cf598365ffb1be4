"""What commands and saves do to the files that are already there."""

import json
import os
import signal
import stat
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from commands import execute, identity, save_weights, tenon, write

import tenon as api
import tenon.kernel as tk
from onnx_graphs import Graph, noise

INDEX = "model.safetensors.index.json"
RUN = "run identity.mlir --params w.safetensors --input x.npy"


@pytest.fixture(autouse=True)
def _inputs(_in_scratch_folder):
    program = identity('2xf32 {tenon.param = "w"}', "2xf32")
    weights = save_weights({"w": noise(2)})
    write(INDEX, json.dumps({"weight_map": {"w": weights.name}}))
    write("p.tenon", api.emit(program, "module", weights))
    write("plugin.tenon", api.emit(program, "module"))
    np.save("x.npy", noise(2))
    write("raw", bytes(8))
    g = Graph()
    model = g.model(g.op("Add", g.op("MatMul", g.input("x", noise(2)), noise(2, 64)), noise(1)))
    onnx.save(
        model, "m.onnx", save_as_external_data=True, all_tensors_to_one_file=False, size_threshold=0
    )
    os.symlink("w.safetensors", "link")
    os.link("identity.mlir", "twin")


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    "command",
    [
        f"{RUN} --output link",
        f"{RUN} --output new.npy --output ./twin",
        f"{RUN} --output @x.npy",
        f"{RUN} --expect 2xf32 --expect 2xf32=@raw --output raw",
        f"{RUN} --plugin plugin.tenon --output plugin.tenon",
        "bench p.tenon --params . --input 2xf32 --seconds 0 --output p.tenon",
        f"compile f=identity.mlir --params . -o {INDEX}",
        "compile m.onnx -o vw0",
        "compile m.onnx -o vw1",
        "compile m.onnx --emit object -o vw0",
        f"pack p.tenon --params {INDEX} -o {INDEX}",
        "pack p.tenon --params . --embed-params -o p.tenon",
        "profile m.onnx --input @x.npy --html x.npy",
        "profile m.onnx --input x.npy --trace vw1",
        "diff m.onnx --input x=x.npy --reduce x.npy",
    ],
)
def test_no_command_replaces_an_input(command):
    before = contents()
    tenon(*command.split()).fails("would overwrite the input", status=2)
    assert contents() == before


def test_two_results_cannot_go_to_one_file():
    tenon(*RUN.split(), "--output=y.npy", "--output=./y.npy").fails("the same file", status=2)
    tenon(*RUN.split(), "--output=/dev/null", "--output=/dev/null").succeeds()


@pytest.mark.parametrize(
    ("save", "victims"),
    [
        (lambda path: api.compile("identity.mlir", ".").save(path), ["twin", "link", INDEX]),
        (lambda path: api.compile("m.onnx").save(path), ["m.onnx", "vw0", "vw1"]),
        (lambda path: api.load("p.tenon", INDEX).save(path), ["w.safetensors", INDEX]),
        (lambda path: api.pack("p.tenon", INDEX, path), ["p.tenon", "link", INDEX]),
        (lambda path: api.load("p.tenon", {"w": np.load("x.npy", "r")}).save(path), ["x.npy"]),
    ],
)
def test_no_save_replaces_an_input(save, victims):
    before = contents()
    for victim in victims:
        with pytest.raises(api.Error, match="would overwrite the input"):
            save(victim)
    assert contents() == before


def test_inputs_are_still_known_from_another_folder(tmp_path):
    module = api.compile("identity.mlir", "w.safetensors")
    os.mkdir("other")
    os.chdir("other")
    module.save("identity.mlir")
    with pytest.raises(api.Error, match="would overwrite the input"):
        module.save(tmp_path / "identity.mlir")


def save_schedule(path):
    x = tk.placeholder((2,), tk.Float(32))
    tk.Schedule([x], [tk.compute((2,), lambda i: x[i] + 1)]).save(path)


WRITERS = {
    "compile": lambda path: tenon("compile", "identity.mlir", "-o", path).succeeds(),
    "pack": lambda path: tenon("pack", "p.tenon", "--params=.", "-o", path).succeeds(),
    "run": lambda path: tenon(*RUN.split(), "--output", path).succeeds(),
    "save": lambda path: api.load("plugin.tenon").save(path),
    "schedule": save_schedule,
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_replaced_file_keeps_its_mode_its_owner_and_the_link_to_it(writer):
    os.symlink("target", "output")
    WRITERS[writer]("output")
    target = Path("target")
    written = target.read_bytes()
    owners = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    for mode in (0o600, 0o775):
        target.write_text("old")
        target.chmod(mode)
        os.chown(target, *owners)
        WRITERS[writer]("output")
        facts = target.stat()
        assert (stat.S_IMODE(facts.st_mode), facts.st_uid, facts.st_gid) == (mode, *owners)
        assert target.read_bytes() == written
        assert Path("output").is_symlink()


def test_an_open_file_without_a_name_is_written_to():
    before = contents()
    with tempfile.TemporaryFile(dir=".") as file:
        api.load("plugin.tenon").save(f"/dev/fd/{file.fileno()}")
        assert file.read() == before[Path("plugin.tenon")]
    assert contents() == before


@pytest.mark.parametrize("arguments", [("p.tenon", "link"), ("m.onnx",)])
def test_a_killed_save_leaves_nothing(arguments):
    before = contents()
    script = f"""import resource, signal, tenon
module = tenon.compile(*{arguments})
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
module.save("raw")"""
    assert execute(sys.executable, "-B", "-c", script).status == -signal.SIGXFSZ
    assert contents() == before
