"""Attention and rotary embeddings, of the standard and of ONNX Runtime."""

import numpy as np

from .case import generates


@generates("Attention")
def attention(c):
    batch, queries, keys, width = c.size(1, 3), c.size(1), c.size(1), c.between(1, 9)
    keys = keys if queries > 1 else queries  # ONNX Runtime lets a lone query see every new key.
    c.dtype = c.pick(np.float16, np.float32)
    if c.opset >= 25:  # ONNX Runtime lacks its windows.
        c.peer = "reference"
    shared = c.between(1, 2)
    heads, is_flat, past = shared * c.between(1, 2), c.chance(), c.maybe(c.size())

    def tokens(count, length):
        return c.plain([batch, length, count * width] if is_flat else [batch, count, length, width])

    total = keys + (past or 0)
    scores = [*c.broadcast_to([batch, heads]), queries, total]
    mode = c.maybe(0, 1, 2, 3) if c.peer == "runtime" else c.maybe(1, 2, 3)
    hides = mode != 2 or c.peer == "reference"  # ONNX Runtime shows a hidden score as finite.
    return c.apply(
        tokens(heads, queries),
        tokens(shared, keys),
        tokens(shared, keys),
        c.maybe(
            c.tensor(scores, bool if hides and c.chance() else None, edges=[-np.inf, -1e4, 0.0])
        ),
        *(c.plain([batch, shared, past, width]) for _ in range(2 * (past is not None))),
        nonpad_kv_seqlen=c.maybe(c.integers([batch], 0, keys + 1))
        if past is None and hides
        else None,
        q_num_heads=heads if is_flat else None,
        kv_num_heads=shared if is_flat else None,
        is_causal=c.flag() if hides else None,
        scale=c.maybe(0.3),
        softcap=c.maybe(1.5),
        left_window_size=c.maybe(0, 2),
        right_window_size=c.maybe(0, 2),
        qk_matmul_output_mode=mode,
        outputs=4 if mode is not None else 1 if past is None else 3,
    )


def padding_mask(c, batch, queries, keys):
    return c.maybe(
        c.indices([batch], keys + 1, np.int32, least=0),
        c.given(np.int32([*c.several(batch, 1, keys), *c.several(batch, 0, 1)])),
        c.integers([batch, keys], 0, 2, np.int32),
        c.integers([batch, queries, keys], 0, 2, np.int32),
    )


def masking(c, batch, heads, queries, keys, may_bias=True):
    c.tolerance = 5e-3  # A row that is all masked has scores near -10000, and few of their digits.
    bias = [c.pick(1, batch), c.pick(1, heads), queries, keys]
    return {
        "attention_bias": c.maybe(c.plain(bias)) if may_bias else None,
        "mask_filter_value": c.maybe(-3.0),
        "num_heads": heads,
        "scale": c.maybe(0.3),
        "unidirectional": c.flag(),
    }


@generates(microsoft="Attention")
def packed_attention(c):
    batch, length, features = c.between(1, 3), c.size(1), c.between(1, 9)
    heads, width, past = c.between(1, 3), c.between(1, 9), c.maybe(c.size())
    widths = [heads * width] * 2 + [heads * (width if past is not None else c.between(1, 9))]
    total = length + (past or 0)
    return c.apply(
        c.plain([batch, length, features]),
        c.plain([features, sum(widths)], scale=0.3),
        c.plain([sum(widths)]),
        padding_mask(c, batch, length, total),
        None if past is None else c.plain([2, batch, heads, past, width]),
        qkv_hidden_sizes=widths if widths[0] != widths[2] else None,
        outputs=1 if past is None else 2,
        **masking(c, batch, heads, length, total, may_bias=past is None),
    )


