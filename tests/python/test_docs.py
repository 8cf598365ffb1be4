"""Runs the commands and the Python of the manual as they are printed."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

import tenon
from examples.distributed import decoder
from onnx_graphs import Graph, noise

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
GUIDE = ROOT / "CONTRIBUTING.md"
# tests/deploy runs what these do, each in a folder of its own.
BUILDS_OR_INSTALLS = re.compile(r"\b(make|cmake|pkg-config) ")
# `make test` has smaller runs of the same programs.
TAKES_LONG = re.compile(r"build/tests/|-m examples\.")
# The Python of the other pages is excerpts from examples/kernels, and signatures.
PAGES_OF_WHOLE_PROGRAMS = ["README.md", "docs/python.md", "docs/onnx.md", "docs/pytorch.md"]

SOURCES = {".cpp", ".h", ".py"}

IDS, MASK = np.array([[3, 1, 4]]), np.array([[1, 1, 0]])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands():
    for page in PAGES:
        for number, text in enumerate(blocks(page, "sh"), 1):
            if not BUILDS_OR_INSTALLS.search(text):
                marks = [pytest.mark.full] if TAKES_LONG.search(text) else []
                yield pytest.param(text, id=f"{page.stem}-{number}", marks=marks)


def write_language_model():
    g = Graph()
    states = g.op("Gather", noise(8, 4), g.input("input_ids", IDS))
    seen = g.op("Not", g.op("Equal", g.input("attention_mask", MASK), np.int64(0)))
    model = g.model(states, seen)
    model.graph.node[0].output[0] = model.graph.output[0].name = "logits"
    Path("model.onnx").write_bytes(model.SerializeToString())
    np.save("ids.npy", IDS)
    np.save("mask.npy", MASK)


def write_pytorch_model():
    sizes = ({0: torch.export.Dim("batch")},)
    program = torch.export.export(torch.nn.Linear(4, 2), (torch.ones(3, 4),), dynamic_shapes=sizes)
    torch.export.save(program, "model.pt2")


def write_sharded_model():
    program = decoder.program()
    Path("model.jax").write_bytes(program.export(4).serialize())
    save_file(program.params, "weights.safetensors")
    np.save("prompt.npy", program.inputs[0])


@pytest.fixture(autouse=True)
def _in_a_checkout_with_a_model(tmp_path, monkeypatch):
    for name in ("build", ".venv", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    write_language_model()


@pytest.mark.parametrize("text", list(commands()))
def test_commands(text):
    if "model.jax" in text:
        write_sharded_model()
    if "model.pt2" in text:
        write_pytorch_model()
    ranks_share_this_machine = {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
    }
    done = subprocess.run(
        ["bash", "-euc", text],
        env=os.environ | ranks_share_this_machine,
        capture_output=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("page", PAGES_OF_WHOLE_PROGRAMS)
def test_python(page):
    names = {"tenon": tenon, "ids": IDS, "mask": MASK}
    for text in blocks(ROOT / page, "python"):
        exec(text, names)
    assert list(Path().glob("*.tenon")), "each of these pages saves a module"


def test_the_worked_example_fits_todays_source():
    patch = "".join(blocks(GUIDE, "diff"))
    assert patch
    # In reverse for the reader who has just followed it.
    checks = [["git", "apply", "--check", *way] for way in ([], ["--reverse"])]
    assert 0 in [subprocess.run(c, input=patch.encode(), cwd=ROOT).returncode for c in checks]


def test_the_architecture_names_every_folder_and_no_other():
    page = (
        (ROOT / "docs/architecture.md").read_text().partition("## Folders")[2].partition("\n## ")[0]
    )
    named = set()
    for first, job in re.findall(r"^\| (`.*?) \| (.*)", page, re.MULTILINE):
        for folder in re.findall(r"`(.*?)`", first):
            named |= {folder, *(f"{folder}/{sub}" for sub in re.findall(r"`([\w/]+)/`", job))}
    tops = {folder.partition("/")[0] for folder in named}
    sources = [path for top in tops for path in (ROOT / top).rglob("*") if path.suffix in SOURCES]
    folders = {str(path.parent.relative_to(ROOT)) for path in sources}
    assert folders <= named
    assert [folder for folder in named if not (ROOT / folder).is_dir()] == []


@pytest.mark.parametrize("page", [*PAGES, GUIDE, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "code", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
