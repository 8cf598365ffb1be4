"""What `rng` draws."""

import pytest
from commands import tenon as tenon_command

import tenon
from processes import in_child

DRAW = """func.func @main() -> tensor<4xf32> {
  %low = stablehlo.constant dense<0.0> : tensor<f32>
  %high = stablehlo.constant dense<1.0> : tensor<f32>
  %shape = stablehlo.constant dense<4> : tensor<1xi64>
  %0 = stablehlo.rng %low, %high, %shape, distribution = UNIFORM
      : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}"""
BACKENDS = ["native", "portable", "reference"]


def draws(module):
    return [*module.main().tolist(), *module.main().tolist()]


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_module_and_each_child_draws_its_own_numbers(backend):
    first, second = (tenon.compile(DRAW, backend=backend) for _ in range(2))
    numbers = draws(first) + draws(second)
    numbers += in_child(lambda: draws(first)) + in_child(lambda: draws(first)) + draws(first)
    assert len(set(numbers)) > 36


def test_a_seed_gives_the_same_numbers_everywhere(tmp_path):
    tenon.compile(DRAW, seed=1).save(tmp_path / "m.tenon")
    assert (tmp_path / "m.tenon").read_bytes() == tenon.emit(DRAW, "module")
    expected = draws(tenon.load(tmp_path / "m.tenon", seed=7))
    assert len({*expected, *draws(tenon.compile(DRAW, seed=8))}) == 16
    (tmp_path / "p.mlir").write_text(DRAW)
    for backend in BACKENDS:
        module = tenon.compile(DRAW, backend=backend, seed=7)
        assert in_child(lambda module=module: draws(module)) == draws(module) == expected
        flags = "--seed=7", "--backend", backend, f"--expect=4xf32={expected[:4]}"
        tenon_command("run", tmp_path / "p.mlir", *flags).succeeds()


def test_each_run_draws_its_own_but_diff_compares_like_with_like(tmp_path):
    (path := tmp_path / "p.mlir").write_text(DRAW)
    assert tenon_command("run", path).succeeds() != tenon_command("run", path).succeeds()
    assert tenon_command("diff", path).status == 0


def test_a_programs_own_global_is_never_taken_for_the_counter():
    text = """ml_program.global private mutable @rng.counter(dense<5> : tensor<ui64>) : tensor<ui64>
    func.func @main() -> tensor<ui64> {
      %0 = ml_program.global_load @rng.counter : tensor<ui64>
      return %0 : tensor<ui64>
    }"""
    assert tenon.compile(text).main() == 5


@pytest.mark.parametrize("seed", [-1, 2**64, 1.5, "1"])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(tenon.Error, match="seed is"):
        tenon.compile(DRAW, seed=seed)
