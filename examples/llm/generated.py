"""Untrained weights of any size, written without ever being in memory."""

import json
import math
import zlib
from pathlib import Path

import numpy as np

from examples.llm import model
from examples.llm.config import Config

SAFETENSORS_NAMES = {"float32": "F32", "float16": "F16", "bfloat16": "BF16"}
NOISE_ELEMENTS = 1_000_003  # a prime, so that no two rows of a matrix are alike


def write_weights(config: Config, path: Path) -> int:
    """Writes a safetensors file of noise, and returns the bytes of its tensors."""
    element = np.dtype(config.dtype)
    shapes = {name: like.shape for name, like in model.param_shapes(config).items()}
    header, end = {}, 0
    for name, shape in shapes.items():
        begin, end = end, end + math.prod(shape) * element.itemsize
        kind = SAFETENSORS_NAMES[element.name]
        header[name] = {"dtype": kind, "shape": shape, "data_offsets": [begin, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)

    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for name, shape in shapes.items():
            count = math.prod(shape)
            random = np.random.default_rng(zlib.crc32(name.encode()))
            noise = random.standard_normal(min(count, NOISE_ELEMENTS), np.float32)
            is_gain = "norm" in name and not config.is_gemma
            values = (is_gain + noise * shape[-1] ** -0.5).astype(element).view(np.uint8)
            for first in range(0, count, NOISE_ELEMENTS):
                file.write(values[: (count - first) * element.itemsize].data)
    return end
