"""Calls of the imported ops that none of PyTorch's samples reaches.

Each entry takes a maker of tensors, and gives calls as (op, arguments...). A call that eager
refuses in some type is left out of that type's pass.
"""

import torch
from torch._inductor import inductor_prims
from torch.nn import functional

aten = torch.ops.aten


def _bits(make):
    ops = [aten.bitwise_and, aten.bitwise_or, aten.bitwise_xor]
    shifts = [aten.bitwise_left_shift, aten.bitwise_right_shift]
    return [
        *[(op.Scalar, make(7), 5) for op in [*ops, aten.__lshift__, aten.__rshift__]],
        *[(op.Scalar_Tensor, 5, make(7)) for op in ops + shifts],
        *[(op.Tensor_Scalar, make(7), count) for op in shifts for count in (2, 70)],
        *[(op.Tensor, make(7), make(7)) for op in (aten.__lshift__, aten.__rshift__)],
    ]


def _numbers(make):
    return [
        (aten.div.Scalar, make(7), 3),
        (lambda x: aten.div.Scalar_mode(x, -3, rounding_mode="floor"), make(7)),
        (aten.floor_divide.Scalar, make(7), -3),
        (aten.clamp_max.default, make(7), 1),
        (aten.bucketize.Scalar, 2, torch.arange(5)),
        (aten.fill.Tensor, make(2, 3), make()),
        (aten.special_zeta.self_scalar, 3, make(7)),
        (aten.special_zeta.other_scalar, make(7), 3),
        (aten.special_xlog1py.self_scalar, 3, make(7)),
        (aten.special_xlog1py.other_scalar, make(7), 3),
        (aten.hardshrink_backward.default, make(7), make(7), 3),
        (
            aten._weight_norm_interface_backward.default,
            make(3, 4),
            make(3, 4),
            make(3, 1),
            make(3, 1),
            0,
        ),
        (inductor_prims.fma, make(7), make(7), make(7)),
        (aten._foreach_add.Tensor, [make(7), make(2, 3)], make()),
        (aten._foreach_pow.ScalarAndTensor, 2.0, [make(7), make(2, 3)]),
        *[(torch.pow, make(7), power) for power in (0, 1, 2, 3, 4, 0.5, -0.5, -1, -2)],
    ]


def _mixed_types(make):
    """A comparison's common type is not its result's."""
    types = [torch.bool, torch.uint8, torch.int8, torch.int64, torch.float16, torch.float64]
    values = torch.tensor([0, 1, 2.5, 100, 3.1])
    others = [each.to(dtype) for dtype in types for each in (values, values[-1])]
    return [(op, make(5), other) for op in (torch.le, torch.mul) for other in [*others, 2.5, True]]


def _views(make):
    def scaled(view):
        return lambda x: view(x) * 2

    def from_the_second(x):
        y = (x * 2).t()
        return y.as_strided_scatter(y.as_strided([2, 2], [4, 1], 1) * 3, [2, 2], [1, 2], 3)

    return [
        (aten.select_copy.int, make(3, 4), 1, -1),
        (aten.slice_copy.Tensor, make(3, 4), 1, -3, 9, 2),
        (aten.squeeze_copy.dims, make(1, 4, 1), [0, 2]),
        (aten.unsafe_split_with_sizes.default, make(3, 4), [1, 3], 1),
        (scaled(aten._neg_view.default), make(3, 4)),
        (scaled(lambda x: x.as_strided([2, 3], [5, 2])), make(3, 4)),
        (lambda x: aten.as_strided_copy(x, [2, 3], [5, 2]), make(3, 4)),
        (from_the_second, make(3, 4)),
        *[
            (scaled(lambda x, dtype=dtype: x.view(dtype)), make(3, 8))
            for dtype in (torch.uint8, torch.int32, torch.int64)
        ],
    ]


def _masks(make):
    def assign(x, mask, values):
        x = x.clone()
        x[:, mask] = values
        return x

    mask = torch.tensor([True, False, True])
    return [
        (assign, make(2, 3, 4), mask, make(*shape)) for shape in [(), (4,), (2, 4), (2, 1, 4)]
    ] + [(aten.index_put.default, make(3, 4), [mask], make(2, 4), True)]


def _checks(make):
    def checked(x):
        aten._assert_tensor_metadata(x, dtype=x.dtype)
        aten._assert_async(aten._is_all_true(x == x))
        return aten._is_any_true(x != 0)

    return [(checked, make(7))]


def _images(make):
    geometry = [1], [0], [1], False, [0], 1
    return [
        (functional.fold, make(2, 12, 12), (4, 5), 2),
        (functional.fold, make(8, 9), (4, 5), 2, 1, 1, 2),
        (aten._upsample_bicubic2d_aa.default, make(1, 2, 6, 7), [4, 3], False),
        (aten._upsample_bicubic2d_aa.vec, make(1, 2, 6, 7), [4, 3], False, None),
        (torch._convolution, make(1, 2, 5), make(3, 2, 2), None, *geometry, *[False] * 4),
    ]


def _layers(make):
    def standardize(x, weight, bias):
        mean, variance = bias.detach(), weight.detach() ** 2
        return aten._batch_norm_no_update(x, weight, bias, mean, variance, 0.1, 1e-5)[0]

    return [
        (aten._fused_rms_norm.default, make(3, 4), [4], make(4), 1e-5),
        (aten.batch_norm.default, make(4, 3), None, None, None, None, True, 0.1, 1e-5, False),
        (aten.special_softmax.default, make(3, 4), 1),
        (aten.special_log_softmax.default, make(3, 4), 0),
        (aten.nll_loss.default, make(3, 4), torch.arange(3)),
        (aten.nll_loss2d.default, make(1, 4, 2, 2), torch.arange(4).view(1, 2, 2)),
        (standardize, make(2, 3, 4), make(3), make(3)),
        (torch._int_mm, torch.arange(-60, 60).char().view(5, 24), torch.ones(24, 8).char()),
    ]


def _transformers(make):
    x = make(2, 5, 8).detach()
    if not x.is_floating_point():
        return []
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, dtype=x.dtype)
    weights = [each.detach() for each in layer.parameters()]
    encode = aten._transformer_encoder_layer_fwd.default
    attention, linear, norms = weights[:4], weights[4:8], weights[8:]
    return [
        (aten._native_multi_head_attention.default, x, x, x, 8, 2, *attention),
        (encode, x, 8, 2, *attention, True, False, 1e-5, *norms, *linear),
    ]


FURTHER = {
    f"further.{each.__name__[1:]}": each
    for each in (
        _bits, _numbers, _mixed_types, _views, _masks, _checks, _images, _layers, _transformers
    )
}  # fmt: skip
