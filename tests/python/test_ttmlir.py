"""tt-mlir's TTIR ops, each against PyTorch, and its command lines."""

import ast

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import tenon
from elements import tensor

torch.manual_seed(0)
randn = torch.randn
X, Y, IMAGE = randn(3, 4, 5) * 3, randn(4, 5), randn(2, 7, 6, 4)
COMPLEX = torch.complex(X, X.flip(0))
ODD = torch.tensor([[1.0, torch.nan, 3, 3], [2, -torch.inf, 2, 0]])
INDEX = torch.randint(0, 4, (2, 3, 5))
Q, K, V, MASK = randn(2, 4, 6, 8), randn(2, 2, 6, 8), randn(2, 2, 6, 8), randn(1, 4, 6, 6)
BLOCKS, TABLE = randn(5, 2, 3, 8), torch.tensor([[4, 1], [0, 3]])
AT = torch.tensor([4, 2])
AHEAD = torch.arange(6) - torch.arange(6)[:, None]
SUM = "#ttcore.reduce_type<sum>"
SEES = (MASK[:, :1] > 0) | (AHEAD == 0)
ADAMW = {"lr": 0.5, "beta1": 0.75, "beta2": 0.5, "beta1_pow": 0.75**3, "beta2_pow": 0.5**3}
ADAMW |= {"epsilon": 0.125, "weight_decay": 0.25}
FLAT = {
    "flattened_compat_info": "#ttir<flattened_compat batch_size = 2, input_height = 7, input_width = 6>"
}


def nhwc(function):
    def last(x, *rest):
        results = function(x.movedim(-1, 1), *rest)
        return [y.movedim(1, -1) for y in (results if isinstance(results, tuple) else [results])]

    return last


def attend(q, k, v, mask=None, **options):
    return F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True, **options)


def with_sink(q, k, v, sink):
    k, v = (F.pad(x, (0, 0, 0, 1)) for x in (k, v))
    return attend(q, k, v, F.pad(sink, (6, 0)))


def decode(q, k, v, at, sees=torch.le):
    seen = sees(torch.arange(6), at[:, None, None, None])
    return attend(q.permute(1, 2, 0, 3), k, v, seen).permute(2, 0, 1, 3)


def unpaged(blocks):
    return torch.stack([torch.cat(list(blocks[row]), 1) for row in TABLE])


def gelu_gradient(approximate):
    return lambda grad, x: torch.ops.aten.gelu_backward(grad, x, approximate=approximate)


def adamw(parameter, gradient, mean, square, largest=None):
    """The third step."""
    parameter = parameter.clone()
    parameter.grad = gradient
    state = {"exp_avg": mean.clone(), "exp_avg_sq": square.clone()}
    state |= {} if largest is None else {"max_exp_avg_sq": largest.clone()}
    step = torch.optim.AdamW([parameter], 0.5, (0.75, 0.5), 0.125, 0.25, largest is not None)
    step.state[parameter] = state | {"step": torch.tensor(2.0)}
    step.step()
    return [parameter, *state.values()]


def log_sum_exp(q, k, sees):
    scores = q @ k.repeat_interleave(2, 1).mT / 8**0.5
    return scores.masked_fill(~sees, -torch.inf).logsumexp(3, True).repeat(1, 1, 1, 32)


def attention_gradients(gradient, q, k, v, sees):
    return torch.func.vjp(lambda *x: attend(*x, sees), q, k, v)[1](gradient)


def flat(images):
    return images.flatten(0, 2)[None, None]


def pool(**changes):
    return {
        "kernel": [3, 2],
        "stride": 2,
        "dilation": 1,
        "padding": [1, 0],
        "ceil_mode": False,
    } | changes


def dilated_average(x):
    def sums(x):
        return F.conv2d(x, torch.ones(4, 1, 3, 2), stride=2, padding=(2, 1), dilation=2, groups=4)

    return sums(x) / sums(torch.ones_like(x))


def conv(**changes):
    return {"stride": 2, "padding": 1, "dilation": 1, "groups": "2 : i32"} | changes


def dims(*which, keep=False):
    return {"dim_arg": list(which), "keep_dim": keep}


def segments(*sizes):
    return {"operandSegmentSizes": f"array<i32: {', '.join(map(str, sizes))}>"}


