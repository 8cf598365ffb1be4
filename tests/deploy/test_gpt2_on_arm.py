"""One module of GPT-2, with its real weights, writes the same text here and on Arm."""

import jax
import numpy as np
import pytest
from commands import BUILD, tenon

from examples.gpt2 import generate, model
from machines import ARM_MACHINES
from outside_cases import run

PROMPT = "The oldest joint in woodworking is"
NEW_TOKENS = 4
CAPACITY = 16

pytestmark = pytest.mark.full


class Deployment:
    """A module for this machine and for Arm, which `tenon-run` calls a step at a time."""

    def __init__(self, gpt2_folder, scratch):
        self.scratch, self.module = scratch, scratch / "gpt2.tenon"
        self.params = f"--params={gpt2_folder / 'model.safetensors'}"
        self.prompt = list(generate.read_tokenizer(gpt2_folder).encode(PROMPT).ids)
        programs = model.export(model.Config(), CAPACITY)
        for name, program in programs.items():
            (scratch / name).write_bytes(program.serialize())
        targets = ["host", *(machine.target for machine in ARM_MACHINES)]
        tenon(
            *("compile", self.params, "-o", self.module),
            *(f"{name}={scratch / name}" for name in programs),
            *(f"--target={target}" for target in targets),
        ).succeeds()

    def greedy_tokens(self, runner):
        empty = jax.tree.leaves(model.empty_cache(model.Config(), CAPACITY))
        cache = [self.scratch / f"cache{i}.npy" for i in range(len(empty))]
        for path, array in zip(cache, empty, strict=True):
            np.save(path, array)

        def step(function, *inputs):
            logits = self.scratch / "logits.npy"
            process = run(
                *(*runner, "run", self.module, self.params, f"--function={function}"),
                *(f"--input={value}" for value in (*inputs, *cache)),
                *(f"--output={path}" for path in (logits, *cache)),
            )
            assert process.returncode == 0, process.stderr
            return generate.greedy(np.load(logits))

        tokens = [step("prefill", f"{len(self.prompt)}xi32={self.prompt}")]
        for position in range(len(self.prompt), len(self.prompt) + NEW_TOKENS - 1):
            tokens.append(step("decode", f"i32={tokens[-1]}", f"i32={position}"))
        return tokens


@pytest.fixture(scope="module")
def gpt2(gpt2_folder, tmp_path_factory):
    return Deployment(gpt2_folder, tmp_path_factory.mktemp("gpt2"))


@pytest.mark.parametrize("machine", ARM_MACHINES, ids=str)
def test_gpt2_gives_the_same_tokens_on_arm(gpt2, machine):
    assert gpt2.greedy_tokens(machine.tenon_run) == gpt2.greedy_tokens([BUILD / "tenon-run"])
