"""GPT-2 in JAX, with a key/value cache. Weights are keyed as in Hugging Face's checkpoints."""

import dataclasses
import functools
import json
import math
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

Params = dict[str, Array]
LayerCache = tuple[Array, Array]  # keys and values, each (heads, capacity, head_size)
Cache = list[LayerCache]


# What the model below takes for granted.
SETTINGS: dict[str, list[object]] = {
    "model_type": ["gpt2"],
    "activation_function": ["gelu_new", "gelu_pytorch_tanh"],
    "scale_attn_weights": [True],
    "scale_attn_by_inverse_layer_idx": [False],
    "tie_word_embeddings": [True],
}


def require_settings(path: Path, fields: dict[str, Any], known: dict[str, list[object]]) -> None:
    """Refuses a setting that would change the results, were it not ignored."""
    for name, values in known.items():
        if name in fields and fields[name] not in values:
            raise ValueError(
                f"{path} sets {name} to {json.dumps(fields[name])}, and this example knows only "
                + " or ".join(map(json.dumps, values))
            )


@dataclasses.dataclass(frozen=True)
class Config:
    """The sizes of a model. The defaults are those of GPT-2 124M."""

    vocabulary: int = 50257
    context: int = 1024
    width: int = 768
    layers: int = 12
    heads: int = 12
    epsilon: float = 1e-5

    @classmethod
    def read(cls, path: Path) -> "Config":
        """Reads a Hugging Face config.json."""
        fields = json.loads(path.read_bytes())
        require_settings(path, fields, SETTINGS)
        return cls(
            vocabulary=fields["vocab_size"],
            context=fields["n_positions"],
            width=fields["n_embd"],
            layers=fields["n_layer"],
            heads=fields["n_head"],
            epsilon=fields["layer_norm_epsilon"],
        )

    @property
    def head_size(self) -> int:
        return self.width // self.heads


def param_shapes(config: Config) -> dict[str, jax.ShapeDtypeStruct]:
    width = config.width
    shapes: dict[str, tuple[int, ...]] = {
        "wte.weight": (config.vocabulary, width),
        "wpe.weight": (config.context, width),
        "ln_f.weight": (width,),
        "ln_f.bias": (width,),
    }
    block = {
        "ln_1": (width,),
        "attn.c_attn": (width, 3 * width),
        "attn.c_proj": (width, width),
        "ln_2": (width,),
        "mlp.c_fc": (width, 4 * width),
        "mlp.c_proj": (4 * width, width),
    }
    for layer in range(config.layers):
        for name, shape in block.items():
            shapes[f"h.{layer}.{name}.weight"] = shape
            shapes[f"h.{layer}.{name}.bias"] = shape[-1:]
    return {name: jax.ShapeDtypeStruct(shape, jnp.float32) for name, shape in shapes.items()}


def random_params(config: Config, seed: int = 0) -> dict[str, np.ndarray]:
    """Untrained weights: noise around zero, and around one for the gains of the norms."""
    random = np.random.default_rng(seed)
    params = {}
    for name, like in param_shapes(config).items():
        is_gain = name.endswith(".weight") and like.ndim == 1
        params[name] = is_gain + 0.02 * random.standard_normal(like.shape, np.float32)
    return params


def empty_cache(config: Config, capacity: int) -> list[tuple[np.ndarray, np.ndarray]]:
    shape = (config.heads, capacity, config.head_size)
    return [
        (np.zeros(shape, np.float32), np.zeros(shape, np.float32)) for _ in range(config.layers)
    ]


def linear(params: Params, name: str, x: Array) -> Array:
    return x @ params[f"{name}.weight"] + params[f"{name}.bias"]


def layer_norm(config: Config, params: Params, name: str, x: Array) -> Array:
    centered = x - x.mean(axis=-1, keepdims=True)
    variance = jnp.square(centered).mean(axis=-1, keepdims=True)
    normalized = centered * lax.rsqrt(variance + config.epsilon)
    return normalized * params[f"{name}.weight"] + params[f"{name}.bias"]