# The op, its operands, its attributes, and what PyTorch makes of the operands.
# fmt: off
CASES = [
    *((name, [X], {}, getattr(F, name)) for name in ("relu", "relu6", "selu", "gelu", "silu", "mish", "softsign", "hardsigmoid")),
    *((name, [X], {}, getattr(torch, name)) for name in ("reciprocal", "exp2", "trunc", "frac")),
    *((name, [X.int(), Y.int()], {}, getattr(torch, name)) for name in ("logical_and", "logical_or", "logical_xor")),
    ("logical_not", [X.trunc()], {}, lambda x: (x == 0).float()),
    ("signbit", [X * 0], {}, torch.signbit),
    ("leaky_relu", [X], {"parameter": 0.2}, lambda x: F.leaky_relu(x, 0.2)),
    ("gelu", [X], {"approximate": '"tanh"'}, lambda x: F.gelu(x, approximate="tanh")),
    *(("gelu_bw", [X.flip(0), X], {"approximate": f'"{how}"'}, gelu_gradient(how)) for how in ("none", "tanh")),
    ("clamp_scalar", [ODD], {"min": 0.5, "max": 2.5}, lambda x: x.clamp(0.5, 2.5)),
    ("clamp_scalar", [X.int()], {"min": -1.5, "max": 2.5}, lambda x: x.clamp(-1.5, 2.5)),
    *(("remainder", operands, {}, torch.remainder) for operands in ([X, Y], [X.trunc(), Y.sign() * 2], [X.int(), (Y.sign() * 3).int()], [INDEX.byte() + 200, INDEX.byte() + 3])),
    *(("right_shift", [(X * 40).int().to(dtype), INDEX[0, 0].to(dtype)], {}, torch.bitwise_right_shift) for dtype in (torch.uint8, torch.int8)),
    ("clamp_tensor", [X, -Y.abs(), Y.abs()], {}, torch.clamp),
    ("gt", [X, Y], {}, lambda x, y: (x > y).float()),
    ("where", [X.trunc(), X, Y], {}, lambda c, x, y: torch.where(c != 0, x, y)),
    ("div", [X.int(), INDEX[0, 0] + 1], {}, torch.div),
    ("gt", [torch.tensor([200]).byte(), torch.tensor([-1]).char()], {}, lambda x, y: torch.tensor([True])),
    ("add", [torch.tensor([100]).char()] * 2, {}, lambda x, y: x.int() + y),
    ("sum", [torch.tensor([2049.0, -2048])], dims(0), lambda x: x.sum().half()),
    ("full", [], {"shape": [1], "fill_value": 2**53 + 1}, lambda: torch.tensor([2**53 + 1])),
    ("scaled_dot_product_attention", [Q, K, V, MASK.tril(-1).abs().log()], {"is_causal": False}, attend),
    ("transpose", [X], {"dim0": -3, "dim1": 2}, lambda x: x.transpose(0, 2)),
    ("squeeze", [X[:, :1]], {"dim": -2}, lambda x: x[:, 0]),
    ("unsqueeze", [X], {"dim": -1}, lambda x: x[..., None]),
    ("repeat", [X], {"repeat_dimensions": [2, 1, 3]}, lambda x: x.repeat(2, 1, 3)),
    ("repeat_interleave", [X], {"repeats": 3, "dim": 1}, lambda x: x.repeat_interleave(3, 1)),
    ("rearrange", [X], {"pattern": '"a (b c) d -> c (d a) b"'}, lambda x: x.reshape(3, 2, 2, 5).permute(2, 3, 0, 1).reshape(2, 15, 2)),
    ("slice_static", [X], {"begins": [-2, 3, 0], "ends": [3, 0, -1], "step": [1, -2, 3]}, lambda x: x[1:, [3, 1], :4:3]),
    ("slice_dynamic", [Y, torch.tensor([1, -3]), torch.tensor([3, 5])], {"step": [1, 2]}, lambda y, *_: y[1:3, 2::2]),
    ("index", [X], {"dim": 2, "begin": 1, "end": 5, "step": 2}, lambda x: x[..., 1::2]),
    ("index_select", [IMAGE], {"dim": 2, "begin": 1, "length": 2, "stride": 3}, lambda x: x[:, :, [1, 2, 4, 5]]),
    ("gather", [X, INDEX], {"dim": 1}, lambda x, i: x.gather(1, i)),
    ("scatter", [X, INDEX, X], {"dim": 1, "scatter_reduce_type": SUM}, lambda x, i, y: x.scatter_add(1, i, y)),
    ("embedding", [INDEX.float(), Y], {}, lambda i, y: y[i.long()]),
    ("embedding_backward", [INDEX[0], Y, randn(3, 5, 5)], {}, lambda i, y, g: (y * 0).index_add(0, i.flatten(), g.flatten(0, 1))),
    ("full", [], {"shape": [2, 3], "fill_value": 2.5}, lambda: torch.full((2, 3), 2.5)),
    ("ones", [], {"shape": [2]}, lambda: torch.ones(2, dtype=torch.int32)),
    ("get_dimension_size", [X], {"dimension": 2}, lambda x: torch.tensor([5])),
    ("mean", [X], dims(-1, 0), lambda x: x.mean((0, 2))),
    ("mean", [COMPLEX], dims(1), lambda z: z.mean(1)),
    ("reciprocal", [COMPLEX], {}, torch.reciprocal),
    ("add", [COMPLEX, Y], {}, torch.add),
    ("multiply", [Y.double(), COMPLEX], {}, torch.mul),
    ("reduce_or", [X > 4], dims(1, keep=True), lambda x: x.any(1, True)),
    ("reduce_and", [X.trunc()], dims(2), lambda x: x.all(2).float()),
    ("argmax", [ODD], dims(1), lambda x: x.argmax(1).int()),
    ("argmax", [X], {"keep_dim": False}, torch.argmax),
    ("cumsum", [X], {"dim": 2}, lambda x: x.cumsum(2)),
    ("cumprod", [X], {"dim": 0}, lambda x: x.cumprod(0)),
    ("sort", [ODD], {"descending": True}, lambda x: list(x.sort(descending=True, stable=True))),
    ("topk", [X], {"k": 2, "dim": 1, "largest": False}, lambda x: list(x.topk(2, 1, False))),
    ("softmax", [X * 30], {"dimension": -2}, lambda x: x.softmax(1)),
    ("matmul", [X[:, None], randn(2, 6, 5)], {"transpose_b": True}, lambda x, y: x @ y.mT),
    ("matmul", [Y[:, 0], X], {}, torch.matmul),
    ("linear", [X, Y, Y[0]], {"transpose_a": True}, lambda x, y, b: x.mT @ y + b),
    ("layer_norm", [X, Y], {"normalized_shape": [4, 5], **segments(1, 0, 1)}, lambda x, b: F.layer_norm(x, (4, 5), None, b)),
    ("rms_norm", [X, Y[0]], {"normalized_shape": [5], "epsilon": 0.1, **segments(1, 1, 0)}, lambda x, w: F.rms_norm(x, (5,), w, 0.1)),
    ("group_norm", [IMAGE, *Y.T[:2]], {"num_groups": 2, **segments(1, 0, 1, 1)}, nhwc(lambda x, w, b: F.group_norm(x, 2, w, b, 1e-12))),
    ("batch_norm_inference", [X, *Y.T[:4].abs()], {"epsilon": 0.1, "dimension": 1}, lambda x, w, b, m, v: F.batch_norm(x, m, v, w, b, eps=0.1)),
    ("batch_norm_training", [X, *Y.T[:4]], {"epsilon": 0.1, "dimension": 1, "momentum": 0.1},
     lambda x, w, b, m, v: [F.batch_norm(x, None, None, w, b, True, eps=0.1), m.lerp(x.mean((0, 2)), 0.1), v.lerp(x.var((0, 2), False), 0.1)]),
    ("conv2d", [IMAGE.movedim(3, 1), randn(6, 2, 3, 2), randn(1, 6, 1, 1)], conv(height_dim=2, width_dim=3, channel_dim=1),
     lambda x, w, b: F.conv2d(x, w, b.flatten(), 2, 1, 1, 2)),
    ("conv1d", [IMAGE[0], randn(6, 2, 3)], conv(dilation=2), nhwc(lambda x, w: F.conv1d(x, w, None, 2, 1, 2, 2))),
    ("conv3d", [randn(2, 5, 4, 3, 4), randn(6, 2, 3, 2, 2)], conv(), nhwc(lambda x, w: F.conv3d(x, w, None, 2, 1, 1, 2))),
    ("conv3d", [randn(1, 5, 4, 3, 2), randn(2, 1, 3, 2, 2)], conv(padding_mode='"replicate"'),
     nhwc(lambda x, w: F.conv3d(F.pad(x, [1] * 6, "replicate"), w, None, 2, 0, 1, 2))),
    ("conv_transpose2d", [IMAGE, randn(4, 3, 3, 2)], conv(output_padding=[1, 0], dilation=[1, 2]),
     nhwc(lambda x, w: F.conv_transpose2d(x, w, None, 2, 1, (1, 0), 2, (1, 2)))),
    *(("avg_pool2d", [IMAGE[:, 1:]], pool(ceil_mode=True, count_include_pad=counts),
       nhwc(lambda x, counts=counts: F.avg_pool2d(x, (3, 2), 2, (1, 0), True, counts))) for counts in (False, True)),
    ("avg_pool2d", [IMAGE], pool(dilation=2, padding=[2, 1], count_include_pad=False), nhwc(dilated_average)),
    ("global_avg_pool2d", [IMAGE], {}, lambda x: x.mean((1, 2), True)),
    ("max_pool2d_with_indices", [IMAGE], pool(), nhwc(lambda x: F.max_pool2d(x, (3, 2), 2, (1, 0), return_indices=True))),
    *(("upsample2d", [IMAGE], {"scale_factor": [2, 3], "mode": f'"{mode}"'},
       nhwc(lambda x, mode=mode: F.interpolate(x, scale_factor=(2, 3), mode=mode))) for mode in ("nearest", "bilinear")),
    ("scaled_dot_product_attention", [Q, K, V], {"scale": 0.5}, lambda *x: attend(*x, is_causal=True, scale=0.5)),
    ("scaled_dot_product_attention", [Q, K, V, MASK], {"is_causal": False}, attend),
    ("scaled_dot_product_attention", [Q, K, V], {"sliding_window_size": 3}, lambda *x: attend(*x, (AHEAD <= 0) & (AHEAD > -3))),
    ("scaled_dot_product_attention", [Q, K, V, MASK[..., :1, :1]], {"is_causal": False, **segments(1, 1, 1, 0, 1)}, with_sink),
    ("scaled_dot_product_attention_decode", [Q[None, :, :, 0], K, V, AT], segments(1, 1, 1, 0, 1, 0), decode),
    ("paged_scaled_dot_product_attention_decode", [Q[None, :, :, 0], BLOCKS, -BLOCKS, TABLE, Q[None, :, :, 0], AT], segments(1, 1, 1, 1, 1, 0, 1, 0),
     lambda q, k, v, *_: decode(q, unpaged(k), unpaged(v), AT)),
    ("paged_scaled_dot_product_attention_decode", [Q[None, :, :, 0], BLOCKS, -BLOCKS, TABLE, Q[None, :, :, 0], AT], {"is_causal": False, "sliding_window_size": 2, **segments(1, 1, 1, 1, 1, 0, 1, 0)},
     lambda q, k, v, *_: decode(q, unpaged(k), unpaged(v), AT - 2, torch.gt)),
    ("chunked_scaled_dot_product_attention", [Q[:, :, :2], BLOCKS, -BLOCKS, TABLE, AT[1:], Q[:, :, :2]], {},
     lambda q, k, v, *_: attend(q, unpaged(k), unpaged(v), AHEAD[2:4] <= 0)),
    ("paged_flash_multi_latent_attention_decode", [Q[None, :, :, 0], BLOCKS, TABLE, AT], {"head_dim_v": 5, **segments(1, 1, 0, 1, 0, 1, 0)},
     lambda q, k, *_: decode(q, unpaged(k), unpaged(k)[..., :5], AT)),
    ("clamp_scalar", [ODD], {"min": 2.5, "max": 1.5}, lambda x: x.clamp(2.5, 1.5)),
    ("pad", [Y], {"padding": [-1, 2, 1, -3], "value": 9.0}, lambda y: F.pad(y, (1, -3, -1, 2), value=9)),
    ("pad", [AT], {"padding": [1, -1], "value": 2**53 + 1}, lambda x: torch.tensor([2**53 + 1, 4])),
    ("arange", [], {"start": "9 : si64", "end": "2 : si64", "step": "-3 : si64", "arange_dimension": 1}, lambda: torch.tensor([[9.0, 6]] * 3)),
    ("constant", [], {"value": "dense<[1, -2]> : tensor<2xsi32>"}, lambda: torch.tensor([1.0, -2])),
    ("index_select", [IMAGE], {"dim": 1, "begin": 2, "length": 3, "stride": 4}, lambda x: x[:, [2, 3, 4, 6]]),
    *((name, [X.int()], dims(1), lambda x, reduce=reduce: reduce(x, 1).float()) for name, reduce in (("max", torch.amax), ("min", torch.amin))),
    ("conv2d", [flat(IMAGE), randn(6, 2, 3, 3)], conv(stride=1, **FLAT), lambda x, w: flat(nhwc(F.conv2d)(IMAGE, w, None, 1, 1, 1, 2)[0])),
    ("max_pool2d", [flat(IMAGE)], pool(**FLAT), lambda x: flat(nhwc(F.max_pool2d)(IMAGE, (3, 2), 2, (1, 0))[0])),
    ("adamw", [*X[:3], X[0].abs()], ADAMW, adamw),
    ("adamw", [*X[:3], X[0].abs(), X[1].abs()], ADAMW, adamw),
    ("sdpa_fw", [Q, K, V], {"return_intermediates": True}, lambda q, k, v: [attend(q, k, v, AHEAD <= 0), log_sum_exp(q, k, AHEAD <= 0)]),
    ("sdpa_fw", [Q, K, V, SEES.float()], {"mask_type": "#ttcore.attention_mask_type<arbitrary>"}, lambda q, k, v, _: attend(q, k, v, SEES)),
    ("sdpa_bw", [Q.flip(0), attend(Q, K, V, SEES), Q, K, V, log_sum_exp(Q, K, SEES), SEES.float()], {},
     lambda gradient, _, q, k, v, *rest: attention_gradients(gradient, q, k, v, SEES)),
    ("topk_router_gpt", [X[0], Y.T, Y[:, :4]], {"k": 2, "num_experts": 4}, lambda x, w, b: [(x @ w + b).topk(2).indices, (x @ w + b).topk(2).values.softmax(1)]),
    ("sparse_matmul", [K, randn(1, 3, 8, 5), (randn(2, 2, 1, 3) > 0).float()], {}, lambda x, w, on: torch.einsum("abmk,xekn,abxe->abxemn", x, w, on)),
    ("sparse_matmul", [K, randn(1, 2, 8, 5), torch.eye(2)[None, None]], {"is_input_a_sparse": True, "is_input_b_sparse": False},
     lambda x, w, on: x @ w * on[0, 0, :, :, None, None]),
    ("concatenate_heads", [Q], {}, lambda q: q.transpose(1, 2).flatten(2)),
    ("split_query_key_value_and_split_heads", [randn(2, 3, 16)], {"num_heads": 4, "num_kv_heads": 2, "transpose_key": False},
     lambda x: [part.unflatten(2, (-1, 2)).transpose(1, 2) for part in x.split([8, 4, 4], 2)]),
]
# The op, its operands, its attributes, and the places in the cache with what they then hold.
CACHES = [
    ("fill_cache", [K, V[:1, :, :4]], {"batch_offset": 1}, (1, slice(None), slice(4)), V[0, :, :4]),
    ("update_cache", [K, V[:1, :, :2], AT[:1]], {"batch_offset": 0}, (slice(None), slice(None), 4), V[0, :, :2].transpose(0, 1)),
    ("paged_update_cache", [BLOCKS, V[:1], AT, TABLE], {}, ([1, 0], slice(None), [1, 2]), V[0, :, :2]),
    ("paged_fill_cache", [BLOCKS, V[:1, :, :4], TABLE, AT[:1] - 3], {}, ([0, 0, 0, 3], slice(None), [0, 1, 2, 0]), V[0, :, :4].transpose(0, 1)),
]
# fmt: on


