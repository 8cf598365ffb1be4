"""Which products reach bf16 instructions. tests/deploy runs them."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from commands import tenon as command
from jax import lax

import tenon
from onnx_graphs import Graph, noise

ARM = "aarch64-linux+bf16"
each_target = pytest.mark.parametrize("target", ["x86-64-v4+avx512bf16", ARM])
X, W, IMAGE, KERNEL = noise(64, 128), noise(128, 96), noise(1, 32, 28, 28), noise(64, 32, 3, 3)


def from_jax(function, *arrays):
    return jax.jit(function).lower(*(x.astype(jnp.bfloat16) for x in arrays))


def from_torch(module, x):
    return torch.export.export(module.bfloat16(), (torch.tensor(x).bfloat16(),))


def from_onnx(op, x, w, dtype=jnp.bfloat16):
    g = Graph()
    return g.model(g.op(op, g.input("x", x.astype(dtype)), w.astype(dtype)))


class Gram(torch.nn.Module):
    def forward(self, x):
        return x @ x.T


BF16_PROGRAMS = {
    "jax": lambda: from_jax(jnp.matmul, X, W),
    "jax, widened": lambda: from_jax(lambda x, w: jnp.float32(x) @ jnp.float32(w).T, X, W.T),
    "jax conv": lambda: from_jax(lambda x, w: lax.conv(x, w, (1, 1), "SAME"), IMAGE, KERNEL),
    "torch linear": lambda: from_torch(torch.nn.Linear(128, 96), X),
    "torch matmul": lambda: from_torch(Gram(), X),
    "torch conv": lambda: from_torch(torch.nn.Conv2d(32, 64, 3, padding=1), IMAGE),
    "onnx gemm": lambda: from_onnx("Gemm", X, W),
    "onnx conv": lambda: from_onnx("Conv", IMAGE, KERNEL),
}
F32_MODEL = from_onnx("MatMul", X, W, np.float32)


def has_bf16_factors(program, target, **options):
    return "factors: bf16 by bf16" in tenon.emit(program, "plan", targets=target, **options)


@each_target
@pytest.mark.parametrize("make", BF16_PROGRAMS.values(), ids=BF16_PROGRAMS)
def test_a_bf16_program_takes_bf16_instructions_unless_it_is_strict(make, target):
    program = make()
    assert has_bf16_factors(program, target)
    assert not has_bf16_factors(program, target, strict=True)


@each_target
def test_an_f32_program_takes_them_only_if_asked(target):
    assert has_bf16_factors(F32_MODEL, target, precision="bf16")
    assert not has_bf16_factors(F32_MODEL, target)
    assert not has_bf16_factors(from_onnx("MatMul", X, W, np.float64), target, precision="bf16")


def test_a_target_without_them_gets_the_same_module():
    plain, allowed = (
        tenon.emit(F32_MODEL, "module", targets="x86-64", precision=p) for p in ("f32", "bf16")
    )
    assert plain == allowed


def test_options_keep_it_through_a_pickle():
    weights = tenon._sources.read_weights(None)
    bf16 = tenon._native.Precision.bf16
    options = tenon._native.Options(weights, call_targets=[], precision=bf16)
    assert bf16 in pickle.loads(pickle.dumps(options)).__getstate__()[0]


def test_the_command_line_has_it(tmp_path):
    model = tmp_path / "m.onnx"
    model.write_bytes(F32_MODEL.SerializeToString())
    plan = "compile", model, "--target", ARM, "--emit=plan", "-o", "-"
    assert "bfmmla" in command(*plan, "--precision=bf16").succeeds()
    assert "bfmmla" not in command(*plan, "--precision=f32").succeeds()
    command(*plan, "--precision=f16").fails("--precision", "f32, bf16", status=2)
    command(*plan, "--precision=bf16", "--strict").fails("--strict forbids", status=2)


def test_what_cannot_be_meant_is_refused():
    with pytest.raises(tenon.Error, match="precision is 'f16', expected 'f32' or 'bf16'"):
        tenon.compile(F32_MODEL, precision="f16")
    for backend in ("native", "reference"):
        with pytest.raises(tenon.Error, match="strict forbids"):
            tenon.compile(F32_MODEL, precision="bf16", strict=True, backend=backend)
    with pytest.raises(tenon.Error, match="precision needs the program"):
        tenon.compile(tenon.emit(F32_MODEL, "module"), precision="bf16")


def test_torch_compile_passes_it_on():
    compiled = torch.compile(Gram(), backend="tenon", options={"precision": "f16"})
    with pytest.raises(Exception, match="precision is 'f16'"):
        compiled(torch.tensor(X))