def attend(queries: Array, keys: Array, values: Array, positions: Array) -> Array:
    """Each query, at its place in `positions`, sees the keys up to and including its own."""
    scores = queries @ keys.swapaxes(1, 2) / math.sqrt(queries.shape[-1])
    visible = jnp.arange(keys.shape[1]) <= positions[:, None]
    return jax.nn.softmax(jnp.where(visible, scores, -jnp.inf)) @ values


def transformer(
    config: Config, params: Params, tokens: Array, start: Array | int = 0, past: Cache | None = None
) -> tuple[Array, Cache]:
    """The last hidden states of `tokens`, which begin at `start`, and the keys and values seen."""
    length = tokens.shape[0]
    positions = start + jnp.arange(length)
    x = params["wte.weight"][tokens] + lax.dynamic_slice_in_dim(params["wpe.weight"], start, length)
    seen = []
    for layer in range(config.layers):
        block = f"h.{layer}"
        qkv = linear(params, f"{block}.attn.c_attn", layer_norm(config, params, f"{block}.ln_1", x))
        queries, keys, values = (
            part.reshape(length, config.heads, config.head_size).swapaxes(0, 1)
            for part in jnp.split(qkv, 3, axis=-1)
        )
        if past is not None:
            keys, values = store(past[layer], (keys, values), start)
        seen.append((keys, values))
        mixed = attend(queries, keys, values, positions).swapaxes(0, 1).reshape(x.shape)
        x += linear(params, f"{block}.attn.c_proj", mixed)
        hidden = linear(params, f"{block}.mlp.c_fc", layer_norm(config, params, f"{block}.ln_2", x))
        x += linear(params, f"{block}.mlp.c_proj", jax.nn.gelu(hidden))
    return layer_norm(config, params, "ln_f", x), seen


def store(cache: LayerCache, new: LayerCache, start: Array | int) -> LayerCache:
    return (
        lax.dynamic_update_slice_in_dim(cache[0], new[0], start, axis=1),
        lax.dynamic_update_slice_in_dim(cache[1], new[1], start, axis=1),
    )


def unembed(params: Params, hidden: Array) -> Array:
    return hidden @ params["wte.weight"].T


def prefill(config: Config, params: Params, tokens: Array, cache: Cache) -> tuple[Array, Cache]:
    """Reads a prompt into the cache, and gives the logits of the token after it."""
    hidden, seen = transformer(config, params, tokens)
    cache = [store(old, new, 0) for old, new in zip(cache, seen, strict=True)]
    return unembed(params, hidden[-1]), cache


def decode(
    config: Config, params: Params, token: Array, position: Array, cache: Cache
) -> tuple[Array, Cache]:
    """Adds the token at `position` to the cache, and gives the logits of the next."""
    hidden, cache = transformer(config, params, token[None], position, cache)
    return unembed(params, hidden[0]), cache


def sample(top_k: int, key: Array, logits: Array, temperature: Array) -> tuple[Array, Array]:
    """Draws one of the `top_k` likeliest tokens. Returns it and the key for the next draw."""
    key, draw = jax.random.split(key)
    best_logits, best_tokens = lax.top_k(logits, top_k)
    return best_tokens[jax.random.categorical(draw, best_logits / temperature)], key


def jit(config: Config) -> dict[str, jax.stages.Wrapped]:
    """`prefill` and `decode` for one configuration, each updating its cache in place."""
    return {
        step.__name__: jax.jit(functools.partial(step, config), donate_argnames="cache")
        for step in (prefill, decode)
    }


def export(config: Config, capacity: int) -> dict[str, jax.export.Exported]:
    """`prefill`, for prompts of every length, and `decode`, with a cache of `capacity` tokens."""
    (length,) = jax.export.symbolic_shape("length", constraints=[f"length <= {capacity}"])
    prompt = jax.ShapeDtypeStruct((length,), jnp.int32)
    index = jax.ShapeDtypeStruct((), jnp.int32)
    params, cache, steps = param_shapes(config), empty_cache(config, capacity), jit(config)
    return {
        "prefill": jax.export.export(steps["prefill"])(params, prompt, cache),
        "decode": jax.export.export(steps["decode"])(params, index, index, cache),
    }
