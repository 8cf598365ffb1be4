"""What quantized products mean, in NumPy, from the description in runtime/abi/module.fbs."""

import ml_dtypes
import numpy as np
from safetensors import safe_open

import tenon


def stored_matrix(program, params, name, quantize, folder):
    """A weight's floats after quantizing, as [batch, depth, columns], both padded."""
    tenon.pack(tenon.emit(program, "module", params, quantize=quantize), params, folder / "packed")
    with safe_open(folder / "packed", "numpy") as file:
        words = file.get_tensor(name)
    batch, panels, groups, _ = words.shape
    scales = words[..., :8].copy().view(ml_dtypes.bfloat16).astype(np.float64)
    lines = words[..., 8:].copy().view(np.int8).reshape(batch, panels, groups, -1, 16, 4)
    if lines.shape[3] == 4:
        lines = np.concatenate([lines & 15, (lines >> 4) & 15], axis=-1) - 8
    integers = lines.swapaxes(-1, -2).reshape(batch, panels, groups, 32, 16)
    floats = integers * scales[:, :, :, None]
    return floats.transpose(0, 2, 3, 1, 4).reshape(batch, groups * 32, panels * 16)


def rounded_rows(x):
    """The rows as a quantized product sees them, padded."""
    padded = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % 32)])
    groups = padded.reshape(*x.shape[:-1], -1, 32).astype(np.float64)
    scales = np.maximum(np.abs(groups).max(axis=-1, keepdims=True) / 127, 1e-38)
    return (np.rint(groups / scales) * scales).reshape(padded.shape)


def exact_rows(*shape, seed=0):
    """Rows that are far from any tie when they are rounded, with another scale in each group."""
    random = np.random.default_rng([seed, *shape])
    x = random.integers(-126, 127, shape) + random.uniform(-0.3, 0.3, shape)
    x[..., 7::32] = -127
    scales = random.uniform(0.001, 0.03, (*shape[:-1], -(-shape[-1] // 32)))
    return np.float32(x * np.repeat(scales, 32, axis=-1)[..., : shape[-1]])
