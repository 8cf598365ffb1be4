"""Writes programs of one StableHLO op, for the ops and types that JAX does not print."""

import ml_dtypes
import numpy as np

import tenon

INTEGERS = {
    f"{prefix}{bits}": np.dtype(getattr(ml_dtypes if bits < 8 else np, f"{name}{bits}"))
    for prefix, name in (("i", "int"), ("ui", "uint"))
    for bits in (2, 4, 8, 16, 32, 64)
}
SMALL_FLOATS = (
    "f4E2M1FN f6E2M3FN f6E3M2FN f8E3M4 f8E4M3 f8E4M3FN f8E4M3FNUZ f8E4M3B11FNUZ f8E5M2 f8E5M2FNUZ "
    "f8E8M0FNU"
).split()
FLOATS = {
    **{
        name: np.dtype(getattr(ml_dtypes, f"float{name[1]}_{name[2:].lower()}"))
        for name in SMALL_FLOATS
    },
    "bf16": np.dtype(ml_dtypes.bfloat16),
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
}
COMPLEX = {"complex<f32>": np.dtype(np.complex64), "complex<f64>": np.dtype(np.complex128)}
TYPES = {"i1": np.dtype(bool), **INTEGERS, **FLOATS, **COMPLEX}
SPELLINGS = {dtype: name for name, dtype in TYPES.items()}


def tensor(array):
    return f"tensor<{''.join(f'{size}x' for size in array.shape)}{SPELLINGS[array.dtype]}>"


def apply(backend, ops, inputs, likes):
    """Applies each op, such as "add" or "chlo.top_k {k = 2}", to all the inputs, in one program.

    `likes` has an array of each result's type.
    """
    names = ", ".join(f"%x{i}" for i in range(len(inputs)))
    types = ", ".join(map(tensor, inputs))
    lines = []
    for i, (op, like) in enumerate(zip(ops, likes, strict=True)):
        name, _, rest = op.partition(" ")
        name = name if "." in name else f"stablehlo.{name}"
        lines.append(f'%{i} = "{name}"({names}) {rest} : ({types}) -> {tensor(like)}')
    results = ", ".join(map(tensor, likes))
    parameters = ", ".join(f"%x{i}: {tensor(x)}" for i, x in enumerate(inputs))
    program = f"""
        func.func @main({parameters}) -> ({results}) {{
          {chr(10).join(lines)}
          return {", ".join(f"%{i}" for i in range(len(ops)))} : {results}
        }}"""
    outputs = tenon.compile(program, backend=backend, guard=True).main(*inputs)
    return [outputs] if len(ops) == 1 else list(outputs)


def apply_one(backend, op, inputs, like=None):
    return apply(backend, [op], inputs, [inputs[0] if like is None else like])[0]