def model(name, operands, attributes, results):
    """Without results, the op changes its first operand, which the function gives."""
    names, types = [f"%x{i}" for i in range(len(operands))], [tensor(x.numpy()) for x in operands]
    given = ", ".join(tensor(y.numpy()) for y in results)
    values = ", ".join(f"%y{i}" for i in range(len(results)))
    settings = ", ".join(
        f"{k} = {str(v).lower() if isinstance(v, bool) else v}" for k, v in attributes.items()
    )
    return f"""func.func @main({", ".join(map(": ".join, zip(names, types, strict=True)))})
        -> ({given or types[0]}) {{
      {values and values + " ="} "ttir.{name}"({", ".join(names)}) {settings and f"<{{{settings}}}>"}
          : ({", ".join(types)}) -> ({given})
      return {values or "%x0"} : {given or types[0]}
    }}"""


def listed(results):
    return list(results) if isinstance(results, list | tuple) else [results]


@pytest.mark.parametrize(
    ("name", "operands", "attributes", "reference"), CASES, ids=[c[0] for c in CASES]
)
def test_op(target, name, operands, attributes, reference):
    expected = listed(reference(*operands))
    program = tenon.compile(model(name, operands, attributes, expected), target=target)
    for ours, theirs in zip(listed(program(*(x.numpy() for x in operands))), expected, strict=True):
        slack = 1e-5 if theirs.is_floating_point() or theirs.is_complex() else 0
        torch.testing.assert_close(
            torch.from_numpy(ours), theirs, equal_nan=True, rtol=slack, atol=slack
        )


