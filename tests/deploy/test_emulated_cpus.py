"""Code is chosen by the features that a CPU reports, whatever its model's name promises."""

import jax
import numpy as np
import pytest
from commands import BUILD, execute, tenon

from machines import ARM_MACHINES, CORTEX_A53, NEWEST_ARM, needs_x86

# The best level of each. qemu has no AVX-512, so its Skylake is one whose hypervisor hides that.
# Without XSAVE no system can save the AVX registers, though CPUID still lists AVX2.
X86_LEVELS = {"Skylake-Server": "x86-64-v3", "Nehalem": "x86-64-v2", "Haswell,-xsave": "x86-64-v2"}

each_x86_cpu = pytest.mark.parametrize("cpu", X86_LEVELS)


def on_x86(cpu, program, *arguments):
    # With `check` on, qemu warns of each feature of the model that it leaves out.
    return execute("qemu-x86_64", "-cpu", f"{cpu},check=off", BUILD / program, *arguments)


class RandomNormal:
    """jax.random.normal(key, (3,)), with files to run it on."""

    def __init__(self, folder):
        key, function = jax.random.PRNGKey(42), jax.jit(lambda key: jax.random.normal(key, (3,)))
        self.expected = np.asarray(function(key))
        self.program, self.result = folder / "normal.mlir", folder / "result.npy"
        self.program.write_text(function.lower(key).as_text())
        np.save(folder / "key.npy", key)
        self.values = ["--input", folder / "key.npy", "--output", self.result]

    def compile(self, *targets):
        module = self.program.with_suffix(".tenon")
        tenon("compile", self.program, *(f"--target={t}" for t in targets), "-o", module).succeeds()
        return module

    def assert_result_is_jaxs(self):
        np.testing.assert_allclose(np.load(self.result), self.expected, rtol=1e-6, strict=True)


@pytest.fixture
def normal(tmp_path):
    return RandomNormal(tmp_path)


@needs_x86
@each_x86_cpu
def test_code_for_the_host_runs_on_it(cpu, normal):
    on_x86(cpu, "tenon", "run", normal.program, *normal.values).succeeds()
    normal.assert_result_is_jaxs()


@needs_x86
@each_x86_cpu
def test_an_x86_module_runs_the_best_level_that_fits(cpu, normal):
    module = normal.compile("x86-64")
    report = on_x86(cpu, "tenon-run", "inspect", module, "--json").json()
    assert report["selected"] == X86_LEVELS[cpu]
    on_x86(cpu, "tenon-run", "run", module, *normal.values).succeeds()
    normal.assert_result_is_jaxs()


@needs_x86
@each_x86_cpu
def test_a_module_for_a_better_x86_is_refused_by_feature(cpu, normal):
    missing = ["avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"]
    if X86_LEVELS[cpu] == "x86-64-v2":
        missing += ["avx2", "fma"]
    on_x86(cpu, "tenon-run", "run", normal.compile("x86-64-v4"), *normal.values).fails(*missing)


@pytest.mark.parametrize("machine", ARM_MACHINES, ids=str)
def test_a_module_for_every_machine_runs_the_best_variant_on_arm(machine, normal):
    module = normal.compile("x86-64", CORTEX_A53.target, NEWEST_ARM.target, "portable")
    report = execute(*machine.tenon_run, "inspect", module, "--json").json()
    assert report["selected"] == machine.target
    execute(*machine.tenon_run, "run", module, *normal.values).succeeds()
    normal.assert_result_is_jaxs()


def test_a_module_for_a_better_arm_is_refused_by_feature(normal):
    module = normal.compile(NEWEST_ARM.target)
    outcome = execute(*CORTEX_A53.tenon_run, "run", module, *normal.values)
    outcome.fails("dotprod", "i8mm", "bf16", "fp16")


def test_the_portable_variant_serves_a_machine_that_fits_no_other(normal):
    module = normal.compile("x86-64", NEWEST_ARM.target, "portable")
    execute(*CORTEX_A53.tenon_run, "run", module, *normal.values).succeeds()
    normal.assert_result_is_jaxs()
