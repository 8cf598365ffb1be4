import numpy as np
from PIL import Image
from scipy import ndimage

from examples.kernels import binary_conv, blur, custom_op, fir, matmul, sobel
from sample_kernels import simulate


def test_matmul(capsys):
    matmul.main(100, 1)
    assert capsys.readouterr().out.count("GFLOP/s") == 5


def test_blur(capsys):
    blur.main()
    reads = [line.split()[-2] for line in capsys.readouterr().out.splitlines()[-3:]]
    assert reads == ["3.0", "8.9", "3.2"]


def test_callback(capsys):
    from examples.kernels import callback  # importing it registers a function

    callback.main()
    output = capsys.readouterr().out
    assert "row 4 sums to 16\n" in output
    assert "stopped: n must be a non-negative integer" in output


def test_custom_op(capsys):
    custom_op.main()
    assert "agrees with JAX" in capsys.readouterr().out


def test_sobel(tmp_path):
    sobel.main(tmp_path)
    pixels = np.asarray(sobel.shapes())
    size = sum(abs(ndimage.sobel(pixels.astype(int), axis)) for axis in (0, 1))
    assert (np.asarray(Image.open(tmp_path / "edges.png")) == size.clip(0, 255)[1:-1, 1:-1]).all()
    project = simulate(sobel.with_line_buffers(*sobel.sobel(*pixels.shape)), tmp_path, pixels)
    assert (project.inputs[0].reads, project.pipelines[0].estimated_interval) == (pixels.size, 1)


def test_fir(tmp_path):
    errors = fir.main(tmp_path / "fir.png")
    assert Image.open(tmp_path / "fir.png").width > 100
    for by_width in errors.values():
        assert by_width[0] > 1e-2
        assert by_width[-1] < 1e-5
    assert errors["nearest"][-1] < errors["truncate"][-1]


def test_binary_conv(capsys, tmp_path):
    binary_conv.main()
    assert "1 requested, 1 estimated" in capsys.readouterr().out
    random = np.random.default_rng(1)
    simulate(
        binary_conv.binary_conv(),
        tmp_path,
        random.integers(0, 2, (16, 16, 64)),
        random.integers(0, 2, (8, 3, 3, 64)),
    )
