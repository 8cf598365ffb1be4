"""The language model that Tenon and llama.cpp are compared on, and the files that it takes."""

import dataclasses
import gzip
from collections.abc import Callable
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from bench.machine import BUILD
from examples.gpt2.generate import read_tokenizer
from examples.llm import chat
from examples.llm.config import Config

CAPACITY = 512
# In the public domain, from Debian's miscfiles.
TEXT = Path("/usr/share/state/us-constitution.gz")
PASSAGES = 12


def cached(name: str, write: Callable[[Path], object]) -> Path:
    path = BUILD / "bench" / "models" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        write(partial)
        partial.rename(path)
    return path


def f32_weights() -> dict[str, np.ndarray]:
    published = load_file(chat.find_model() / "model.safetensors")
    return {name: array.astype(np.float32) for name, array in published.items()}


def model_at(precision: str) -> tuple[Config, Path]:
    """The model as it is published, in bf16, unless `precision` is f32."""
    folder = chat.find_model()
    config = Config.read(folder / "config.json")
    if precision != "f32":
        return config, folder / "model.safetensors"
    widened = cached("f32.safetensors", lambda path: save_file(f32_weights(), path))
    return dataclasses.replace(config, dtype="float32"), widened


def quantization(precision: str) -> str | None:
    return precision if precision.startswith("int") else None


def passages() -> np.ndarray:
    """The start of the text, as rows of CAPACITY tokens."""
    words = gzip.decompress(TEXT.read_bytes()).decode().split()
    tokens = read_tokenizer(chat.find_model()).encode(" ".join(words)).ids
    return np.array(list(tokens)[: PASSAGES * CAPACITY], np.int32).reshape(PASSAGES, CAPACITY)
