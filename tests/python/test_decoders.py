"""Whole language models, against the same JAX code on XLA."""

import collections
import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from safetensors.numpy import load_file

import llama
import tenon
from against_xla import noise
from examples.gpt2 import generate, model

PROMPTS = [
    "Hello",
    "The oldest joint in woodworking is",
    "In a shocking finding, scientists discovered a herd of unicorns living in a remote, "
    "previously unexplored valley in the Andes. Even more surprising to the researchers was",
]
NEW_TOKENS, CAPACITY = 50, 100
MODES = {"native": {}, "guard": {"guard": True}, "portable": {"backend": "portable"}}
SMALL_GPT2 = model.Config(vocabulary=515, context=70, width=120, layers=2, heads=3)


def greedy_logits(prefill, decode, prompt, cache, count):
    """The logits of each step, where each next token is the likeliest."""
    logits, *cache = jax.tree.leaves(prefill(np.array(prompt, np.int32), *jax.tree.leaves(cache)))
    steps = [np.array(logits)]
    for position in range(len(prompt), len(prompt) + count - 1):
        token = np.int32(steps[-1].argmax())
        logits, *cache = jax.tree.leaves(decode(token, np.int32(position), *cache))
        steps.append(np.array(logits))
    return np.stack(steps)


def on_xla(step, params, input_count):
    """Gives a jitted step the flat signature that it has on Tenon."""

    def call(*arguments):
        inputs, cache = arguments[:input_count], arguments[input_count:]
        return step(params, *inputs, list(zip(cache[::2], cache[1::2], strict=True)))

    return call


def assert_same_text(actual, expected):
    print(f"the logits differ by at most {np.abs(actual - expected).max():.1e}")
    np.testing.assert_array_equal(actual.argmax(axis=1), expected.argmax(axis=1))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-3)


@pytest.fixture(scope="module")
def gpt2_on_xla(gpt2_folder):
    """Each prompt's tokens, and the logits that follow them."""
    config = model.Config()
    tokenizer = generate.read_tokenizer(gpt2_folder)
    weights, steps = load_file(gpt2_folder / "model.safetensors"), model.jit(config)
    params = {name: jax.device_put(weights.pop(name)) for name in model.param_shapes(config)}
    prefill, decode = on_xla(steps["prefill"], params, 1), on_xla(steps["decode"], params, 2)
    prompts = [tokenizer.encode(prompt).ids for prompt in PROMPTS]
    cache = model.empty_cache(config, CAPACITY)
    return [(ids, greedy_logits(prefill, decode, ids, cache, NEW_TOKENS)) for ids in prompts]


@pytest.fixture(scope="module")
def gpt2_in_f64(gpt2_folder, gpt2_on_xla):
    """The logits of the same texts, from XLA in double precision."""
    config, weights = model.Config(), load_file(gpt2_folder / "model.safetensors")
    texts = [[*prompt, *logits.argmax(axis=1)[:-1]] for prompt, logits in gpt2_on_xla]
    with jax.enable_x64():
        params = {name: jnp.float64(weights.pop(name)) for name in model.param_shapes(config)}
        transformer = jax.jit(functools.partial(model.transformer, config))
        # One length needs one compilation, and no token sees the padding after it.
        padded = [np.pad(text, (0, CAPACITY - len(text))) for text in texts]
        hidden = [np.asarray(transformer(params, tokens)[0]) for tokens in padded]
        table = np.asarray(params["wte.weight"])
    return [h[: len(text)][-NEW_TOKENS:] @ table.T for h, text in zip(hidden, texts, strict=True)]


@pytest.fixture(scope="module", params=MODES)
def gpt2_on_tenon(request, gpt2_folder, gpt2_on_xla):
    config, weights = model.Config(), gpt2_folder / "model.safetensors"
    module = tenon.compile(model.export(config, CAPACITY), weights, **MODES[request.param])
    cache = model.empty_cache(config, CAPACITY)
    return [
        greedy_logits(module.prefill, module.decode, prompt, cache, NEW_TOKENS)
        for prompt, _ in gpt2_on_xla
    ]


