import functools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pytest
from commands import BUILD, save_weights, tenon, write
from jax import P, lax
from jax.sharding import AbstractMesh

from examples.distributed import decoder, job, training
from jobs import export, mpirun, replicated, result_of

MESH = AbstractMesh((2,), ("a",))
W = np.arange(48 * 40, dtype=np.float32).reshape(48, 40)


@pytest.mark.parametrize("example", [decoder, training])
def test_the_examples_match_one_process_with_a_share_of_its_weights(example, tmp_path):
    program = example.program()
    alone, all_bytes = job.run(program, 1, tmp_path)
    np.testing.assert_allclose(alone, program.on_xla(), rtol=1e-4)
    assert len(set(alone)) > 5
    for ranks in (2, 4):
        result, own_bytes = job.run(program, ranks, tmp_path)
        np.testing.assert_allclose(result, alone, rtol=1e-4)
        assert own_bytes * ranks == pytest.approx(all_bytes, rel=0.01)


@pytest.mark.parametrize("spec", [P("a"), P(None, "a"), P()])
def test_each_rank_reads_its_own_shard(spec):
    double = jax.shard_map(lambda p: 2 * p["w"], mesh=MESH, in_specs=spec, out_specs=spec)
    program = write("p.mlir", export(double, MESH, ({"w": spec},), ({"w": W},)).mlir_module())
    np.testing.assert_array_equal(result_of(2, program, "--params", save_weights({"w": W})), 2 * W)
    report = tenon("inspect", program, "--params=w.safetensors", "--json").json()
    assert report["ranks"] == 2
    assert report["memory"]["weights_bytes"] == W.nbytes // (2 if "a" in spec else 1)


def test_a_function_that_is_never_called_may_hold_a_shard_map():
    double = jax.shard_map(lambda x: 2 * x, mesh=MESH, in_specs=P("a"), out_specs=P("a"))
    text = export(double, MESH, (P("a"),), (W,)).mlir_module()
    main = text[text.index("func.func public @main") : text.rindex("} loc(")]
    unused = main.replace("public @main", "private @unused")
    tenon("compile", write("p.mlir", text.replace(main, main + unused)), "-o", "p.tenon").succeeds()


def test_automatic_partitioning_is_refused():
    total = jax.shard_map(lambda x: lax.psum(x, "a"), mesh=MESH, in_specs=P("a"), out_specs=P())
    same = jax.shard_map(lambda x: x, mesh=MESH, in_specs=P("a"), out_specs=P("a"))
    for function in (lambda x: x @ x.T, lambda x: total(same(x) + 1)):
        program = write("p.mlir", export(function, MESH, (P("a"),), (W,)).mlir_module())
        tenon("compile", program, "-o", "p.tenon").fails("automatic partitioning", "shard_map")


def test_a_job_of_another_size_is_refused():
    program = replicated(4, "%y = stablehlo.negate %x : tensor<4xi32>")
    tenon("run", program).fails("mpirun -n 4", "this job has 1")
    mpirun(2, "run", program).fails("mpirun -n 4", "this job has 2")


@pytest.fixture
def endless():
    def sum_for_ever(x):
        return lax.while_loop(lambda y: y[0] >= 0, functools.partial(lax.pmax, axis_name="a"), x)

    sharded = jax.shard_map(sum_for_ever, mesh=MESH, in_specs=P(), out_specs=P(), check_vma=False)
    program = write("p.mlir", export(sharded, MESH, (P(),), (W[0],)).mlir_module())
    return [BUILD / "tenon", "run", program, "--threads=1", "--input=40xf32=1"]


def test_a_rank_that_fails_ends_the_job(endless):
    failing = [*endless[:-1], "--input=absent.npy"]
    command = [*job.MPIRUN, "-n", "1", *endless, ":", "-n", "1", *failing]
    outcome = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert outcome.returncode != 0
    assert "absent.npy" in outcome.stderr


@pytest.mark.parametrize("victim", [0, 1])
def test_a_rank_that_is_killed_ends_the_job(endless, victim):
    def has_joined(rank):
        return "libmpi" in Path(f"/proc/{rank}/maps").read_text()

    with subprocess.Popen([*job.MPIRUN, "-n", "2", *endless], stderr=subprocess.PIPE) as launcher:
        try:
            children, ranks = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children"), []
            while len(ranks) < 2 or not all(map(has_joined, ranks)):
                time.sleep(0.5)
                assert launcher.poll() is None
                ranks = children.read_text().split()
            os.kill(int(ranks[victim]), signal.SIGKILL)
            assert b"signal 9" in launcher.communicate(timeout=60)[1]
            assert launcher.returncode != 0
        finally:
            launcher.terminate()


@pytest.mark.parametrize("case", ["threads", "own_inputs", "opposite_orders"])
def test_calls_never_mix_their_collectives(case):
    for name, size in {"small": 2, "large": 100_000}.items():
        type_ = f"tensor<{size}xi32>"
        total = f"""({{^bb(%a: tensor<i32>, %b: tensor<i32>):
            %c = stablehlo.add %a, %b : tensor<i32>
            stablehlo.return %c : tensor<i32>}})
          {{replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}} : ({type_}) -> {type_}"""
        text = f"""module attributes {{mhlo.num_replicas = 2 : i32}} {{
          func.func @main(%x: {type_}) -> {type_} {{
            %y = "stablehlo.all_reduce"(%x) {total}
            %z = "stablehlo.all_reduce"(%y) {total}
            return %z : {type_}
          }}
        }}"""
        write(f"{name}.mlir", text)
    rank = Path(__file__).with_name("threaded_rank.py")
    command = [*job.MPIRUN, "-n", "2", sys.executable, rank, case]
    outcome = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert outcome.returncode == 0, outcome.stderr
