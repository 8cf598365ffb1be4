"""Random ops: their distributions, and which draws are the same."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenon
from onnx_graphs import parse

PAIR = "g (float[n] x) => (a, b) {{ a = RandomNormalLike{0}(x)  b = RandomNormalLike{0}(x) }}"
ZEROS = np.zeros(4000, np.float32)


def are_independent(rows):
    return np.abs(np.corrcoef(rows) - np.eye(len(rows))).max() < 0.1


@pytest.mark.parametrize(("code", "dtype"), [(1, "f4"), (10, "f2"), (11, "f8")])
def test_draws_have_their_distributions(code, dtype):
    normal, uniform, like = tenon.compile(
        parse(f"""g (int32[n] x) => (a, b, c) {{
          a = RandomNormal<dtype = {code}, mean = 3.0, scale = 2.0, shape = [200, 100]>()
          b = RandomUniform<dtype = {code}, low = -1.0, high = 3.0, shape = [20000]>()
          c = RandomUniformLike<dtype = {code}>(x) }}"""),
        seed=0,
    ).main(np.zeros(20000, np.int32))
    assert (normal.shape, normal.dtype, uniform.dtype, like.dtype) == ((200, 100), *[dtype] * 3)
    shares = [0.0228, 0.1587, 0.5, 0.8413, 0.9772]
    np.testing.assert_allclose([(normal < t).mean() for t in (-1, 1, 3, 5, 7)], shares, atol=0.01)
    np.testing.assert_allclose(np.histogram(uniform, 4, (-1, 3))[0], 5000, rtol=0.05)
    assert 0 <= like.min() < 0.01
    assert 0.99 < like.max() < 1


def test_nodes_and_calls_are_independent_and_a_modules_seed_repeats_them():
    def draws(**options):
        module = tenon.compile(parse(PAIR.format("")), **options)
        return [*module.main(ZEROS), *module.main(ZEROS)]

    first = draws(seed=1)
    assert are_independent(first + draws(seed=2) + draws() + draws())
    np.testing.assert_array_equal(draws(seed=1), first)
    np.testing.assert_allclose(draws(seed=1, backend="reference"), first, atol=1e-5)


@pytest.mark.parametrize("seed", [None, 3])
def test_calls_from_several_threads_are_independent(seed):
    module = tenon.compile(parse(PAIR.format("")), seed=seed)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(module.main, [np.zeros(100_000, np.float32)] * 12))
    assert are_independent([result.a for result in results])


def test_a_nodes_own_seed_decides_its_draws_as_in_onnx_runtime():
    one, other = (tenon.compile(parse(PAIR.format("<seed = 5.0>"))) for _ in range(2))
    a, b = one.main(ZEROS)
    np.testing.assert_array_equal(a, b)
    np.testing.assert_array_equal(other.main(ZEROS).a, a)
    reseeded = tenon.compile(parse(PAIR.format("<seed = 6.0>")))
    assert are_independent([a, one.main(ZEROS).a, reseeded.main(ZEROS).a])


def test_steps_of_loops_and_calls_of_functions_are_independent():
    model = parse(
        """g (float[n] x, int64 count) => (rows, a, b) <int64 three = {3}> {
          rows = Loop(count, ) <body = outer (int64 i, bool go) => (go, some) {
            some = Loop(three, ) <body = inner (int64 j, bool on) => (on, row) {
              row = RandomUniformLike(x) }> }>
          a = local.noise(x)
          b = local.noise(x) }
        <domain: "local", opset_import: ["": 21]> noise (x) => (y) { y = RandomUniformLike(x) }"""
    )
    rows, a, b = tenon.compile(model, seed=0).main(ZEROS, np.array(3))
    assert are_independent([*rows.reshape(9, -1), a, b])


def test_a_draw_that_decides_a_size_is_the_same_in_each_stage():
    module = tenon.compile(
        parse("g (float[n] p) => (kept, at) { kept = Bernoulli<dtype = 9>(p)  at = NonZero(kept) }")
    )
    (kept, at), again = module.main(ZEROS + 0.25), module.main(ZEROS + 0.25)
    np.testing.assert_array_equal(at, np.nonzero(kept))
    assert 0.2 < kept.mean() < 0.3
    assert (kept != again.kept).any()


def test_multinomial_draws_classes_by_their_logits():
    module = tenon.compile(
        parse("g (float[b,c] x) => (y) { y = Multinomial<sample_size = 20000>(x) }"), seed=0
    )
    chances = np.float32([[0.1, 0, 0.6, 0.3], [0, 0.5, 0.5, 0]])
    with np.errstate(divide="ignore"):
        drawn = module.main(np.log(chances) + 900)
    assert drawn.dtype == np.int32
    counts = np.array([np.bincount(row, minlength=4) for row in drawn])
    np.testing.assert_allclose(counts / 20000, chances, rtol=0.06)


def test_dropout_drops_only_in_training():
    module = tenon.compile(
        parse("g (float[n] x, float r, bool t) => (y, mask) { y, mask = Dropout(x, r, t) }"), seed=0
    )
    y, mask = module.main(ZEROS + 3, np.float32(0.75), np.True_)
    np.testing.assert_array_equal(y, mask * 12)
    assert 0.22 < mask.mean() < 0.28
    y, mask = module.main(ZEROS + 3, np.float32(0.75), np.False_)
    assert mask.all()
    assert (y == 3).all()
    with pytest.raises(tenon.Error, match="ratio"):
        module.main(ZEROS, np.float32(1), np.True_)
