"""Random primitives on random pipelines: each step is refused, or leaves the results as they were.

TENON_SEEDS="5000 100" chooses the first seed and the count.
"""

import collections
import os
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tenon
from sample_kernels import F32, I32, as_tuple, integers
from tenon import kernel as tk

FIRST, COUNT = map(
    int, os.environ.get("TENON_SEEDS", "0 600" if os.environ.get("TENON_FULL") else "0 30").split()
)


class Pipeline:
    def __init__(self, rng):
        self.rng = rng
        self.dtype = rng.choice([I32, I32, tk.Int(16), F32])
        sizes = [rng.randint(9, 23) for _ in range(2)]
        shape = [
            tk.var(name) if rng.random() < 0.3 else n for name, n in zip("hw", sizes, strict=True)
        ]
        self.inputs = [tk.placeholder(shape, self.dtype, name) for name in "ab"]
        self.arrays = [
            integers(
                2, *sizes, low=-2, high=3, dtype=str(self.dtype).lower().replace("(", "")[:-1]
            )[k]
            for k in range(2)
        ]
        self.tensors = list(self.inputs)
        for _ in range(rng.randint(1, 4)):
            self.tensors.append(
                rng.choice(self.KINDS)(self, self.tensors[-1], rng.choice(self.tensors))
            )
        self.outputs = [self.tensors[-1], *rng.sample(self.tensors[2:], rng.random() < 0.2)]

    def stage(self, shape, element):
        return tk.compute(shape, element, self.rng.choice(["f", "g", "h"]), self.dtype)

    @staticmethod
    def clamped(t, y, x):
        return t[tk.clamp(y, 0, t.shape[0] - 1), tk.clamp(x, 0, t.shape[1] - 1)]

    def pointwise(self, t, u):
        return self.stage(t.shape, lambda y, x: t[y, x] - self.clamped(u, y, x) + (x - y) % 3)

    def stencil(self, t, _):
        dy, dx = self.rng.randint(0, 2), self.rng.randint(0, 2)
        shape = t.shape[0] - dy, t.shape[1] - dx
        return self.stage(shape, lambda y, x: t[y, x + dx] - t[y + dy, x] + t[y + dy // 2, x])

    def edged(self, t, _):
        return self.stage(
            t.shape, lambda y, x: self.clamped(t, y - 1, x + 1) + self.clamped(t, y + 1, x)
        )

    def padded(self, t, _):
        h, w = t.shape
        return self.stage(
            (h + 2, w + 1), lambda y, x: tk.select(tk.all(y >= 1, y <= h, x < w), t[y - 1, x], 1)
        )

    def resampled(self, t, _):
        h, w = t.shape
        return self.rng.choice(
            [
                lambda: self.stage((w, h), lambda y, x: t[x, w - 1 - y]),
                lambda: self.stage((2 * h, w), lambda y, x: t[y // 2, x]),
                lambda: self.stage((h, (w + 1) // 2 + 8), lambda y, x: t[y, 2 * x % w]),
            ]
        )()

    def gathered(self, t, u):
        return self.stage(t.shape, lambda y, x: self.clamped(u, y, x + t[y, x].astype(I32)))

    def window(self, t, u):
        r, c = tk.reduce_axis(self.rng.randint(1, 3), "r"), tk.reduce_axis((1, 3), "c")
        reduce = self.rng.choice([tk.sum, tk.max])
        shape = t.shape[0] - 2, t.shape[1] - 2
        return self.stage(
            shape, lambda y, x: reduce(t[y + r, x + c] * (r - 1), [r, c]) + self.clamped(u, y, x)
        )

    def product(self, t, _):
        k, b = tk.reduce_axis(t.shape[1], "k"), self.inputs[1]
        return self.stage(
            (t.shape[0], b.shape[1]), lambda y, x: tk.sum(t[y, k] * self.clamped(b, k, x), k)
        )

    def imperative(self, t, _):
        h, w = t.shape
        out = self.stage(t.shape, lambda y, x: t[y, x])
        dy, dx = self.rng.choice([(1, 0), (0, 1), (1, -1), (1, 1), (0, 0)])
        with tk.for_(1, h, name="y") as y, tk.for_(1, w - 1, name="x") as x:
            out[y, x] = tk.clamp(out[y - dy, x - dx] + out[y, x], -9, 9)
        return out

    KINDS = (
        pointwise,
        stencil,
        stencil,
        edged,
        padded,
        resampled,
        gathered,
        window,
        window,
        product,
        imperative,
    )


def random_step(s, rng):
    stage, other = rng.choice(s.stages), rng.choice(s.stages)
    loops = stage.loops or other.loops
    loop, at = rng.choice(loops), rng.choice(other.loops or loops)
    position = rng.randrange(len(loops))
    tensor = rng.choice(["a", "b", other.name, other.name])
    tail, factor = rng.choice(["guard", "peel", "overlap"]), rng.choice([1, 2, 3, 4, 5, 8, 16])

    def slide():
        stage.compute_at(other, at)
        stage.store_root() if rng.random() < 0.5 else stage.store_at(other, other.loops[0])

    steps = [
        (4, lambda: stage.split(loop, factor, tail=tail)),
        (1, lambda: stage.split(loop, nparts=factor, tail=tail)),
        (1, lambda: stage.tile(loop, rng.choice(loops), factor, 4, tail=tail)),
        (2, lambda: stage.fuse(*loops[position : position + 2])),
        (3, lambda: stage.reorder(*rng.sample(loops, min(3, len(loops))))),
        (3, lambda: stage.vectorize(rng.choice([loop, loops[-1]]))),
        (1, lambda: stage.unroll(loops[-1], rng.choice([0, 0, 3]))),
        (2, lambda: stage.parallel(loop)),
        (6, lambda: stage.compute_at(other, at)),
        (5, slide),
        (1, stage.inline),
        (1, lambda: s.cache_read(tensor, [stage])),
        (1, lambda: s.cache_write(stage)),
        (2, lambda: s.rfactor(stage, loops[-1], rng.choice([0, -1]))),
        (1, lambda: stage.prefetch(tensor, loop)),
        (1, lambda: stage.store_in_panels(rng.choice([0, 1]), factor)),
        (4, lambda: s.reuse_at(tensor, stage, loop)),
        (1, lambda: s.buffer_at(stage, loop)),
    ]
    rng.choices([step for _, step in steps], [weight for weight, _ in steps])[0]()


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_each_step_is_refused_or_keeps_the_results(seed):
    rng = random.Random(seed)
    pipeline = Pipeline(rng)
    s = tk.Schedule(pipeline.inputs, pipeline.outputs)

    def results(**options):
        return as_tuple(tk.build(s, guard=True, threads=3, **options)(*pipeline.arrays))

    def check(**options):
        for got, wanted in zip(results(**options), expected, strict=True):
            assert_array_equal(got, wanted, err_msg=f"{s.steps}\n{s}", strict=True)

    expected = results(auto=False)
    check(auto=True)
    outcomes = collections.Counter()
    while outcomes["applied"] < 7 and outcomes.total() < 100:
        before = s.steps
        try:
            random_step(s, rng)
        except tenon.Error as error:
            assert ": error: " in str(error)  # noqa: PT017 - a bug in Tenon has no place
        outcomes["applied" if s.steps != before else "refused"] += 1
        if s.steps != before:
            check(backend=rng.choice(["native", "native", "portable"]))
    assert outcomes["applied"] == 7
    replayed = tk.Schedule(pipeline.inputs, pipeline.outputs).replay(s.steps)
    assert str(replayed) == str(s)
    assert all(np.size(result) for result in expected)
