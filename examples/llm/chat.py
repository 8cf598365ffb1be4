"""Chats with a Llama-family or Gemma model, compiled by Tenon: python -m examples.llm.chat."""

import argparse
import itertools
import json
import operator
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import huggingface_hub
import jax
import jinja2.sandbox
import numpy as np

import tenon
from examples.gpt2.generate import Chooser, greedy, positive, read_tokenizer, stream, top_k_sampler
from examples.llm import model
from examples.llm.config import Config

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL_FILES = ["*.json", "*.jinja", "model*.safetensors"]


def find_model(name: str = DEFAULT_MODEL) -> Path:
    """The folder of a model's files: `name` itself, or a download of the repository `name`."""
    if Path(name).is_dir():
        return Path(name)
    return Path(huggingface_hub.snapshot_download(name, allow_patterns=MODEL_FILES))


class Template:
    """Writes a conversation as the model was trained to see one."""

    def __init__(self, folder: Path) -> None:
        settings = json.loads((folder / "tokenizer_config.json").read_bytes())
        own_file = folder / "chat_template.jinja"
        text = (
            own_file.read_text("utf-8-sig") if own_file.exists() else settings.get("chat_template")
        )
        if not isinstance(text, str):
            raise ValueError(f"the model in {folder} has no chat template; try an instruct model")
        self.marks = {
            name: mark["content"] if isinstance(mark, dict) else mark
            for name in ("bos_token", "eos_token")
            if (mark := settings.get(name))
        }
        # A template comes with the model, and is a program.
        sandbox = jinja2.sandbox.ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        self._template = sandbox.from_string(text, {"raise_exception": _refuse, **self.marks})

    def render(self, messages: list[dict[str, str]]) -> str:
        return self._template.render(messages=messages, add_generation_prompt=True)


def _refuse(reason: str) -> NoReturn:
    raise ValueError(reason)


def stop_tokens(folder: Path) -> set[int]:
    files = [folder / "config.json", *folder.glob("generation_config.json")]
    listed = [json.loads(file.read_bytes()).get("eos_token_id") for file in files]
    return set(jax.tree.leaves(listed))


class Decoder:
    """Keeps the cache from turn to turn, and reads only what is new."""

    def __init__(self, module: tenon.Module, config: Config, capacity: int) -> None:
        self._module, self._capacity = module, capacity
        self._cache = jax.tree.leaves(model.empty_cache(config, capacity))
        self._seen: list[int] = []

    def generate(self, prompt: list[int], choose: Chooser) -> Iterator[int]:
        """Yields the tokens that follow `prompt`, until the cache is full."""
        if len(prompt) >= self._capacity:
            raise ValueError(f"the conversation has {len(prompt)} tokens; raise --context")
        start = sum(itertools.takewhile(bool, map(operator.eq, self._seen, prompt[:-1])))
        self._seen = list(prompt)
        new = np.array(prompt[start:], np.int32)
        logits, *_ = self._module.prefill(new, np.int32(start), *self._cache)
        for position in range(len(prompt), self._capacity):
            token = choose(logits)
            yield token
            logits, *_ = self._module.decode(np.int32(token), np.int32(position), *self._cache)
            self._seen.append(token)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("messages", nargs="*", help="what to say; by default, the lines of standard input")
    add("--model", default=DEFAULT_MODEL, help="a folder, or a repository on huggingface.co")
    add("--quantize", choices=["int8", "int4"], help="how to store the weights")
    add("--context", type=positive(int), default=2048, help="the most tokens in a conversation")
    add("--tokens", type=positive(int), default=256, help="the most tokens in a reply")
    add("--top-k", type=positive(int), default=20, help="sample from so many tokens; 1 is greedy")
    add("--temperature", type=positive(float), default=0.3, help="divides the logits")
    add("--seed", type=int, default=0, help="of the sampler")
    add("--threads", type=positive(int), help="None is one for each core")
    return parser.parse_args()


def read_lines() -> Iterator[str]:
    while True:
        try:
            if line := input("> " if sys.stdin.isatty() else "").strip():
                yield line
        except EOFError:
            return


def chat(options: argparse.Namespace) -> None:
    folder = find_model(options.model)
    config = Config.read(folder / "config.json")
    tokenizer, template, stops = read_tokenizer(folder), Template(folder), stop_tokens(folder)
    capacity = min(options.context, config.context)
    programs = model.export(config, capacity)
    start = time.perf_counter()
    module = tenon.compile(programs, folder, options.threads, quantize=options.quantize)
    print(f"Compiled and loaded in {time.perf_counter() - start:.2f} s", file=sys.stderr)
    decoder = Decoder(module, config, capacity)
    choose: Chooser = greedy
    if options.top_k > 1:
        choose = top_k_sampler(config.vocabulary, options.top_k, options.temperature, options.seed)

    messages: list[dict[str, str]] = []
    reply: list[int] = []

    def reply_to(prompt: list[int]) -> Iterator[int]:
        reply.clear()
        for token in decoder.generate(prompt, choose):
            if token in stops or len(reply) == options.tokens:
                return
            reply.append(token)
            yield token

    for message in options.messages or read_lines():
        messages.append({"role": "user", "content": message})
        prompt = tokenizer.encode(template.render(messages), add_special_tokens=False)
        times = stream(tokenizer, reply_to(list(prompt.ids)))
        messages.append({"role": "assistant", "content": tokenizer.decode(reply)})
        if len(times) > 1:
            rate = (len(times) - 1) / (times[-1] - times[0])
            print(f"({len(times)} tokens, {rate:.1f} per second)", file=sys.stderr)


if __name__ == "__main__":
    try:
        chat(parse_arguments())
    except KeyboardInterrupt:
        print()
    except (tenon.Error, OSError, ValueError, jinja2.TemplateError) as error:
        sys.exit(str(error))
