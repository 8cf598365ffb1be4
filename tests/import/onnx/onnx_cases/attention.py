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
        c.integers([c.symbolic(c.pick(batch, 2 * batch, 3 * batch + 2))], 0, keys + 1, np.int32),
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


def with_scores(c, results):
    """ONNX Runtime does not infer the type of a fourth output."""
    if isinstance(results, list) and len(results) == 4:
        c.declared[results[3]] = c.dtype
    return results


@generates(microsoft="MultiHeadAttention")
def multi_head_attention(c):
    batch, queries, heads, width = c.size(1, 3), c.size(1), c.between(1, 3), c.between(1, 9)
    keys, past = c.pick(queries, c.size(1)), c.maybe(c.size())
    is_split = past is None and c.chance(0.3)
    shape = [batch, heads, keys, width] if is_split else [batch, keys, heads * width]
    total, is_buffer = keys + (past or 0), past is not None and c.chance(0.4)
    room = total + c.between(0, 3) if is_buffer else past
    results = c.apply(
        c.plain([batch, queries, heads * width]),
        c.plain(shape),
        c.plain(shape),
        c.maybe(c.plain([3 * heads * width])),
        padding_mask(c, batch, queries, total),
        None,
        *(c.plain([batch, heads, room, width]) for _ in range(2 * (past is not None))),
        past_sequence_length=c.sizes([past], np.int32) if is_buffer else None,
        outputs=c.pick(1, 3, 4) if past is None else c.pick(3, 4),
        **masking(c, batch, heads, queries, total),
    )
    return with_scores(c, results)


@generates(microsoft="DecoderMaskedMultiHeadAttention")
def decoder_masked_attention(c):
    c.dtype, c.tolerance = np.dtype(np.float32), 5e-3
    groups, beams, heads, width = c.between(1, 2), c.between(1, 3), c.between(1, 3), 32
    batch, past, shows = groups * beams, c.between(1, 9), c.between(0, 1)
    room = past + c.between(1, 3)
    tokens = [c.plain([batch, 1, heads * width]) for _ in range(3)]
    caches = [c.plain([batch, heads, room, width]) for _ in range(2)]
    shared = {"bias": c.maybe(c.plain([3 * heads * width])), "num_heads": heads}
    if c.chance(0.3):
        return c.apply(tokens[0], *caches, c.maybe(c.integers([batch, room], 0, 2, "i")), **shared)
    results = c.apply(
        *tokens,
        c.maybe(c.integers([batch, past + 1], 0, 2, np.int32)),
        c.maybe(c.plain([1 if beams > 1 else batch, heads, 1, past + 1])),  # or it mixes beams up
        *caches,
        c.sizes([past], np.int32),
        np.int32([beams]),
        c.integers([groups, beams, room], 0, beams, np.int32) if beams > 1 else None,
        past_present_share_buffer=1,
        output_qk=shows,
        outputs=3 + shows,
        **shared,
    )
    return with_scores(c, results)


def quantized_cache(c, shared, width, bits):
    """The inputs and attributes that say how it is quantized."""
    kind = c.pick("PER_TENSOR", "PER_CHANNEL")
    each = [1] if kind == "PER_TENSOR" else [1, shared, 1, width]
    settings = {"kv_cache_bit_width": bits}
    for side in "kv":
        scale = np.float32(2.0 ** (c.numbers.integers(1, 3, each) - bits))
        settings |= {f"{side}_scale": scale, f"{side}_quant_type": kind}
    return settings


