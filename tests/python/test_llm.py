"""examples/llm, on small generated models and on a published one."""

import dataclasses
import functools
import json
import subprocess
import sys

import jax
import numpy as np
import pytest
import tokenizers
from commands import ROOT
from safetensors.numpy import load_file

import tenon
from against_xla import assert_close
from examples.gpt2.generate import greedy, read_tokenizer
from examples.llm import chat, model
from examples.llm.config import Config
from examples.llm.generated import write_weights

LLAMA = Config(301, 96, 200, layers=2, heads=6, key_heads=2, head_size=16)
MODELS = {
    "llama": dataclasses.replace(LLAMA, dtype="bfloat16", rope_scaling=(8, 1, 4, 32)),
    "qwen": dataclasses.replace(LLAMA, dtype="float16", is_tied=False, biased=("q", "k", "v")),
    "mistral": dataclasses.replace(LLAMA, window=5),
    "gemma": dataclasses.replace(LLAMA, key_heads=1, head_size=32, is_gemma=True),
}
TOKENS = np.random.default_rng(0).integers(0, 301, 20, np.int32)


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("name", "quantize", "tolerance"),
    [*((name, None, 1e-4) for name in MODELS), ("llama", "int8", 0.1), ("gemma", "int4", 0.9)],
)
def test_reading_in_pieces_gives_the_logits_of_reading_at_once(name, quantize, tolerance, tmp_path):
    config = MODELS[name]
    write_weights(config, tmp_path / "model.safetensors")
    params = load_file(tmp_path / "model.safetensors")
    hidden, _ = jax.jit(functools.partial(model.transformer, config))(params, TOKENS, 0, None)
    expected = np.asarray(model.unembed(config, params, hidden))

    programs = model.export(config, 24)
    module = tenon.compile(programs, tmp_path, quantize=quantize, guard=True)
    cache = jax.tree.leaves(model.empty_cache(config, 24))
    assert_close(module.prefill(TOKENS[:7], np.int32(0), *cache)[0], expected[6], tolerance)
    assert_close(module.prefill(TOKENS[7:19], np.int32(7), *cache)[0], expected[18], tolerance)
    assert_close(module.decode(TOKENS[19], np.int32(19), *cache)[0], expected[19], tolerance)
    assert tenon.emit(programs, "graph", tmp_path).count("= attention") == 2 * config.layers


def test_a_later_turn_reads_only_what_is_new_and_gets_the_same_reply(tmp_path):
    write_weights(LLAMA, tmp_path / "model.safetensors")
    module = tenon.compile(model.export(LLAMA, 24), tmp_path)
    decoder = chat.Decoder(module, LLAMA, 24)
    first = list(decoder.generate(list(TOKENS[:10]), greedy))
    prompt = [*TOKENS[:10], *first[:3], *TOKENS[10:14]]
    fresh = chat.Decoder(module, LLAMA, 24)
    assert list(decoder.generate(prompt, greedy)) == list(fresh.generate(prompt, greedy))


def test_an_unknown_family_is_refused_by_name(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "mamba"}))
    with pytest.raises(ValueError, match="a mamba model"):
        Config.read(tmp_path / "config.json")


FIELDS = {
    "vocab_size": 301,
    "hidden_size": 96,
    "intermediate_size": 200,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "max_position_embeddings": 64,
    "rms_norm_eps": 1e-6,
}


@pytest.mark.parametrize(
    ("family", "name", "usual", "unknown"),
    [
        ("llama", "hidden_act", "silu", "relu"),
        ("gemma", "hidden_act", "gelu", "silu"),
        ("gemma", "hidden_activation", None, "gelu"),
        ("qwen2", "use_sliding_window", False, True),
        ("qwen2", "layer_types", ["full_attention"] * 2, ["full_attention", "sliding_attention"]),
        ("mistral", "partial_rotary_factor", 1.0, 0.5),
        ("llama", "quantization_config", None, {"quant_method": "fp8"}),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused_by_name(family, name, usual, unknown, tmp_path):
    path = tmp_path / "config.json"
    path.write_text(json.dumps({**FIELDS, "model_type": family, name: usual}))
    assert Config.read(path).layers == 2
    path.write_text(json.dumps({**FIELDS, "model_type": family, name: unknown}))
    with pytest.raises(ValueError, match=f"sets {name} to"):
        Config.read(path)


def test_a_prompt_is_neither_cut_nor_padded(tmp_path):
    trained = tokenizers.Tokenizer(tokenizers.models.BPE({"a": 0, "b": 1}, []))
    trained.enable_truncation(3)
    trained.enable_padding(length=8)
    trained.save(str(tmp_path / "tokenizer.json"))
    assert read_tokenizer(tmp_path).encode("ababb").ids == [0, 1, 0, 1, 1]


def test_a_published_model_chats():
    try:
        chat.find_model()
    except OSError as error:
        pytest.skip(f"{chat.DEFAULT_MODEL} cannot be downloaded: {error}")
    command = [
        sys.executable,
        "-m",
        "examples.llm.chat",
        "--quantize=int8",
        "--top-k=1",
        "--tokens=12",
    ]
    questions = "What is the capital of France?\nAnd of Italy?\n"
    done = subprocess.run(command, input=questions, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Paris" in done.stdout
    assert "Rome" in done.stdout
