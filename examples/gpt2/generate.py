"""Writes text with GPT-2, compiled by Tenon: python -m examples.gpt2.generate "A prompt"."""

import argparse
import functools
import itertools
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import huggingface_hub
import jax
import numpy as np
import tokenizers

import tenon
from examples.gpt2 import model

DEFAULT_MODEL = "openai-community/gpt2"
MODEL_FILES = ("config.json", "tokenizer.json", "model.safetensors")

Step = Callable[..., Any]
Chooser = Callable[[np.ndarray], int]


def find_model(name: str = DEFAULT_MODEL) -> Path:
    """The folder of a model's files: `name` itself, or a download of the repository `name`."""
    folder = Path(name)
    if not folder.is_dir():
        folder = Path(huggingface_hub.snapshot_download(name, allow_patterns=list(MODEL_FILES)))
    if missing := [file for file in MODEL_FILES if not (folder / file).is_file()]:
        raise FileNotFoundError(f"{folder} has no {' and no '.join(missing)}")
    return folder


def read_tokenizer(folder: Path) -> tokenizers.Tokenizer:
    """One that neither cuts nor pads a text, whatever its file has kept from training."""
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def greedy(logits: np.ndarray) -> int:
    return int(np.argmax(logits))


def top_k_sampler(vocabulary: int, top_k: int, temperature: float, seed: int) -> Chooser:
    key = np.asarray(jax.random.PRNGKey(seed))
    logits_like = jax.ShapeDtypeStruct((vocabulary,), np.float32)
    sample = jax.jit(functools.partial(model.sample, min(top_k, vocabulary)))
    module = tenon.compile(sample.lower(key, logits_like, np.float32(temperature)), threads=1)

    def choose(logits: np.ndarray) -> int:
        nonlocal key
        token, key = module.main(key, logits, np.float32(temperature))
        return int(token)

    return choose


def generate(
    config: model.Config, prefill: Step, decode: Step, prompt: Sequence[int], choose: Chooser
) -> Iterator[int]:
    """Yields the tokens that follow `prompt`, until the context is full."""
    cache = jax.tree.leaves(model.empty_cache(config, config.context))
    logits, *cache = prefill(np.array(prompt, np.int32), *cache)
    for position in range(len(prompt), config.context):
        token = choose(logits)
        yield token
        logits, *cache = decode(np.int32(token), np.int32(position), *cache)


def stream(tokenizer: tokenizers.Tokenizer, tokens: Iterator[int]) -> list[float]:
    """Prints tokens as they come, and returns the time at which each came."""
    times, text = [], tokenizers.decoders.DecodeStream(skip_special_tokens=True)
    for token in tokens:
        times.append(time.perf_counter())
        # A token may end inside a character.
        print(text.step(tokenizer, token) or "", end="", flush=True)
    print()
    return times


def positive(number: type[int] | type[float]) -> Callable[[str], float]:
    def parse(text: str) -> float:
        if not (value := number(text)) > 0:
            raise argparse.ArgumentTypeError(f"{text} is not positive")
        return value

    parse.__name__ = number.__name__  # for argparse's messages
    return parse


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("prompt", nargs="?", default="The oldest joint in woodworking is", help="text to continue")
    add("--model", default=DEFAULT_MODEL, help="a folder, or a repository on huggingface.co")
    add("--tokens", type=positive(int), default=100, help="the most tokens to write")
    add("--top-k", type=positive(int), default=40, help="sample from so many tokens; 1 is greedy")
    add("--temperature", type=positive(float), default=0.8, help="divides the logits")
    add("--seed", type=int, default=0, help="of the sampler")
    add("--threads", type=positive(int), help="None is one for each core")
    add("--backend", choices=["native", "portable"], default="native", help="the kind of code")
    add("--guard", action="store_true", help="put each buffer against an unmapped page")
    return parser.parse_args()


def write_text(options: argparse.Namespace) -> None:
    folder = find_model(options.model)
    config = model.Config.read(folder / "config.json")
    tokenizer = read_tokenizer(folder)
    end_of_text = tokenizer.token_to_id("<|endoftext|>")
    if end_of_text is None:
        raise ValueError(f"the tokenizer in {folder} has no <|endoftext|>, so it is not GPT-2's")
    prompt = list(tokenizer.encode(options.prompt).ids) or [end_of_text]
    if len(prompt) >= config.context:
        raise ValueError(f"the prompt has {len(prompt)} tokens; the limit is {config.context - 1}")

    programs = model.export(config, config.context)
    start = time.perf_counter()
    module = tenon.compile(
        programs,
        params=folder / "model.safetensors",
        threads=options.threads,
        backend=options.backend,
        guard=options.guard,
    )
    print(f"Compiled and loaded in {time.perf_counter() - start:.2f} s\n", file=sys.stderr)
    choose: Chooser = greedy
    if options.top_k > 1:
        choose = top_k_sampler(config.vocabulary, options.top_k, options.temperature, options.seed)

    print(options.prompt, end="", flush=True)
    start = time.perf_counter()
    tokens = generate(config, module.prefill, module.decode, prompt, choose)
    tokens = itertools.takewhile(lambda token: token != end_of_text, tokens)
    times = stream(tokenizer, itertools.islice(tokens, options.tokens))
    if len(times) > 1:
        print(
            f"\nRead {len(prompt)} tokens in {(times[0] - start) * 1e3:.0f} ms, and wrote "
            f"{len(times)} at {(len(times) - 1) / (times[-1] - times[0]):.1f} tokens per second",
            file=sys.stderr,
        )


if __name__ == "__main__":
    try:
        write_text(parse_arguments())
    except (tenon.Error, OSError, ValueError) as error:
        sys.exit(str(error))