@pytest.mark.parametrize(
    ("name", "operands", "attributes", "where", "new"), CACHES, ids=[c[0] for c in CACHES]
)
def test_later_ops_see_a_cache_changed(target, name, operands, attributes, where, new):
    before, expected = operands[0].clone(), operands[0].clone()
    expected[where] = new
    program = tenon.compile(model(name, operands, attributes, []), target=target)
    np.testing.assert_array_equal(program(*(x.numpy() for x in operands)), expected)
    assert torch.equal(operands[0], before)


def test_wrong_operands_and_attributes_are_errors_that_name_the_op(rng):
    cases = [(*case[:3], listed(case[3](*case[1]))) for case in CASES] + [
        (*c[:3], []) for c in CACHES
    ]
    refused = 0
    for name, operands, attributes, results in cases * 8:
        operands, attributes = list(operands), dict(attributes)
        if attributes and rng.random() < 0.5:
            wrong = [0, -9, 2**40, [], [0, 0], [1, 2, 3], '"text"']
            attributes[rng.choice(list(attributes))] = wrong[rng.integers(len(wrong))]
        elif operands:
            wrong = [[], [torch.ones(())], [torch.ones(2, 0, 3, 1)], [X > 0], [Q.cfloat()], [X, X]]
            at = rng.integers(len(operands))
            operands[at : at + 1] = wrong[rng.integers(len(wrong))]
        try:
            tenon.compile(model(name, operands or [X], attributes, results))
        except tenon.Error as error:
            assert f"ttir.{name}" in str(error) or "attribute" in str(error).lower()
            refused += 1
    assert refused > len(cases) * 5


