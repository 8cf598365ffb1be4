"""The machines that the tests deploy to: this one, and those that qemu emulates."""

import platform
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from commands import BUILD, execute

ARM_BUILD = BUILD / "aarch64"

needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the build is not for x86-64")


def native_x86_levels():
    """As Linux sees this machine, by the last feature of each level to have appeared."""
    flags = Path("/proc/cpuinfo").read_text().split()
    levels = {"x86-64-v2": "sse4_2", "x86-64-v3": "avx2", "x86-64-v4": "avx512vl"}
    return [level for level, flag in levels.items() if flag in flags]


@dataclass
class ArmMachine:
    cpu: str
    target: str  # the best for it

    @property
    def tenon_run(self):
        return ["qemu-aarch64", "-cpu", self.cpu, ARM_BUILD / "tenon-run"]

    def call(self, module, inputs, results=1):
        """A module's file, with its weights in it. Arrays pass through the current folder."""
        flags = [f"--output=result{i}.npy" for i in range(results)]
        for i, array in enumerate(inputs):
            np.save(f"input{i}.npy", array)
            flags.append(f"--input=input{i}.npy")
        execute(*self.tenon_run, "run", module, "--guard", *flags).succeeds()
        return [np.load(f"result{i}.npy") for i in range(results)]

    def __str__(self):
        return self.cpu


CORTEX_A53 = ArmMachine("cortex-a53", "aarch64-linux")
NEWEST_ARM = ArmMachine("max", "aarch64-linux+dotprod+i8mm+bf16+fullfp16")
ARM_MACHINES = [CORTEX_A53, NEWEST_ARM]
