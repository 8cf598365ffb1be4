"""The system's tools for looking at and linking what `tenon compile` writes."""

import re
from pathlib import Path

from commands import ROOT, execute, write

# Linking needs no more than the plain library, whichever build is under test.
RUNTIME = ROOT / "build/runtime/libtenon_runtime.a"

LINKED_APP = ROOT / "tests/tools/linked_app.c"

LAYER = """func.func @main(%x: tensor<256x256xf32>) -> tensor<256x256xf32> {
  %0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0]
      : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
  %1 = stablehlo.tanh %0 : tensor<256x256xf32>
  return %1 : tensor<256x256xf32>
}
"""

# By target: how its assembly spells a vector register, and a multiply-add.
VECTORS = {
    "x86-64-v3": ("ymm", "vfmadd"),
    "x86-64-v4": ("zmm", "vfmadd"),
    "arm64-ios": (".4s", "fmla"),
}


def assert_products_stay_in_registers(assembly, target):
    registers, multiply_add = VECTORS[target]
    loops = re.findall(r"^(\.LBB\w+):((?:(?!^\.LBB).)*?)\t\1$", assembly, re.M | re.S)
    bodies = [body for _, body in loops if multiply_add in body]
    assert bodies
    for body in bodies:
        assert registers in body, body
        assert not re.search(r"%rsp|\[sp|Spill|Reload", body), body


def output_of(*command, **options):
    outcome = execute(*command, **options)
    assert outcome.status == 0, outcome.stderr
    return outcome.stdout.decode(errors="replace")


def image_in(module):
    """Saves the first ELF image of a module. Tools ignore what follows it."""
    contents = Path(module).read_bytes()
    return write("image.so", contents[contents.index(b"\x7fELF") :])


def link(source, *more, compiler="clang-22"):
    flags = ["-Wall", "-Werror", "-I", ROOT / "include", "-I.", "-o", "app"]
    output_of(compiler, *flags, source, *more, RUNTIME, "-lm", "-pthread")
    return "./app"


def elementwise_program(count):
    """tanh(x) + fmod(x, 3): vector code, and a call to the C library."""
    t = f"tensor<{count}xf32>"
    return write(
        "model.mlir",
        f"""func.func @main(%x: {t}) -> {t} {{
  %0 = stablehlo.tanh %x : {t}
  %c = stablehlo.constant dense<3.0> : {t}
  %1 = stablehlo.remainder %x, %c : {t}
  %2 = stablehlo.add %0, %1 : {t}
  return %2 : {t}
}}
""",
    )