@generates(microsoft="MultiHeadAttention")
def multi_head_attention(c):
    batch, queries, heads, width = c.size(1, 3), c.size(1), c.between(1, 3), c.between(1, 9)
    keys, past = c.pick(queries, c.size(1)), c.maybe(c.size())
    is_split = past is None and c.chance(0.3)
    shape = [batch, heads, keys, width] if is_split else [batch, keys, heads * width]
    total = keys + (past or 0)
    return c.apply(
        c.plain([batch, queries, heads * width]),
        c.plain(shape),
        c.plain(shape),
        c.maybe(c.plain([3 * heads * width])),
        padding_mask(c, batch, queries, total),
        None,
        *(c.plain([batch, heads, past, width]) for _ in range(2 * (past is not None))),
        outputs=1 if is_split else c.pick(1, 3) if past is None else 3,
        **masking(c, batch, heads, queries, total),
    )


@generates(microsoft="GroupQueryAttention")
def group_query_attention(c):
    shared, width, rotates = c.between(1, 2), 16, c.flag()
    heads, length, past = shared * c.between(1, 2), c.size(1), c.pick(0, c.between(1, 9))
    batch = 1 if past and length > 1 else c.size(1, 3)
    total = past + length
    room = c.symbolic(c.pick(past, total, total + 3))
    is_ragged = c.chance() and (past == 0 or length == 1)
    # What a query in the padding gets from a window of nothing else is undefined.
    used = np.int32([c.between(1, total) if is_ragged else total for _ in range(batch)])
    caches = [c.values([batch, shared, room, width], edges=None) for _ in range(2)]
    for cache in caches:  # What lies beyond a sequence's end is no part of it.
        for row, count in zip(cache, used, strict=True):
            row[:, max(count - length, 0) :] = np.nan if c.has_edges else 7
    counts = c.pick([heads, shared, shared], [heads + 2 * shared, 0, 0])
    angles = [total + c.spoiled(3, -1), width // 2]
    return c.apply(
        *(c.plain([batch, length, count * width]) if count else None for count in counts),
        *(c.given(cache, [batch, shared, room, width]) for cache in caches),
        c.given(c.spoiled(used - 1, used + 30, -used - 1), [batch]),
        c.sizes(total, np.int32),
        *(c.plain(angles) for _ in range(2 * bool(rotates))),
        attention_bias=c.maybe(c.plain([c.pick(1, batch), c.pick(1, heads), length, total])),
        num_heads=heads,
        kv_num_heads=shared,
        do_rotary=rotates,
        rotary_interleaved=c.flag(),
        local_window_size=None if is_ragged and length > 1 else c.maybe(1, 3),
        scale=c.maybe(0.3),
        softcap=c.maybe(1.5),
        outputs=3,
    )


@generates("LinearAttention")
def linear_attention(c):
    batch, length, heads, group = c.size(1, 2), c.size(1), c.between(1, 3), c.between(1, 2)
    width, value_width = c.between(1, 19), c.between(1, 19)
    rule = c.pick("linear", "gated", "delta", "gated_delta")

    def packed(count):
        return c.plain([batch, length, count], scale=0.3)

    return c.apply(
        packed(heads * group * width),
        packed(heads * width),
        packed(heads * value_width),
        past_state=c.maybe(c.plain([batch, heads, width, value_width])),
        decay=packed(heads * c.pick(1, width)) if "gated" in rule else None,
        beta=packed(c.pick(1, heads)) if "delta" in rule else None,
        q_num_heads=heads * group,
        kv_num_heads=heads,
        scale=c.maybe(0.0, 0.5),
        update_rule=rule,
        outputs=2,
    )


@generates("RotaryEmbedding", microsoft="RotaryEmbedding")
def rotary_embedding(c):
    batch, length, heads, half = c.size(1, 3), c.size(1), c.between(1, 3), c.between(1, 9)
    turned, places = c.maybe(c.between(1, half)), length + c.between(0, 5)
    positions = c.indices([batch, length], places, least=0)
    if c.chance(0.3):
        positions = c.indices([1], places - length + 1, least=0) if c.domain else None
    angles = [*([batch, length] if positions is None else [places]), turned or half]
    return c.apply(
        c.tensor(c.pick([batch, length, heads * 2 * half], [batch, heads, length, 2 * half])),
        position_ids=positions,
        cos_cache=c.plain(angles),
        sin_cache=c.plain(angles),
        interleaved=c.flag(),
        num_heads=heads,
        rotary_embedding_dim=turned and 2 * turned,
    )