def test_gpt2_writes_the_tokens_that_it_writes_on_xla(gpt2_on_tenon, gpt2_on_xla):
    for actual, (_, expected) in zip(gpt2_on_tenon, gpt2_on_xla, strict=True):
        np.testing.assert_array_equal(actual.argmax(axis=1), expected.argmax(axis=1))


def test_gpt2_has_the_logits_of_xla_in_f32(gpt2_on_tenon, gpt2_on_xla, gpt2_in_f64):
    """A rare step magnifies rounding until XLA itself is further than 1e-3 from the true logits."""
    expected = np.vstack([logits for _, logits in gpt2_on_xla])
    is_accurate = np.abs(expected - np.vstack(gpt2_in_f64)).max(axis=1) <= 1e-3
    assert is_accurate.mean() >= 0.98
    assert_same_text(np.vstack(gpt2_on_tenon)[is_accurate], expected[is_accurate])


def test_gpt2_has_the_logits_of_xla_in_f64(gpt2_on_tenon, gpt2_in_f64):
    assert_same_text(np.vstack(gpt2_on_tenon), np.vstack(gpt2_in_f64))


def small_gpt2():
    params = model.random_params(SMALL_GPT2)
    empty_cache = functools.partial(model.empty_cache, SMALL_GPT2, SMALL_GPT2.context)
    return model.export(SMALL_GPT2, SMALL_GPT2.context), params, model.jit(SMALL_GPT2), empty_cache


def small_llama():
    params, steps = llama.random_params(), {"prefill": llama.prefill, "decode": llama.decode}
    return llama.export(params), params, steps, llama.empty_cache


@pytest.mark.parametrize("decoder", [small_gpt2, small_llama])
def test_one_prefill_serves_every_length(decoder):
    programs, params, steps, empty_cache = decoder()
    modules = [
        tenon.compile(programs, params, backend=b, guard=True) for b in ("native", "portable")
    ]
    prefill, decode = on_xla(steps["prefill"], params, 1), on_xla(steps["decode"], params, 2)
    for length in (1, 3, 7, 17, 33, 66):
        prompt = np.random.default_rng(length).integers(0, 500, length)
        expected = greedy_logits(prefill, decode, prompt, empty_cache(), 4)
        for module in modules:
            actual = greedy_logits(module.prefill, module.decode, prompt, empty_cache(), 4)
            assert_same_text(actual, expected)


def test_a_prompt_longer_than_the_cache_is_refused():
    programs, params, _, empty_cache = small_gpt2()
    prefill = tenon.compile(programs["prefill"], params).main
    with pytest.raises(tenon.Error, match="length <= 70"):
        prefill(np.zeros(71, np.int32), *jax.tree.leaves(empty_cache()))


@pytest.mark.parametrize("step", ["prefill", "decode"])
@pytest.mark.parametrize("decoder", [small_gpt2, small_llama])
def test_a_decoder_gets_the_fused_kernels(decoder, step):
    programs, params, _, _ = decoder()
    loops = tenon.emit(programs[step], "loops", params)
    families = collections.Counter(re.findall(r"^func @([a-z]+)", loops, re.MULTILINE))
    assert families["attention"] == 1  # the layers share it
    assert families["matmul"] >= 4
    assert families["rows"] >= 1


def test_top_k_sampling_draws_the_tokens_that_xla_draws():
    config, key, temperature = model.Config(), jax.random.PRNGKey(5), np.float32(0.8)
    choose, sample = (
        generate.top_k_sampler(config.vocabulary, 40, temperature, seed=5),
        jax.jit(model.sample, static_argnums=0),
    )
    for step in range(30):
        logits = noise(config.vocabulary, seed=step)
        token, key = sample(40, key, logits, temperature)
        assert choose(logits) == token
