"""A file that is given in the wrong place is named for what it is."""

import bz2
import gzip
import lzma
import pickle
import tarfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from commands import identity, save_weights, tenon, tenon_run, write

import tenon as api
from onnx_graphs import Graph, noise

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"ab" * 32 + b"\nsize 9\n"
PAGE = b"\xef\xbb\xbf\n<!DOCTYPE HTML>\n<html><body>Sign in</body></html>\n"
FILES = {
    "Git LFS": POINTER,
    "HTML": PAGE,
    "ZIP": b"PK\x03\x04" + bytes(60),
    "GGUF": b"GGUF\x03" + bytes(60),
    "TensorFlow Lite": b"\x1c\0\0\0TFL3" + bytes(60),
    "SavedModel": b"\x08\x01\x12\x83\x01\x0a" + bytes(130),
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(60),
    "gzip": gzip.compress(b"module {}"),
    "bzip2": bz2.compress(b"module {}"),
    "xz": lzma.compress(b"module {}"),
    "tar": tarfile.TarInfo("model.onnx").tobuf(),
    "pickle": pickle.dumps({"w": [1.0] * 9}, 4),
    "JSON": b'{\n  "model_type": "llama"\n}',
    "HLO text": b"HloModule jit_f, entry_computation_layout={()->f32[]}\n",
    "Python source": b"import jax\n",
    "script": b"#!/bin/sh\n",
    "zeros": bytes(4096),
}


@pytest.mark.parametrize("kind", FILES)
def test_every_reader_names_it(kind):
    wrong, program = write("wrong", FILES[kind]), identity("3xf32")
    tenon("compile", wrong, "-o", "m.tenon").fails("wrong: ", kind)
    tenon_run("run", "-", stdin=FILES[kind]).fails(kind)
    for flag in ("--params=", "--input=", "--input=3xf32=@", "--plugin="):
        tenon("run", program, f"{flag}{wrong}").fails("wrong: ", kind)
    for read, source in [(api.compile, wrong), (api.compile, FILES[kind]), (api.load, wrong)]:
        with pytest.raises(api.Error, match=kind):
            read(source)


def test_our_own_kinds_are_told_from_each_other():
    program, weights = identity("3xf32"), save_weights({"w": noise(3)})
    tenon("compile", program, "-o", "m.tenon").succeeds()
    g = Graph()
    onnx.save(g.model(g.op("Relu", g.input("x", noise(3)))), "m.onnx")
    np.save("x.npy", noise(3))
    tenon("run", weights).fails("a safetensors file", "put --params")
    tenon("run", "x.npy").fails("a .npy file", "put --input")
    tenon("run", program, "--params=m.onnx").fails("found an ONNX model")
    tenon("run", program, "--params", program).fails("found MLIR text")
    tenon("run", program, "--input=m.tenon").fails("found a compiled Tenon module")
    with pytest.raises(api.Error, match="but an ONNX model; `tenon compile`"):
        api.load("m.onnx")


@pytest.mark.parametrize("length", [4, 400])
@pytest.mark.parametrize("kind", ["Git LFS", "HTML"])
def test_a_placeholder_is_not_taken_for_external_data_even_if_it_is_long_enough(kind, length):
    g = Graph()
    model = g.model(g.op("Add", g.input("x", noise(length)), noise(length)))
    onnx.save(model, "m.onnx", save_as_external_data=True, location="data", size_threshold=0)
    Path("data").write_bytes(FILES[kind])
    tenon("compile", "m.onnx", "-o", "m.tenon").fails("data: ", kind)
