"""--example, --dim, and the commands that compile what a call needs."""

import shlex

import onnx.parser
import pytest
from commands import BACKENDS, tenon, tenon_run, write

CALL = ["--input=1x1x2xf32=1,2", "--input=1xi64=1"]


@pytest.fixture
def model():
    text = '<ir_version: 10, opset_import: ["": 21]> g (float[1,1,n] x, int64[1] axes) => (y) {'
    proto = onnx.parser.parse_model(text + "y = Squeeze(x, axes) }")
    proto.graph.input[0].name = proto.graph.node[0].input[0] = 'it\'s "x": a=\\b'
    return write("m.onnx", proto.SerializeToString())


@pytest.mark.parametrize("backend", BACKENDS)
def test_run_compiles_what_a_call_needs(model, backend):
    assert tenon("run", model, *CALL, "--backend", backend).succeeds().startswith("1x2xf32=")


def test_bench_and_profile_do_too(model):
    assert tenon("bench", model, *CALL, "--seconds=0", "--json").json()["calls"] >= 3
    tenon("profile", model, *CALL, "--seconds=0").succeeds()


def test_the_note_of_a_refusal_mends_it(model):
    tenon("compile", model, "-o", "m.tenon").fails("--example", "y.size0")
    first = r'"it' "'" r's \"x\": a=\\b"=[1,1,5] axes=[1] y.size0=0'
    tenon("compile", model, "--example", first, "-o", "m.tenon").succeeds()
    refused = tenon_run("run", "m.tenon", *CALL)
    refused.fails("note: ")
    command = shlex.split(refused.stderr[refused.stderr.index("tenon compile MODEL") :])
    tenon("compile", model, "--example", first, *command[3:], "-o", "m.tenon").succeeds()
    assert tenon_run("run", "m.tenon", *CALL).succeeds().startswith("1x2xf32=")
    assert tenon_run("inspect", "m.tenon", "--json").json()["functions"]["main"]["specializations"]


@pytest.mark.parametrize("text", ["x", "x=[1", "x=[-1]", '"x=[1]', "x=[1] x=[2]", "f: x=[1]"])
def test_a_malformed_example_is_wrong_usage(model, text):
    tenon("compile", model, "--example", text, "-o", "m.tenon").fails("--example", status=2)


def test_dim_fixes_a_size_except_for_inspect():
    program = write(
        "p.mlir",
        """func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
          %y = stablehlo.negate %x : tensor<?xf32>
          return %y : tensor<?xf32> }""",
    )
    (name,) = tenon("inspect", program, "--json").json()["functions"]["main"]["symbols"]
    dim = f"--dim={name}=3"
    assert tenon("inspect", program, dim, "--json").json()["functions"]["main"]["symbols"] == [name]
    tenon("compile", program, dim, "-o", "m.tenon").succeeds()
    assert "f32[3]" in tenon("inspect", "m.tenon").succeeds()
    tenon("run", program, dim, "--input=2xf32=1,2").fails("expected f32[3]")
    tenon("run", "m.tenon", dim, "--input=3xf32=1").fails("--dim needs the program")
    tenon("compile", program, "--dim=other=3", "-o", "m.tenon").fails("'other'", name)
    tenon("compile", program, f"--dim={name}=-3", "-o", "m.tenon").fails("0 or more")
    tenon("compile", program, "--example=x=[1]", "-o", "m.tenon").fails("only an ONNX model")
