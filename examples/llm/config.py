"""The sizes and habits of a decoder, as a Hugging Face config.json gives them."""

import dataclasses
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from examples.gpt2.model import require_settings

FAMILIES = ("llama", "mistral", "qwen2", "gemma")


@dataclasses.dataclass(frozen=True)
class Config:
    vocabulary: int
    width: int
    hidden: int
    layers: int
    heads: int
    key_heads: int
    head_size: int
    dtype: str = "float32"  # of the weights
    context: int = 8192
    epsilon: float = 1e-6
    rope_base: float = 10000.0
    # Llama 3 slows its low frequencies: by how much, and from and to how many turns in a context.
    rope_scaling: tuple[float, float, float, int] | None = None
    window: int | None = None  # how far back a token sees
    is_tied: bool = True  # the embedding also makes the logits
    biased: tuple[str, ...] = ()  # the projections that have a bias
    # Gemma scales its embedding, stores its norms' gains less one, and gates with GELU.
    is_gemma: bool = False

    @classmethod
    def read(cls, path: Path) -> "Config":
        fields = json.loads(path.read_bytes())
        family = fields.get("model_type")
        if family not in FAMILIES:
            raise ValueError(f"{path} is for a {family} model, expected {' or '.join(FAMILIES)}")
        require_settings(path, fields | _rope(fields), _settings(family, fields))
        try:
            return cls._of(family, fields)
        except KeyError as key:
            raise ValueError(f"{path} does not give {key}") from None

    @classmethod
    def _of(cls, family: str, fields: dict[str, Any]) -> "Config":
        heads = fields["num_attention_heads"]
        rope = _rope(fields)
        biased = ["q", "k", "v"] if family == "qwen2" else []
        biased += ["q", "k", "v", "o"] if fields.get("attention_bias") else []
        biased += ["gate", "up", "down"] if fields.get("mlp_bias") else []
        return cls(
            vocabulary=fields["vocab_size"],
            width=fields["hidden_size"],
            hidden=fields["intermediate_size"],
            layers=fields["num_hidden_layers"],
            heads=heads,
            key_heads=fields.get("num_key_value_heads") or heads,
            head_size=fields.get("head_dim") or fields["hidden_size"] // heads,
            dtype=fields.get("dtype") or fields.get("torch_dtype") or cls.dtype,
            context=fields["max_position_embeddings"],
            epsilon=fields["rms_norm_eps"],
            rope_base=rope.get("rope_theta", fields.get("rope_theta", cls.rope_base)),
            rope_scaling=_rope_scaling(rope),
            window=fields.get("sliding_window", 4096) if family == "mistral" else None,
            is_tied=fields.get("tie_word_embeddings", family == "gemma"),
            biased=tuple(biased),
            is_gemma=family == "gemma",
        )

    def frequencies(self) -> np.ndarray:
        """Of each pair of a head's elements, in radians for each position."""
        plain = self.rope_base ** -(np.arange(0, self.head_size, 2) / self.head_size)
        if self.rope_scaling is None:
            return plain.astype(np.float32)
        factor, low, high, context = self.rope_scaling
        kept = np.clip((context * plain / math.tau - low) / (high - low), 0, 1)
        return np.asarray(plain * (kept + (1 - kept) / factor), np.float32)


def _settings(family: str, fields: dict[str, Any]) -> dict[str, list[object]]:
    """What the model takes for granted."""
    gelu: list[object] = ["gelu_pytorch_tanh", "gelu_new"]
    known: dict[str, list[object]] = {
        # Gemma's own files say "gelu", and mean the approximation.
        "hidden_act": [*gelu, "gelu"] if family == "gemma" else ["silu", "swish"],
        "hidden_activation": [*gelu, None] if family == "gemma" else ["silu", None],
        "use_sliding_window": [False, None],
        "partial_rotary_factor": [1, None],
        "use_bidirectional_attention": [False, None],
        "quantization_config": [None],
    }
    if family != "mistral":
        known["layer_types"] = [["full_attention"] * fields.get("num_hidden_layers", 0), None]
    return known


def _rope(fields: dict[str, Any]) -> dict[str, Any]:
    return fields.get("rope_scaling") or fields.get("rope_parameters") or {}


def _rope_scaling(rope: dict[str, Any]) -> tuple[float, float, float, int] | None:
    kind = rope.get("rope_type", rope.get("type", "default"))
    if kind == "default":
        return None
    if kind != "llama3":
        raise ValueError(f"the model scales its positions by {kind}, and only llama3 is known")
    return (
        rope["factor"],
        rope["low_freq_factor"],
        rope["high_freq_factor"],
        rope["original_max_position_embeddings"],
    )


GEMMA_7B = Config(256_000, 3072, 24576, 28, 16, 16, 256, "bfloat16", is_gemma=True)
