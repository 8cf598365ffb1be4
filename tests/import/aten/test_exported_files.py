""".pt2 archives and ExportedPrograms as sources: weights, names, and what is wrong with them."""

import collections
import io
import json
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from commands import tenon as command
from commands import tenon_run
from torch import nn

import tenon
from exported import BATCH, Model, assert_same, export, noise, saved

X = noise(3, 40)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def model():
    return Model(lambda self, x: self.linear(x).relu_(), linear=nn.Linear(40, 50))


@pytest.fixture(scope="module")
def program(model):
    return export(model, X, dynamic=[{0: BATCH}])


@pytest.fixture(scope="module")
def archive(program):
    return saved(program)


def files_in(archive):
    with zipfile.ZipFile(io.BytesIO(archive)) as opened:
        return {name.partition("/")[2]: opened.read(name) for name in opened.namelist()}


def zipped(files, folder="m/", compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as opened:
        for name, contents in files.items():
            opened.writestr(folder + name, contents)
    return file.getvalue()


def test_the_command_line_makes_one_file(model, archive):
    Path("m.pt2").write_bytes(archive)
    np.save("x.npy", X)
    command("compile", "m.pt2", "-o", "m.tenon").succeeds()
    command("compile", "m.pt2", "-o", "m.pt2").fails("overwrite", status=2)
    command("verify", "m.pt2").succeeds()
    command("check", "m.pt2").fails("`tenon verify`")
    assert "f32[args_0.shape[0], 40]" in command("inspect", "m.pt2").succeeds()
    printed = command("run", "m.pt2", "--input=x.npy").succeeds()
    assert command("run", "-", "--input=x.npy", stdin=archive).succeeds() == printed
    tenon_run("run", "m.pt2").fails("ZIP archive", "`tenon compile`")
    Path("m.pt2").unlink()
    assert tenon_run("run", "m.tenon", "--input=x.npy").succeeds() == printed
    assert_same(tenon.load("m.tenon").main(X[:1]), model(X[:1]))


def test_an_archive_needs_no_pytorch(archive):
    Path("m.pt2").write_bytes(archive)
    script = "import sys, tenon; tenon.compile('m.pt2'); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_program_gives_the_module_that_its_archive_does(model, program, archive):
    graph = tenon.emit(program, "graph")
    assert graph == tenon.emit(archive, "graph")
    assert "linear.weight" in graph
    assert "panel" in graph
    tenon.compile(program).save("m.tenon")
    assert_same(tenon.load("m.tenon").main(X), model(X))
    assert_same(tenon.compile(tenon.emit(program, "module")).main(X), model(X))


def test_programs_share_their_weights(model, program, archive):
    other = Model(model.function, linear=nn.Linear(40, 50))
    sources = {"first": program, "same": archive, "other": export(other, X)}
    module = tenon.compile(sources, backend="portable")
    assert_same(module.same(X), model(X))
    assert_same(module.other(X), other(X))
    tenon.compile({"a": program, "b": archive}, backend="portable").save("two.tenon")
    tenon.compile(program, backend="portable").save("one.tenon")
    assert Path("two.tenon").stat().st_size < Path("one.tenon").stat().st_size + 40 * 50 * 4


@pytest.mark.parametrize("as_source", [saved, lambda program: program])
@pytest.mark.filterwarnings("ignore:No complete tensor")
def test_tensors_of_every_layout_and_type(as_source, backend):
    whole, tied = noise(10, 12), nn.Parameter(noise(5, 8))
    tensors = {
        "whole": whole,
        "transposed": whole.t(),
        "offset": whole[3:],
        "gaps": whole[1::2, 2:9],
        "repeated": whole[2].expand(3, 12),
        "channels_last": noise(2, 3, 4, 5).to(memory_format=torch.channels_last),
        "halves": noise(7, 5, dtype=torch.bfloat16),
        "flags": noise(70, 70) > 0,
        "waves": noise(4, 5, dtype=torch.complex64).t(),
        "scalar": torch.tensor(3),
        "empty": torch.ones(0, 4),
    }
    names = [*tensors, "first", "second", "constant", "passing"]
    model = Model(
        lambda self, x: [getattr(self, name).clone() for name in names],
        tensors,
        first=tied,
        second=tied,
        constant=noise(20),
    )
    model.register_buffer("passing", noise(21), persistent=False)
    source = as_source(torch.export.export(model, (X,)))
    assert_same(tenon.compile(source, backend=backend).main(X), model(X), tolerance=0)


Pair = collections.namedtuple("Pair", ["low", "high"])
torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="tests.Pair")


