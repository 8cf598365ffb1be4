"""What the code for each target looks like from outside."""

import platform
import re

import numpy as np
import pytest
from commands import tenon, tenon_run, write
from toolbox import LAYER, VECTORS, assert_products_stay_in_registers, image_in, output_of

ARM = ["aarch64-linux", "aarch64-android", "arm64-macos", "arm64-ios", "arm64-ios-simulator"]
X86 = ["x86-64-v2", "x86-64-v3", "x86-64-v4"]


def crowded_program(count=40):
    """A loop that keeps more integers alive than there are registers, beside a matmul."""
    names = [f"%v{i}" for i in range(count)]
    scalars = ", ".join(["tensor<i64>"] * count)
    steps = "\n".join(
        f"%n{i} = stablehlo.multiply %v{i}, %v{(i + 1) % count} : tensor<i64>" for i in range(count)
    )
    text = f"""func.func @crowded(%a: tensor<i64>) -> tensor<i64> {{
  %r:{count} = stablehlo.while({", ".join(f"{name} = %a" for name in names)}) : {scalars}
  cond {{
    %go = stablehlo.compare LT, %v0, %a : (tensor<i64>, tensor<i64>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  }} do {{
    {steps}
    stablehlo.return {", ".join(f"%n{i}" for i in range(count))} : {scalars}
  }}
  return %r#0 : tensor<i64>
}}
"""
    return write("crowded.mlir", text + LAYER)


def compiled(program, target, form):
    tenon("compile", program, "--target", target, "--emit", form, "-o", "out.o").succeeds()
    return "out.o" if form == "object" else image_in("out.o")


@pytest.mark.parametrize("form", ["module", "object"])
@pytest.mark.parametrize("target", [*ARM, "aarch64-android+dotprod+i8mm+fp16+bf16"])
def test_no_aarch64_code_names_x18(target, form):
    code = output_of("llvm-objdump-22", "-d", compiled(crowded_program(), target, form))
    registers = {int(number) for number in re.findall(r"\b[xw](\d+)\b", code)}
    assert registers >= set(range(29)) - {18}, "the kernel should have run out of registers"
    assert 18 not in registers


@pytest.mark.parametrize("target", ARM)
def test_an_aarch64_image_stands_alone_on_pages_of_16_kb(target):
    image = compiled(crowded_program(), target, "module")
    segments = re.findall(r"^ *LOAD .* (\S+)$", output_of("llvm-readelf-22", "-l", image), re.M)
    assert set(segments) == {"0x4000"}
    assert output_of("llvm-nm-22", "--undefined-only", image) == ""
    assert "no relocations" in output_of("llvm-readelf-22", "-r", image)


@pytest.mark.parametrize("target", VECTORS)
def test_the_loops_of_a_matmul_do_not_spill(target):
    product = write("product.mlir", LAYER.replace("stablehlo.tanh", "stablehlo.negate"))
    text = tenon("compile", product, "--target", target, "--emit", "asm").succeeds()
    assert_products_stay_in_registers(text, target)


@pytest.mark.parametrize(
    ("target", "beyond"), [("x86-64-v2", r"\tv[a-z]+.*mm|%[yz]mm"), ("x86-64-v3", r"%zmm|%k\d")]
)
def test_code_keeps_to_its_level(target, beyond):
    code = output_of("llvm-objdump-22", "-d", compiled(crowded_program(), target, "module"))
    assert not re.search(beyond, code)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="runs x86-64 code")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_needs_no_more_than_sse2(dtype):
    whole = 2.0 ** np.finfo(dtype).nmant
    x = dtype([0, 0.3, 0.5, 1, 1.5, 2.5, 2.7, whole - 0.5, whole + 1, 1e30, 1e-40, np.inf])
    x = np.concatenate([x, -x, dtype([np.nan])])
    np.save("x.npy", x)
    t = f"tensor<{len(x)}xf{8 * x.itemsize}>"
    for op, expected in [("floor", np.floor), ("ceil", np.ceil), ("round_nearest_even", np.rint)]:
        text = f"func.func @main(%x: {t}) -> {t} {{ %y = stablehlo.{op} %x : {t} return %y : {t} }}"
        flags = ["--max-isa=sse2", "--input=x.npy", "--output=y.npy"]
        tenon("run", write("p.mlir", text), *flags).succeeds()
        assert list(map(repr, np.load("y.npy"))) == list(map(repr, expected(x)))


def test_all_targets_make_one_module_with_one_copy_of_the_constants():
    values = ", ".join(str(float(i)) for i in range(100_000))
    t = "tensor<100000xf32>"
    program = write(
        "p.mlir",
        f"""func.func @main(%x: {t}) -> {t} {{
          %c = stablehlo.constant dense<[{values}]> : {t}
          %0 = stablehlo.add %x, %c : {t}
          return %0 : {t}
        }}""",
    )
    targets = [*X86, "x86-64-v3+avxvnni", *ARM, "portable"]
    tenon("compile", program, *(f"--target={name}" for name in targets), "-o", "m.tenon").succeeds()
    assert sorted(tenon_run("inspect", "m.tenon", "--json").json()["variants"]) == sorted(targets)
    assert 400_000 < program.with_name("m.tenon").stat().st_size < 500_000
    assert "99999" in tenon_run("run", "m.tenon", "--input", "100000xf32").succeeds()
