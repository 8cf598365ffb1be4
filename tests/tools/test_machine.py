"""--max-isa and --cpus: fitting a module to the machine, or to less of it."""

import os
import platform

import pytest
from commands import tenon, tenon_run, write
from toolbox import elementwise_program

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86-64's levels")

RUN = ["run", "m.tenon", "--input=3xf32", "--expect=3xf32"]


def compile_for(*targets, flags=()):
    targets = [f"--target={name}" for name in targets]
    tenon("compile", elementwise_program(3), *targets, *flags, "-o", "m.tenon").succeeds()


def selected(*flags):
    return tenon_run("inspect", "m.tenon", "--json", *flags).json()["selected"]


@x86_only
def test_a_cap_chooses_among_the_variants(monkeypatch):
    compile_for("x86-64", "portable")
    best = selected()
    assert selected("--max-isa=sse4.2") == "x86-64-v2"
    assert selected("--max-isa=x86-64") == selected("--max-isa=portable") == "portable"
    assert selected("--max-isa=avx512") == best
    monkeypatch.setenv("TENON_MAX_ISA", "x86-64-v2")
    assert selected() == "x86-64-v2"
    assert selected("--max-isa=host") == best
    tenon_run(*RUN).succeeds()


@x86_only
def test_a_refusal_says_that_the_cap_is_the_cause(monkeypatch):
    compile_for("x86-64-v2")
    assert selected("--max-isa=x86-64") is None
    tenon_run(*RUN, "--max-isa=x86-64+sse4.2").fails(
        "x86-64-v2 needs cx16, sahf, popcnt, which max-isa=x86-64+sse4.2 rules out"
    )
    monkeypatch.setenv("TENON_MAX_ISA", "portable")
    reason = "native code, which TENON_MAX_ISA=portable rules out"
    tenon_run(*RUN).fails(f"needs {reason}")
    assert tenon_run("inspect", "m.tenon", "--json").json()["missing"] == {"x86-64-v2": reason}


@x86_only
@pytest.mark.parametrize("through_environment", [False, True])
def test_a_cap_limits_the_code_for_the_host(through_environment, monkeypatch):
    flags = [] if through_environment else ["--max-isa=x86-64-v2"]
    if through_environment:
        monkeypatch.setenv("TENON_MAX_ISA", "x86-64-v2")
    assembly = tenon("compile", elementwise_program(64), "--emit=asm", *flags).succeeds()
    assert "xmm" in assembly
    assert "ymm" not in assembly
    compile_for("host", flags=flags)
    tenon_run(*RUN, "--max-isa=x86-64-v2").succeeds()


@x86_only
@pytest.mark.parametrize("cap", ["x86-64", "x86-64+avx", "x86-64+fma", "portable"])
@pytest.mark.parametrize("dtype", ["f16", "f32", "f64"])
def test_a_program_runs_under_a_cap_that_no_target_has(cap, dtype):
    """Rounding and conversions are instructions only from some level on."""
    t = f"tensor<9x{dtype}>"
    program = write(
        "p.mlir",
        f"""func.func @main(%x: {t}) -> {t} {{
          %0 = stablehlo.floor %x : {t}
          %1 = stablehlo.ceil %x : {t}
          %2 = stablehlo.round_nearest_even %x : {t}
          %3 = stablehlo.round_nearest_afz %x : {t}
          %4 = stablehlo.multiply %0, %1 : {t}
          %5 = stablehlo.multiply %2, %3 : {t}
          %6 = stablehlo.add %4, %5 : {t}
          return %6 : {t}
        }}""",
    )
    values = [f"--input=9x{dtype}=2.5", f"--expect=9x{dtype}=12"]
    tenon("run", program, f"--max-isa={cap}", *values).succeeds()


def test_an_unknown_cap_is_answered_with_the_names(monkeypatch):
    compile_for("portable")
    tenon_run(*RUN, "--max-isa=fast").fails("'fast'", "one of host", "portable", status=2)
    monkeypatch.setenv("TENON_MAX_ISA", "fast")
    tenon_run(*RUN).fails("TENON_MAX_ISA=fast", "one of host")
    tenon("compile", "model.mlir", "--emit=asm").fails("TENON_MAX_ISA=fast", "one of host")


def test_fp16_is_llvms_fullfp16():
    program = elementwise_program(3)
    for name in ["fp16", "fullfp16"]:
        target = f"--target=aarch64-linux+{name}"
        assert "+fullfp16" in tenon("compile", program, target, "--emit=llvm").succeeds()


def test_the_number_of_threads_follows_the_cpus():
    compile_for("host")
    allowed = sorted(os.sched_getaffinity(0))
    for cpus in [allowed[:1], allowed]:
        flags = ["--cpus", ",".join(map(str, cpus)), "--input=3xf32", "--seconds=0", "--json"]
        assert tenon_run("bench", "m.tenon", *flags).json()["threads"] == len(cpus)


def test_a_wrong_list_of_cpus_is_refused():
    compile_for("host")
    for cpus in ["", "big", "3-1", "0,", "4096"]:
        tenon_run(*RUN, "--cpus", cpus).fails(f"--cpus is '{cpus}'", "such as 4-7", status=2)
    tenon_run(*RUN, "--cpus=1023").fails("may not use CPU 1023, only ")
