"""Ops whose positions are data, and those that select elements."""

import math

import numpy as np

from .case import ORDERED_EDGES, generates

REDUCTIONS = {11: [], 13: [], 16: ["add", "mul"], 18: ["add", "mul", "max", "min"]}


@generates("Gather")
def gather(c):
    c.tolerance = 0
    shape = c.shape(1)
    axis = c.axis(len(shape))
    indices = c.indices(c.shape(0, 2), shape[axis], c.type_of("indices"))
    return c.apply(c.tensor(shape), indices, axis=axis)


@generates("GatherElements")
def gather_elements(c):
    shape = c.shape(1)
    axis = c.axis(len(shape))
    picked = [c.pick(size, c.size(most=size)) for size in shape]
    picked[axis] = c.size()
    return c.apply(c.tensor(shape), c.indices(picked, shape[axis], c.type_of("indices")), axis=axis)


def points(c, outer, sizes):
    """Index vectors into axes of these sizes."""
    columns = [c.numbers.integers(-n, max(n, 1), outer) + c.spoiled(0, n, -n) for n in sizes]
    return c.given(np.stack(columns, -1), [*outer, len(sizes)])


@generates("GatherND")
def gather_nd(c):
    batch = c.shape(0, 1) if c.opset >= 12 else []
    indexed, rest = c.shape(1, 2), c.shape(0, 1, least=1)  # Else it checks no index.
    indices = points(c, batch + c.shape(0, 2), indexed)
    return c.apply(c.tensor(batch + indexed + rest), indices, batch_dims=len(batch))


@generates("Scatter ScatterElements")
def scatter_elements(c):
    shape = c.shape(1)
    axis = c.axis(len(shape))
    updated = [c.pick(size, c.size(most=size)) for size in shape]
    return c.apply(
        c.tensor(shape, edges=ORDERED_EDGES),
        c.indices(updated, shape[axis], c.type_of("indices")),
        c.tensor(updated, edges=ORDERED_EDGES),
        axis=axis,
        reduction=c.pick(None, *REDUCTIONS.get(c.opset, [])),
    )


@generates("ScatterND")
def scatter_nd(c):
    outer, indexed, rest = c.shape(0, 2), c.shape(1, 2), c.shape(0, 2)
    return c.apply(
        c.tensor(indexed + rest, edges=ORDERED_EDGES),
        points(c, outer, indexed),
        c.tensor(outer + rest, edges=ORDERED_EDGES),
        reduction=c.pick(None, *REDUCTIONS.get(c.opset, [])),
    )


@generates("TensorScatter")
def tensor_scatter(c):
    shape = c.shape(3, 4, least=1)
    axis = c.pick(1, -2, len(shape) - 1)
    fresh, mode = list(shape), c.maybe("linear", "circular")
    fresh[axis] = c.size(most=shape[axis] + c.spoiled(0, 1))
    room = 3 * shape[axis] if mode == "circular" else shape[axis] - fresh[axis] + 1
    starts = c.maybe(c.integers(shape[:1], c.spoiled(0, -1), room + c.spoiled(0, 1)))
    return c.apply(c.tensor(shape), c.tensor(fresh), starts, axis=axis, mode=mode)


@generates("OneHot")
def one_hot(c):
    shape, depth = c.shape(1, 3), c.size()
    dtype = c.pick(np.int64, np.int64, np.int32, np.float32)
    indices = c.numbers.integers(-depth - 2, depth + 2, shape)
    return c.apply(
        c.given(np.asarray(indices, dtype), shape),
        c.sizes(c.pick(depth, [depth]), c.pick(dtype, np.int64)),
        c.tensor([2], c.pick(dtype, np.float32)),
        axis=c.maybe(c.axis(len(shape) + 1)),
    )


@generates("ReverseSequence")
def reverse_sequence(c):
    shape, time = c.shape(2), c.between(0, 1)
    lengths = c.indices([shape[1 - time]], shape[time] + 1, least=0)
    return c.apply(c.tensor(shape), lengths, time_axis=time, batch_axis=1 - time)