def test_a_huge_unsigned_index_clamps_to_the_last_element(target):
    x = torch.tensor([10.0, 20.0, 30.0])
    index = np.array([1, 2**63, 2**64 - 1], np.uint64)
    text = model("gather", [x, torch.zeros(3, dtype=torch.int64)], {"dim": 0}, [x])
    program = tenon.compile(text.replace("3xi64", "3xui64"), target=target)
    np.testing.assert_array_equal(program(x.numpy(), index), [20, 30, 30])


def test_complex_numbers_are_not_rounded():
    attributes = {"rounding": '"nearest_even"', "overflow": '"wrap"'}
    with pytest.raises(tenon.Error, match=r"ttir.convert.* cannot round elements of .complex<f32>"):
        tenon.compile(model("convert", [COMPLEX], attributes, [X.int()]))


def test_a_pattern_or_a_cycle_that_cannot_hold_is_refused():
    with pytest.raises(tenon.Error, match="needs a result of shape"):
        tenon.compile(model("rearrange", [Y], {"pattern": '"a b -> a b"'}, [Y.T]))
    with pytest.raises(tenon.Error, match="its own results"):
        tenon.compile(model("trunc", [INDEX], {}, [INDEX]).replace('"(%x0)', '"(%y0)'))


WRAPPED = """module attributes {ttcore.meshes = #ttcore.meshes<[<"mesh" = 1x1>]>} {
  ttcore.device_module {
    builtin.module {
      func.func @forward(%x: tensor<4xf32> {ttcore.argument_type = #ttcore.argument_type<input>,
                                            ttir.name = "a\\22\\0Aimport os # \\5C"}) -> tensor<4xf32> {
        %0 = "ttir.clamp_scalar"(%x) <{min = 0.0 : f32, max = 2.0 : f32}> : (tensor<4xf32>) -> tensor<4xf32>
        %1 = "ttir.gt"(%0, %x) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
        return %1 : tensor<4xf32>
      }
    }
  }
}"""