@pytest.mark.parametrize("as_source", [saved, lambda program: program])
def test_inputs_and_results_keep_their_names(as_source):
    class Named(nn.Module):
        def forward(self, input, Batch, scale, *, mask=None, shift):  # noqa: N803
            total = input * scale + Batch["ids"] + shift
            return {"total": total, "absent": None, "range": Pair(total.min(), total.max())}

    program = torch.export.export(Named(), (X, {"ids": X + 1}, 2.0), {"mask": None, "shift": -X})
    results = tenon.compile(as_source(program), backend="portable").main(
        shift=X, Batch_ids=X, input=X
    )
    assert list(results._asdict()) == ["total", "range_low", "range_high"]
    assert_same(results, (X * 4, X.min() * 4, X.max() * 4))


def test_an_archive_that_was_packed_again(model, archive, monkeypatch):
    files = files_in(archive)
    files["models/model.json"] = json.dumps(json.loads(files["models/model.json"]), indent=1)
    variants = [zipped(files, "a/b/", zipfile.ZIP_DEFLATED), zipped(files, "")]
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 16)
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)
    for variant in (*variants, zipped(files)):
        Path("m.pt2").write_bytes(variant)
        assert_same(tenon.compile("m.pt2", backend="portable").main(X), model(X))


def test_other_archives_are_named(model, archive):
    def written(write, value):
        write(value, file := io.BytesIO())
        return file.getvalue()

    files, weights = files_in(archive), "data/weights/model_weights_config.json"
    pickled = files[weights].replace(b'"use_pickle": false', b'"use_pickle": true')
    for source, message in [
        (written(torch.save, model.state_dict()), "torch.save.*torch.export.export"),
        (zipped({"data.pkl": "", "constants.pkl": ""}), "TorchScript"),
        (written(lambda x, file: np.savez(file, x=x), X), "ZIP archive.*x.npy"),
        (zipped({"archive_format": "pt2", "data/aotinductor/model/a.so": ""}), "AOTInductor"),
        (zipped({"serialized_exported_program.json": ""}), "old PyTorch"),
        (zipped(files | {weights: pickled}), "'linear.weight'.*never unpickles"),
        (zipped(files | {"data/weights/weight_0": ""}), "has no data"),
        (zipped(files | {"data/weights/weight_0": "short"}), "beyond the 5 bytes"),
        (archive[:-100], "cut short"),
        (archive[:200] + b"?" + archive[201:], "damaged.*weight_0"),
        (model, "torch.export.export with example inputs"),
    ]:
        with pytest.raises(tenon.Error, match=message):
            tenon.compile(source)


def compiles_or_is_refused(source):
    """A bug in Tenon is another exception."""
    try:
        tenon.emit(source, "graph")
    except tenon.Error:
        return False
    return True


def test_damaged_bytes_are_refused(archive):
    dice = random.Random(0)
    for _ in range(300):
        damaged = bytearray(archive)
        damaged[-dice.randrange(1, 1000)] = dice.choice([0, 1, 0x80, 0xFF])
        compiles_or_is_refused(damaged)
        assert not compiles_or_is_refused(archive[: dice.randrange(4, len(archive) - 22)])


def damage(tree, dice):
    """Changes one place of some JSON, often to what is found at another."""
    places, pending = [], [tree]
    for each in pending:
        keys = (
            [key for key in each if key != "metadata"] if type(each) is dict else range(len(each))
        )
        places += [(each, key) for key in keys]
        pending += [each[key] for key in keys if isinstance(each[key], dict | list)]
    holder, key = dice.choice(places)
    alike = [other[at] for other, at in places if at == key]
    numbers = [0, 1, -1, 2, 3, 7, -100, 2**31, 2**62, -(2**63)]
    if dice.random() < 0.15:
        del holder[key]
    else:
        choices = numbers if type(holder[key]) is int else alike
        holder[key] = json.loads(json.dumps(dice.choice(choices)))


def test_damaged_programs_are_refused():
    def forward(self, x):
        y = self.linear(x).reshape(-1, 2, 3)
        y[:, 0] += self.total[:3]
        self.total.add_(1)
        return y.softmax(-1).transpose(1, 2), x[x[:, 0] > 0]

    model = Model(forward, {"total": noise(20)}, linear=nn.Linear(40, 6))
    files = files_in(saved(export(model, X, dynamic=[{0: BATCH}])))
    dice, names = random.Random(0), ["models/model.json", "data/weights/model_weights_config.json"]
    outcomes = set()
    for name in dice.choices(names, [5, 1], k=400):
        damage(tree := json.loads(files[name]), dice)
        outcomes.add(compiles_or_is_refused(zipped(files | {name: json.dumps(tree)})))
    assert outcomes == {False, True}
    assert not compiles_or_is_refused(zipped(files | {names[0]: "[" * 10**6 + "]" * 10**6}))