@generates("NonZero")
def non_zero(c):
    return c.apply(c.tensor(c.shape()))


@generates("Compress")
def compress(c):
    shape = c.shape(1)
    axis = c.maybe(c.axis(len(shape)))
    size = math.prod(shape) if axis is None else shape[axis]
    return c.apply(c.tensor(shape), c.tensor([c.pick(size, c.size())], bool), axis=axis)


@generates("TopK")
def top_k(c):
    shape = c.shape(1)
    axis = c.axis(len(shape))
    k = c.spoiled(c.between(0, shape[axis]), -1, shape[axis] + 1)
    count = {"K": c.sizes([k])} if c.opset >= 10 else {"k": k or -1}
    return c.apply(
        c.tensor(shape, edges=ORDERED_EDGES), **count, axis=axis, largest=c.flag(), outputs=2
    )


@generates("Unique")
def unique(c):
    shape = c.shape(1, 3)
    axis = c.maybe(c.axis(len(shape)))
    x = c.tensor(shape, edges=ORDERED_EDGES)
    if c.chance():  # so that slices repeat
        x = c.given(c.numbers.integers(0, 2, shape).astype(c.dtype), shape)
    return c.apply(x, axis=axis, sorted=c.flag(), outputs=4)


@generates("TfIdfVectorizer")
def tf_idf_vectorizer(c):
    longest, words = c.between(1, 3), c.pick([-7, 0, 3, 2**31 - 1], [0, 1, 3, 4])
    pools = [
        sorted({tuple(c.random.choices(words, k=n)) for _ in range(c.between(n == 1, 9))})
        for n in range(1, longest + 1)
    ]
    tokens = [[token for gram in pool for token in gram] for pool in pools]
    count, shape = sum(map(len, pools)), [*c.shape(0, 1, least=1), c.size()]
    return c.apply(
        c.given(c.numbers.choice([*words, 5], shape).astype(c.dtype), shape),
        pool_int64s=[token for some in tokens for token in some],
        ngram_counts=[sum(map(len, tokens[:n])) for n in range(longest)],
        ngram_indexes=c.random.sample(range(count), count),
        min_gram_length=c.between(1, longest),
        max_gram_length=c.between(1, longest),
        max_skip_count=c.pick(0, 1, 5),
        mode=c.pick("TF", "IDF", "TFIDF"),
        weights=c.maybe(c.numbers.random(count).tolist()),
    )


@generates("NonMaxSuppression")
def non_max_suppression(c):
    batch, classes, count = c.size(most=3), c.size(most=3), c.size()
    boxes = c.numbers.integers(0, 5, (batch, count, 4)).astype(np.float32)
    scores = c.numbers.integers(-2, 9, (batch, classes, count)).astype(np.float32) / 8
    return c.apply(
        c.given(boxes, [batch, count, 4]),
        c.given(scores, [batch, classes, count]),
        max_output_boxes_per_class=c.pick(None, *[c.sizes([c.pick(-1, 0, 2, 5, 2**63 - 1)])] * 5),
        iou_threshold=c.maybe(c.given(np.float32([c.spoiled(c.pick(0, 0.25, 0.5, 1), -1, 2)]))),
        score_threshold=c.maybe(c.given(np.float32([0.25]))),
        center_point_box=c.flag(),
    )


@generates("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def loss(c):
    batch, classes, rest = c.size(1), c.size(1), c.shape(0, 2, least=1)
    return c.apply(
        c.plain([batch, classes, *rest]),
        c.indices([batch, *rest], classes, c.pick(np.int32, np.int64), least=0),
        c.maybe(c.given(np.abs(c.values([classes], edges=None)), [classes])),
        ignore_index=c.maybe(0, 1, -1, int(classes)),
        reduction=c.maybe("mean", "sum", "none"),
    )