@pytest.mark.parametrize("pipeline", ["backend", "runtime", "common"])
def test_its_command_lines(cli, tmp_path, pipeline):
    flag = f"--ttir-to-ttnn-{pipeline}-pipeline=system-desc-path=a.ttsys optimization-level=2 enable-const-eval=true disable-workarounds"
    lowered = cli(flag, tool="tenon-opt", input=WRAPPED)
    assert lowered.stderr.count("has no effect") == 4 and "ttnn.clamp" in lowered.stdout
    if pipeline == "common":
        lowered = cli("--ttnn-common-to-runtime-pipeline", tool="tenon-opt", input=lowered.stdout)
    cli(
        "--ttnn-to-flatbuffer",
        "-o",
        tmp_path / "m.tenon",
        tool="tenon-translate",
        input=lowered.stdout,
    )
    assert tenon.load(tmp_path / "m.tenon")(np.float32([-1, 1, 3, -2])).tolist() == [1, 0, 0, 1]


def test_names_stay_text_in_a_script(cli):
    lowered = cli("--ttir-to-ttnn-backend-pipeline", tool="tenon-opt", input=WRAPPED).stdout
    given = {"tool": "tenon-translate", "input": lowered}
    script = ast.parse(cli("--ttnn-to-python", **given).stdout)
    assert 'a"\nimport os # \\' in [
        n.value for n in ast.walk(script) if isinstance(n, ast.Constant)
    ]
    assert "os" not in [n.name for n in ast.walk(script) if isinstance(n, ast.alias)]


