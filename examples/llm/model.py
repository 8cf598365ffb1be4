"""Llama-family and Gemma decoders in JAX. Weights are keyed as in Hugging Face's checkpoints.

The program computes in f32. Tenon widens narrower weights in registers, so they stay as they are.
"""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from examples.llm.config import Config

Params = dict[str, Array]
LayerCache = tuple[Array, Array]  # keys and values, each (key_heads, capacity, head_size)
Cache = list[LayerCache]

EMBEDDING = "model.embed_tokens.weight"


def projection(layer: int, name: str) -> str:
    return f"model.layers.{layer}.{'self_attn' if len(name) == 1 else 'mlp'}.{name}_proj"


def param_shapes(config: Config) -> dict[str, jax.ShapeDtypeStruct]:
    width, hidden = config.width, config.hidden
    queries, keys = config.heads * config.head_size, config.key_heads * config.head_size
    matrices = {"q": (queries, width), "k": (keys, width), "v": (keys, width)}
    matrices |= {"o": (width, queries), "down": (width, hidden)}
    matrices |= {"gate": (hidden, width), "up": (hidden, width)}

    shapes = {EMBEDDING: (config.vocabulary, width), "model.norm.weight": (width,)}
    if not config.is_tied:
        shapes["lm_head.weight"] = (config.vocabulary, width)
    for layer in range(config.layers):
        for norm in ("input_layernorm", "post_attention_layernorm"):
            shapes[f"model.layers.{layer}.{norm}.weight"] = (width,)
        for name, shape in matrices.items():
            shapes[f"{projection(layer, name)}.weight"] = shape
            if name in config.biased:
                shapes[f"{projection(layer, name)}.bias"] = shape[:1]
    return {name: jax.ShapeDtypeStruct(shape, config.dtype) for name, shape in shapes.items()}


def empty_cache(config: Config, capacity: int) -> list[tuple[np.ndarray, np.ndarray]]:
    zeros = functools.partial(np.zeros, (config.key_heads, capacity, config.head_size), np.float32)
    return [(zeros(), zeros()) for _ in range(config.layers)]


def linear(params: Params, layer: int, name: str, x: Array) -> Array:
    key = projection(layer, name)
    y = x @ params[f"{key}.weight"].astype(x.dtype).T
    return y + params[f"{key}.bias"] if f"{key}.bias" in params else y


def rms_norm(config: Config, params: Params, name: str, x: Array) -> Array:
    gain = params[f"model.{name}.weight"].astype(x.dtype)
    scale = lax.rsqrt(jnp.square(x).mean(axis=-1, keepdims=True) + config.epsilon)
    return x * scale * (1 + gain if config.is_gemma else gain)


def rotate(x: Array, angles: Array) -> Array:
    """Turns each pair of elements half a head apart. `x` is (heads, positions, head_size)."""
    halves = x.reshape(*x.shape[:-1], 2, -1)
    cos, sin = jnp.cos(angles)[:, None], jnp.sin(angles)[:, None] * jnp.array([[-1.0], [1.0]])
    return (halves * cos + halves[..., ::-1, :] * sin).reshape(x.shape)


def attend(config: Config, queries: Array, keys: Array, values: Array, positions: Array) -> Array:
    """Each query, at its place in `positions`, sees the keys up to and including its own."""
    grouped = queries.reshape(config.key_heads, -1, *queries.shape[1:])
    scores = jnp.einsum("kgqd,ksd->kgqs", grouped, keys) / math.sqrt(config.head_size)
    seen = jnp.arange(keys.shape[1])
    visible = seen <= positions[:, None]
    if config.window is not None:
        visible &= seen > positions[:, None] - config.window
    weights = jax.nn.softmax(jnp.where(visible, scores, -jnp.inf))
    return jnp.einsum("kgqs,ksd->qkgd", weights, values).reshape(positions.shape[0], -1)


def transformer(
    config: Config, params: Params, tokens: Array, start: Array | int, cache: Cache | None
) -> tuple[Array, Cache]:
    """The last hidden states of `tokens`, which begin at `start`, and the keys and values seen."""
    length = tokens.shape[0]
    positions = start + jnp.arange(length)
    angles = positions[:, None] * config.frequencies()
    activate = jax.nn.gelu if config.is_gemma else jax.nn.silu
    x = params[EMBEDDING][tokens].astype(jnp.float32)
    if config.is_gemma:
        x *= math.sqrt(config.width)
    seen = []
    for layer in range(config.layers):
        project = functools.partial(linear, params, layer)
        h = rms_norm(config, params, f"layers.{layer}.input_layernorm", x)
        queries, keys, values = (
            project(name, h).reshape(length, -1, config.head_size).swapaxes(0, 1) for name in "qkv"
        )
        queries, keys = rotate(queries, angles), rotate(keys, angles)
        if cache is not None:
            keys = lax.dynamic_update_slice_in_dim(cache[layer][0], keys, start, axis=1)
            values = lax.dynamic_update_slice_in_dim(cache[layer][1], values, start, axis=1)
        seen.append((keys, values))
        x += project("o", attend(config, queries, keys, values, positions))
        h = rms_norm(config, params, f"layers.{layer}.post_attention_layernorm", x)
        x += project("down", activate(project("gate", h)) * project("up", h))
    return rms_norm(config, params, "norm", x), seen


def unembed(config: Config, params: Params, hidden: Array) -> Array:
    return hidden @ params[EMBEDDING if config.is_tied else "lm_head.weight"].astype(hidden.dtype).T


def prefill(
    config: Config, params: Params, tokens: Array, start: Array, cache: Cache
) -> tuple[Array, Cache]:
    """Reads tokens into the cache from `start` on, and gives the logits of the one after them."""
    hidden, cache = transformer(config, params, tokens, start, cache)
    return unembed(config, params, hidden[-1]), cache


def decode(
    config: Config, params: Params, token: Array, position: Array, cache: Cache
) -> tuple[Array, Cache]:
    """`prefill`, for exactly one token."""
    return prefill(config, params, token[None], position, cache)


def surprise(config: Config, params: Params, tokens: Array) -> Array:
    """The negative log-likelihood of each token but the first."""
    logits = unembed(config, params, transformer(config, params, tokens[:-1], 0, None)[0])
    return jax.nn.logsumexp(logits, axis=-1) - logits[jnp.arange(len(logits)), tokens[1:]]


def export(config: Config, capacity: int) -> dict[str, jax.export.Exported]:
    """`prefill`, for every length, and `decode`, each updating a cache of `capacity` in place."""
    (length,) = jax.export.symbolic_shape("length", constraints=[f"length <= {capacity}"])
    index = jax.ShapeDtypeStruct((), jnp.int32)
    params, cache = param_shapes(config), empty_cache(config, capacity)
    inputs = {prefill: jax.ShapeDtypeStruct((length,), jnp.int32), decode: index}
    return {
        step.__name__: jax.export.export(
            jax.jit(functools.partial(step, config), donate_argnames="cache")
        )(params, tokens, index, cache)
        for step, tokens in inputs.items()
    }
