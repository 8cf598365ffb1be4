"""The workloads that are written in the kernel language, and how each row schedules them."""

from collections.abc import Callable

from bench.rows import TUNING_SECONDS
from bench.workloads import Workload
from examples.kernels import blur, matmul, sobel
from tenon import kernel as tk


def _matmul(workload: Workload) -> tk.Schedule:
    x, w = workload.inputs
    a, b, c = matmul.product(len(x), *w.shape)
    return (
        matmul.with_tiles(a, b, c) if workload.schedule == "by hand" else tk.Schedule([a, b], [c])
    )


def _conv(workload: Workload) -> tk.Schedule:
    image, filters = (
        tk.placeholder(x.shape, name=n) for x, n in zip(workload.inputs, "iw", strict=True)
    )
    channels, height, width = image.shape

    def pad(c: tk.Expr, y: tk.Expr, x: tk.Expr) -> tk.Expr:
        return tk.select(tk.all(y >= 1, y <= height, x >= 1, x <= width), image[c, y - 1, x - 1], 0)

    padded = tk.compute((channels, height + 2, width + 2), pad, "padded")
    c, r, s = tk.reduce_axis(channels, "c"), tk.reduce_axis(3, "r"), tk.reduce_axis(3, "s")
    out = tk.compute(
        (filters.shape[0], height, width),
        lambda f, y, x: tk.sum(padded[c, y + r, x + s] * filters[f, c, r, s], [c, r, s]),
        "out",
    )
    return tk.Schedule([image, filters], [out])


def _blur(workload: Workload) -> tk.Schedule:
    height, width = workload.inputs[0].shape
    image, _, out = blur.blur(height - 2, width - 2)
    return tk.Schedule([image], [out])


def _sobel(workload: Workload) -> tk.Schedule:
    image, edges = sobel.sobel(*workload.inputs[0].shape)
    if workload.schedule == "line buffers":
        return sobel.with_line_buffers(image, edges)
    return tk.Schedule([image], [edges])


_PROGRAMS: dict[str, Callable[[Workload], tk.Schedule]] = {
    "kernel_matmul": _matmul,
    "kernel_conv": _conv,
    "kernel_blur": _blur,
    "kernel_sobel": _sobel,
}


def build(workload: Workload) -> tk.Kernel:
    schedule = _PROGRAMS[workload.name](workload)
    if workload.schedule == "tuned":
        schedule = tk.tune(schedule, TUNING_SECONDS, progress=False)
    return tk.build(schedule, threads=1 if workload.name == "kernel_sobel" else None)  # as C has