def test_a_binary_of_tt_mlirs_is_explained(cli, tmp_path):
    (tmp_path / "out.ttnn").write_bytes(b"\x40\0\0\0\x10\0\0\0TTNN" + bytes(56))
    for command in "run", "inspect":
        assert "a binary from tt-mlir" in cli(command, tmp_path / "out.ttnn", status=1).stderr


def test_what_the_device_needs_is_named(cli, tmp_path, monkeypatch):
    for target in "cpu", "ttnn":
        tenon.compile(WRAPPED, target=target).save(tmp_path / f"{target}.tenon")

    def problem(name, *flags):
        return cli(
            "run", tmp_path / name, "--random", "--device", "tenstorrent", *flags, status=1
        ).stderr

    assert "compile its model with --target ttnn" in problem("cpu.tenon")
    assert "no workaround `x`" in problem("ttnn.tenon", "--disable-workaround", "x")
    monkeypatch.setenv("TENON_TTNN_PYTHON", str(tmp_path / "absent"))
    assert "set TENON_TTNN_PYTHON" in problem("ttnn.tenon")
    monkeypatch.setenv("TENON_TTNN_PYTHON", "/usr/bin/python3")
    assert "install Tenstorrent's ttnn package" in problem("ttnn.tenon")


def test_inspect_says_what_runs_on_the_host(cli, tmp_path):
    tenon.compile(model("relu", [X.double()], {}, [X.double()]), target="ttnn").save(
        tmp_path / "m.tenon"
    )
    assert (
        "runs_on=host because=TT-NN has no type f64" in cli("inspect", tmp_path / "m.tenon").stdout
    )
