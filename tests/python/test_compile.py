"""What `compile`, `load` and `save` take, and what they refuse."""

import gc
import os
import platform
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from safetensors.numpy import save_file

import tenon
from against_xla import assert_close, noise

X = noise(3, 5)
PARAMS = {"layers": [{"w": noise(5, 20), "b": noise(20)}]}
FLAT = {f"layers.0.{name}": value for name, value in PARAMS["layers"][0].items()}


@jax.jit
def double(x):
    return x + x


@jax.jit
def affine(params, x):
    return x @ params["layers"][0]["w"] + params["layers"][0]["b"]


SOURCES = {
    "lowered": lambda: double.lower(X),
    "exported": lambda: jax.export.export(double)(X),
    "text": lambda: double.lower(X).as_text(),
    "bytes": lambda: double.lower(X).as_text().encode(),
    "bytecode": lambda: jax.export.export(double)(X).mlir_module_serialized,
    "container": lambda: jax.export.export(double)(X).serialize(),
    "module": lambda: tenon.emit(double.lower(X), "module"),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_each_kind_of_source_compiles(kind):
    assert_close(tenon.compile(SOURCES[kind]()).main(X), 2 * X)


@pytest.mark.parametrize("spell", [str, lambda path: path], ids=["str", "Path"])
def test_a_path_compiles(spell, tmp_path):
    path = tmp_path / "modèle {1}.mlir"
    path.write_text(double.lower(X).as_text())
    assert_close(tenon.compile(spell(path)).main(X), 2 * X)


def test_a_dict_of_sources_names_the_functions():
    sources = {"twice": double.lower(X), "save": affine.lower(PARAMS, X)}
    module = tenon.compile(sources, params=PARAMS)
    assert_close(module.twice(X), 2 * X)
    assert_close(module.functions["save"](X), affine(PARAMS, X))
    with pytest.raises(tenon.Error, match="no function main, only twice, save"):
        module.main(X)


@pytest.mark.parametrize("backend", ["native", "portable", "reference"])
@pytest.mark.parametrize("form", ["tree", "flat", "file", "files"])
def test_weights_are_bound_by_name(form, backend, tmp_path):
    save_file(FLAT, tmp_path / "all")
    for name, value in FLAT.items():
        save_file({name: value}, tmp_path / name)
    files = [tmp_path / name for name in FLAT]
    params = {"tree": PARAMS, "flat": FLAT, "file": tmp_path / "all", "files": files}[form]
    module = tenon.compile(affine.lower(PARAMS, X), params=params, backend=backend)
    assert_close(module.main(X), affine(PARAMS, X))


def test_weights_are_copied_at_load():
    params = {name: value.copy() for name, value in FLAT.items()}
    module = tenon.compile(affine.lower(PARAMS, X), params=params)
    for value in params.values():
        value.fill(0)
    assert_close(module.main(X), affine(PARAMS, X))


def test_a_saved_module_loads_with_other_weights(tmp_path):
    tenon.compile(affine.lower(PARAMS, X), params=PARAMS).save(tmp_path / "m.tenon")
    assert [path.name for path in tmp_path.iterdir()] == ["m.tenon"]
    other = jax.tree.map(np.negative, PARAMS)
    module = tenon.load(tmp_path / "m.tenon", params=other, threads=2)
    assert_close(module.main(X), affine(other, X))
    with pytest.raises(tenon.Error, match=r"layers\.0\.b"):
        tenon.load(tmp_path / "m.tenon", params={"layers.0.w": FLAT["layers.0.w"]})


def test_the_ir_can_be_emitted_after_a_pass():
    program = jax.jit(lambda x: x + np.arange(40, dtype=np.float32)).lower(np.ones(40, np.float32))
    imported = tenon.emit(program, "graph", after="import")
    assert "15, ..." in imported
    assert "fusion" not in imported
    assert "38, 39" in tenon.emit(program, "graph", after="import", whole_constants=True)
    assert tenon.emit(program, "loops", after="prove") == tenon.emit(program, "loops")
    with pytest.raises(tenon.Error, match="no pass 'fuze'"):
        tenon.emit(program, "graph", after="fuze")
    with pytest.raises(tenon.Error, match="after is 3"):
        tenon.emit(program, "graph", after=3)


def test_equal_programs_give_equal_modules():
    first, second = (tenon.emit(affine.lower(PARAMS, X), "module", PARAMS) for _ in range(2))
    assert first == second


def test_a_module_for_another_machine_can_be_saved_but_not_called(tmp_path):
    other = "aarch64-linux" if platform.machine() == "x86_64" else "x86-64-v3"
    module = tenon.compile(double.lower(X), targets=[other])
    module.save(tmp_path / "m.tenon")
    assert (tmp_path / "m.tenon").stat().st_size > 0
    with pytest.raises(tenon.Error):
        module.main(X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source": "missing.mlir"}, "missing.mlir: No such file"),
        ({"source": "module {\n  nonsense\n}"}, r"<program>:2:3: error"),
        ({"source": b"\xff\xfd{"}, "error"),
        ({"source": double}, r"call its \.lower"),
        ({"source": {}}, "expected one or more"),
        ({"params": "missing.safetensors"}, "missing.safetensors"),
        ({"params": {"unrelated": X}}, "params"),
        ({"params": {**FLAT, "layers.0.b": noise(19)}}, r"layers\.0\.b"),
        ({"params": {"layers.0.b": "text"}}, r"weight layers\.0\.b"),
        ({"threads": 0}, "threads is 0"),
        ({"targets": "z80"}, "z80"),
        ({"backend": "gpu"}, "backend is 'gpu'"),
        ({"quantize": "int3"}, "quantize is 'int3'"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(tenon.Error, match=message):
        tenon.compile(**{"source": affine.lower(PARAMS, X), **options})


def test_a_damaged_module_is_refused(tmp_path):
    image = tenon.emit(double.lower(X), "module")
    (tmp_path / "m.tenon").write_bytes(image[:200])
    with pytest.raises(tenon.Error, match=r"m\.tenon"):
        tenon.load(tmp_path / "m.tenon")


def test_a_failed_save_names_the_file(tmp_path):
    with pytest.raises(tenon.Error, match=r"absent/m\.tenon: cannot write"):
        tenon.compile(double.lower(X)).save(tmp_path / "absent" / "m.tenon")


def test_the_package_does_not_import_jax():
    script = "import sys, tenon; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_layers_that_differ_only_in_a_constant_share_a_kernel():
    def network(x):
        for layer in range(300):
            x = x - x @ x * np.float32(layer / 10000)
        return x

    x = np.diag(np.linspace(0.5, 1, 16, dtype=np.float32))
    lowered = jax.jit(network).lower(x)
    assert tenon.emit(lowered, "loops").count("func @matmul") < 150
    np.testing.assert_allclose(tenon.compile(lowered).main(x), network(x), atol=1e-5)


def test_the_system_loader_leaves_its_file_and_unloads_with_the_module(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    first = tenon.compile(double.lower(X), loader="system")
    first.save(tmp_path / "m.tenon")
    second = tenon.load(tmp_path / "m.tenon", loader="system")
    (file,) = tmp_path.glob("tenon-*/*.so")
    del first
    assert_close(second.main(X), X + X)
    assert file.name in Path("/proc/self/maps").read_text()
    del second
    gc.collect()
    assert file.name not in Path("/proc/self/maps").read_text()


def test_max_isa_caps_compiling_and_loading(tmp_path):
    assert_close(tenon.compile(double.lower(X), max_isa="portable").main(X), X + X)
    tenon.compile(double.lower(X)).save(tmp_path / "native.tenon")
    with pytest.raises(tenon.Error, match="max-isa=portable rules out"):
        tenon.load(tmp_path / "native.tenon", max_isa="portable")
    assert b"\x7fELF" not in tenon.emit(double.lower(X), "module", max_isa="portable")


def test_a_call_on_chosen_cpus_leaves_the_caller_as_it_was():
    allowed = os.sched_getaffinity(0)
    for cpus in [str(min(allowed)), [max(allowed)], allowed]:
        assert_close(tenon.compile(double.lower(X), cpus=cpus).main(X), X + X)
        assert os.sched_getaffinity(0) == allowed


@pytest.mark.parametrize(
    ("setting", "phrase"),
    [
        ({"loader": "ld"}, "'embedded' or 'system'"),
        ({"max_isa": "fast"}, "one of host"),
        ({"max_isa": 3}, "max_isa is 3"),
        ({"max_isa": "host\0"}, "max_isa is"),
        ({"cpus": [1023]}, "may not use CPU 1023"),
        ({"cpus": "7-4"}, "backwards"),
        ({"cpus": []}, "cpus is"),
        ({"cpus": 2}, "cpus is 2"),
    ],
)
def test_a_wrong_setting_for_the_machine_is_refused(setting, phrase):
    with pytest.raises(tenon.Error, match=phrase):
        tenon.compile(double.lower(X), **setting)
