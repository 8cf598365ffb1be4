"""Edges, by way of line buffers: python -m examples.kernels.sobel [FOLDER [IMAGE]]

It writes edges.png, and a Vitis HLS project whose test bench has the same image.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from tenon import kernel as tk


def sobel(height: int, width: int) -> tuple[tk.Tensor, tk.Tensor]:
    image = tk.placeholder((height, width), tk.UInt(8), "image")

    def edge(y: tk.Expr, x: tk.Expr) -> tk.Expr:
        p = [[image[y + r, x + c] for c in range(3)] for r in range(3)]
        across = (p[0][2] + 2 * p[1][2] + p[2][2]) - (p[0][0] + 2 * p[1][0] + p[2][0])
        down = (p[2][0] + 2 * p[2][1] + p[2][2]) - (p[0][0] + 2 * p[0][1] + p[0][2])
        return tk.abs(across) + tk.abs(down)

    return image, tk.compute(
        (height - 2, width - 2), edge, "edges", tk.UInt(8, overflow="saturate")
    )


def with_line_buffers(image: tk.Tensor, edges: tk.Tensor) -> tk.Schedule:
    """A pixel in and a pixel out in each cycle."""
    s = tk.Schedule([image], [edges])
    y, x = edges.axes
    lines = s.reuse_at(image, edges, y, "lines")
    s.reuse_at(lines, edges, x, "window")
    s[edges].pipeline(x)
    s.stream(image)
    s.stream(edges)
    return s


def shapes() -> Image.Image:
    picture = Image.linear_gradient("L").resize((320, 240))
    pen = ImageDraw.Draw(picture)
    pen.ellipse((30, 40, 170, 180), 240)
    pen.regular_polygon((220, 130, 80), 5, fill=20)
    return picture


def main(folder: str = "build/sobel", picture: str | None = None) -> None:
    pixels = np.asarray(Image.open(picture).convert("L") if picture else shapes())
    s = with_line_buffers(*sobel(*pixels.shape))
    project = tk.hls_project(s, "sobel")
    project.write(folder, [pixels])
    Image.fromarray(tk.build(s)(pixels)).save(Path(folder, "edges.png"))
    print(s, project.report, f"wrote edges.png and sobel.cpp to {folder}", sep="\n\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