@generates(microsoft="GroupQueryAttention")
def group_query_attention(c):
    shared, width, rotates = c.between(1, 2), 16, c.flag()
    heads, length, past = shared * c.between(1, 2), c.size(1), c.pick(0, c.between(1, 9))
    batch = 1 if past and length > 1 else c.size(1, 3)
    total, is_borrowed, bits = past + length, c.chance(0.1), c.pick(0, 0, 0, 4, 8)
    room = c.symbolic(c.pick(total if is_borrowed else past, total, total + 3))
    is_ragged = c.chance() and (past == 0 or length == 1)
    used = np.int32([c.between(1, total) if is_ragged else total for _ in range(batch)])
    # What a query in the padding gets from a window of nothing else is undefined.
    window = None if is_ragged and length > 1 else c.maybe(1, 3)
    shown = 0 if is_ragged else c.pick(0, 0, 1, 2)  # ONNX Runtime leaves the padding's unset.
    slides = window and not is_borrowed and bits != 4 and c.chance()
    if slides:
        room, shown = c.symbolic(window + c.between(0, 3)), 0
    shape = [batch, shared, room, width // 2 if bits == 4 else width]
    dtype = {0: c.dtype, 4: np.uint8, 8: np.int8}[bits]
    c.dtype = np.dtype(np.float32) if bits else c.dtype
    caches = [c.values(shape, dtype, edges=None) for _ in range(2)]
    for cache in caches:  # What lies beyond a sequence's end is no part of it.
        for row, count in zip(cache, used, strict=True):
            end = count if is_borrowed else max(count - length, 0)
            row[:, end:] = 0 if is_borrowed else np.nan if c.has_edges and not bits else 7
    counts = [heads, shared, shared] if is_borrowed or c.chance() else [heads + 2 * shared, 0, 0]
    lengths = [length, *[0 if is_borrowed else length] * 2]
    angles = [total + c.spoiled(3, -1), width // 2]
    results = c.apply(
        *(
            c.plain([batch, tokens, count * width]) if count else None
            for tokens, count in zip(lengths, counts, strict=True)
        ),
        *(c.given(cache, shape) for cache in caches),
        c.given(c.spoiled(used - 1, used - 1 if slides else used + 30, -used - 1), [batch]),
        c.sizes(total, np.int32),
        *(c.plain(angles) for _ in range(2 * bool(rotates))),
        position_ids=c.maybe(c.integers([batch, length], 0, 3)),
        attention_bias=c.maybe(c.plain([c.pick(1, batch), c.pick(1, heads), length, total])),
        head_sink=c.pick(None, None, c.plain([heads])),
        num_heads=heads,
        kv_num_heads=shared,
        causal=None if window else c.flag(),
        do_rotary=rotates,
        rotary_interleaved=c.flag(),
        local_window_size=window,
        sliding_window_cache=1 if slides else None,
        scale=c.maybe(0.3),
        softcap=c.maybe(1.5),
        smooth_softmax=c.pick(None, None, 0, 1),
        qk_output=shown,
        outputs=4 if shown else 3,
        **(quantized_cache(c, shared, width, bits) if bits else {}),
    )
    if not slides:
        return with_scores(c, results)
    # The rows after those that it keeps are undefined.
    run = room - window + 1
    kept = used - run * -(-np.maximum(used - room, 0) // run)
    is_kept = np.arange(room)[:, None] < kept[:, None, None, None]
    c.tolerance = 2e-3  # The cache of an f16 model is rounded.
    wide = [c.cast(cache, np.float32) for cache in results[1:]]
    return [results[0], *(c.op("Where", is_kept, cache, np.float32(0)) for cache in wide)]


@generates(microsoft="SparseAttention")
def sparse_attention(c):
    """ONNX Runtime's wants its caches bound in place, so the peer is attention with that mask."""
    heads, width, block, blocks = 4, 8, 16, 3
    past, length = c.pick((0, c.between(1, 48)), (c.between(1, 47), 1))
    batch, total = c.between(1, 2), past + length
    layouts = np.tril(c.numbers.random([2, blocks, blocks]) < 0.5) | np.eye(blocks, dtype=bool)
    starts = np.pad(layouts.sum(2).cumsum(1), [(0, 0), (1, 0)])
    columns = [np.append(each.nonzero()[1], [-1] * 6)[: starts.max()] for each in layouts]
    q, k, v = (c.values([batch, length, heads, width], "f", edges=None, scale=1) for _ in range(3))
    caches = [np.zeros([batch, heads, block * blocks, width], "f") for _ in range(2)]
    for cache in caches:
        cache[:, :, :past] = c.values([batch, heads, past, width], edges=None)
    keys, values = (cache.copy() for cache in caches)
    keys[:, :, past:total], values[:, :, past:total] = k.swapaxes(1, 2), v.swapaxes(1, 2)
    visible = np.tril(layouts.repeat(block, 1).repeat(block, 2))[[0, 1, 0, 1], past:total]
    weights = np.exp(np.einsum("bqhd,bhkd->bhqk", q, keys) / width**0.5) * visible
    y = np.einsum("bhqk,bhkd->bqhd", weights / weights.sum(-1, keepdims=True), values)
    c.peer = [y.reshape(batch, length, -1), keys, values]
    return c.apply(
        *(c.given(x.reshape(batch, length, -1)) for x in (q, k, v)),
        *map(c.given, [*caches, np.int32(starts), np.int32(columns)]),
        c.sizes(total, np.int32),
        c.given(np.full(batch, total, np.int32)),
        num_heads=heads,
        kv_num_heads=heads,
        sparse_block_size=block,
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


@generates(microsoft="MRotaryEmbedding")
def multimodal_rotary_embedding(c):
    batch, length, heads = c.size(1, 3), c.size(1), c.between(1, 3)
    sections = [c.between(1, 4), *c.several(2, 0, 3)]
    pairs, rest = sum(sections), c.pick(0, 0, 2)
    width = 2 * pairs + rest
    return c.apply(
        c.plain(c.pick([batch, length, heads * width], [batch, heads, length, width])),
        c.indices([3, batch, length], 30, least=0),
        *(c.plain([30, pairs]) for _ in range(2)),
        mrope_section=sections,
        mrope_layout=c.flag(),
        interleaved=c.flag(),
        num_heads=heads,
        rotary_embedding_dim=2 * pairs if rest else None,
        scale=c.maybe(0.5),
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
        is_packed_batching=c.flag(),
        scale=c.maybe(0.5),
    )
