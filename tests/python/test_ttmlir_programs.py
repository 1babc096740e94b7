"""What tt-mlir's programs have beside plain ops: custom calls, quantized types, random numbers."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import tenon
from elements import tensor
from test_ttmlir import (
    AHEAD,
    AT,
    BLOCKS,
    INDEX,
    MASK,
    TABLE,
    K,
    Q,
    V,
    X,
    attend,
    decode,
    listed,
    model,
    unpaged,
    with_sink,
)

NEW = Q[None, :, :, 0]


def indexer(q, k, w):
    return ((q @ k.mT).relu() * w).sum(1, True).masked_fill(AHEAD > 2, -torch.inf)


# The target, its operands, its options, and what PyTorch makes of the operands.
# fmt: off
CALLS = [
    ("tt.mark_argument", [X], {"ttir.name": "x"}, lambda x: x),
    ("tt.fill_cache", [K, V[:1]], {"batch_offset": 1}, lambda k, v: torch.cat([k[:1], v])),
    ("tt.scaled_dot_product_attention", [Q, K, V], {"scale": 0.5}, lambda *x: attend(*x, is_causal=True, scale=0.5)),
    ("tt.scaled_dot_product_attention", [Q, K, V, MASK], {"is_causal": False}, attend),
    ("tt.scaled_dot_product_attention", [Q, K, V, MASK[0, :, 0]], {"is_causal": False, "has_attention_sink": True},
     lambda q, k, v, sink: with_sink(q, k, v, sink[None, :, :1, None])),
    ("tt.scaled_dot_product_attention_decode", [NEW, K, V, AT], {"has_attention_mask": False, "has_attention_sink": False}, decode),
    ("tt.paged_scaled_dot_product_attention_decode", [NEW, BLOCKS, -BLOCKS, TABLE, AT], {"has_attention_mask": False, "has_cur_pos_tensor": True},
     lambda q, k, v, *_: decode(q, unpaged(k), unpaged(v), AT)),
    ("tt.paged_flash_mla_decode", [NEW, BLOCKS, -BLOCKS, TABLE, AT], {"head_dim_v": 8, "has_value": True, "has_cur_pos_tensor": True},
     lambda q, k, v, *_: decode(q, unpaged(k), unpaged(v), AT)),
    ("tt.paged_flash_mla_decode", [NEW, BLOCKS, TABLE, MASK[0, :2, None, :4].transpose(1, 2)], {"head_dim_v": 8, "has_value": False, "has_attention_mask": True, "is_causal": False},
     lambda q, k, _, mask: attend(q.permute(1, 2, 0, 3), unpaged(k), unpaged(k), mask).permute(2, 0, 1, 3)),
    ("tt.flash_mla_prefill", [Q, K], {"head_dim_v": 3}, lambda q, k: attend(q, k, k[..., :3], is_causal=True)),
    ("tt.flash_mla_prefill", [Q, K, MASK], {"head_dim_v": 8, "has_value": False, "is_causal": False}, lambda q, k, mask: attend(q, k, k, mask)),
    ("tt.indexer_score_dsa", [Q, K[:, :1], Q[..., :1]], {"chunk_start_idx": 2}, indexer),
    ("tenstorrent.gather_dim", [X, INDEX], {"dim": 1}, lambda x, i: x.gather(1, i)),
]
# fmt: on


def call(name, operands, options, results):
    texts = ", ".join(f'{key} = "{value}"' for key, value in options.items())
    attributes = f'{{call_target_name = "{name}", mhlo.frontend_attributes = {{{texts}}}}}'
    text = model("call", operands, {"marker": 0}, results)
    return text.replace("ttir.call", "stablehlo.custom_call").replace("<{marker = 0}>", attributes)


@pytest.mark.parametrize(
    ("name", "operands", "options", "reference"), CALLS, ids=[c[0] for c in CALLS]
)
def test_a_custom_call(target, name, operands, options, reference):
    expected = reference(*operands)
    program = tenon.compile(call(name, operands, options, listed(expected)), target=target)
    assert_allclose(program(*(x.numpy() for x in operands)), expected, 1e-5, 1e-5)


def test_a_custom_call_must_have_the_operands_that_its_options_say():
    options = {"has_attention_mask": True, "has_attention_sink": True}
    with pytest.raises(tenon.Error, match="with 4 operands, but its options describe 5"):
        tenon.compile(call("tt.scaled_dot_product_attention", [Q, K, V, MASK], options, [Q]))


@pytest.mark.parametrize(("name", "sign"), [("flash_mla_prefill", 1), ("other", -1)])
def test_a_composite_is_its_op_or_else_its_decomposition(name, sign):
    text = f"""
      func.func @main(%q: T) -> T {{
        %y = "ttcore.composite"(%q, %q) <{{composite_name = "{name}", decomposition = @parts,
            composite_attributes = {{head_dim_v = 2 : ui32}}}}> : (T, T) -> T
        return %y : T }}
      func.func private @parts(%q: T, %k: T) -> T {{
        %y = "ttir.neg"(%q) : (T) -> T
        return %y : T }}"""
    one_token = np.float32([[[[3, 4]]]])
    program = tenon.compile(text.replace("T", tensor(one_token)))
    assert_array_equal(program(one_token), sign * one_token)


def test_custom_assembly_and_empty_tensors():
    program = tenon.compile("""func.func @main(%x: tensor<2xf32>) -> tensor<2xi32> {
      %room = ttir.empty() : tensor<2xi32>
      %other = tensor.empty() : tensor<2xi32>
      %y = ttir.to_layout %x, %room : tensor<2xf32> into tensor<2xi32> -> tensor<2xi32>
      return %y : tensor<2xi32> }""")
    assert program(np.float32([1.5, -2])).tolist() == [1, -2]


@pytest.mark.parametrize("unrolled", [False, True])
def test_quantization(target, unrolled):
    text = """func.func @main(%x: REAL) -> (ROWS, WHOLE, REAL) {
      %scales = "ttir.constant"() <{value = dense<[0.5, 0.0625]> : tensor<2xf32>}> : () -> tensor<2xf32>
      %zeros = "ttir.constant"() <{value = dense<[3, -2]> : tensor<2xi32>}> : () -> tensor<2xi32>
      %scale = "ttir.constant"() <{value = dense<0.25> : tensor<1xf32>}> : () -> tensor<1xf32>
      %zero = "ttir.constant"() <{value = dense<100> : tensor<1xi32>}> : () -> tensor<1xi32>"""
    if unrolled:
        text += """
      %q = "ttir.quantize_unrolled"(%x, %scales, %zeros) <{axis = 0 : i32}> : (REAL, EACH) -> ROWS
      %r = "ttir.requantize_unrolled"(%q, %scales, %zeros, %scale, %zero) <{axis = 0 : i32}>
          : (ROWS, EACH, ONE) -> WHOLE
      %y = "ttir.dequantize_unrolled"(%r, %scale, %zero) : (WHOLE, ONE) -> REAL"""
    else:
        text += """
      %q = "ttir.quantize"(%x) : (REAL) -> ROWS
      %r = "ttir.requantize"(%q) : (ROWS) -> WHOLE
      %y = "ttir.dequantize"(%r) : (WHOLE) -> REAL"""
    text += " return %q, %r, %y : ROWS, WHOLE, REAL }"
    for name, type in {
        "REAL": "tensor<2x3xf32>",
        "ROWS": "tensor<2x3x!quant.uniform<i8:f32:0, {0.5:3, 0.0625:-2}>>",
        "WHOLE": "tensor<2x3x!quant.uniform<u8:f32, 0.25:100>>",
        "EACH": "tensor<2xf32>, tensor<2xi32>",
        "ONE": "tensor<1xf32>, tensor<1xi32>",
    }.items():
        text = text.replace(name, type)
    rows, whole, real = tenon.compile(text, target=target)(
        np.float32([[1.1, -99, 50], [0.3, -1, 9]])
    )
    assert rows.tolist() == [[5, -128, 103], [3, -18, 127]]
    assert whole.tolist() == [[104, 0, 255], [101, 96, 132]]
    assert real.tolist() == [[1, -25, 38.75], [0.25, -1, 8]]


@pytest.mark.parametrize("seed", [0, 7])
def test_rand_is_uniform_and_repeats_only_with_a_seed(target, seed):
    attributes = {"size": [100, 100], "low": -1.0, "high": 3.0, "seed": seed}
    text = model("rand", [], attributes, [torch.empty(100, 100).half()])
    program = tenon.compile(text, target=target)
    first, second = program(), program()
    assert first.min() >= -1 and first.max() < 3
    assert_allclose(np.histogram(first.astype("f4"), 4, (-1, 3))[0], 2500, atol=300)
    assert np.array_equal(first, second) == bool(seed)


def test_rand_gives_integers_that_f32_lacks():
    attributes = {"size": [400], "low": 1e9 + 1, "high": 1e9 + 9, "seed": 1}
    drawn = tenon.compile(model("rand", [], attributes, [torch.empty(400).int()]))()
    assert set(drawn - 10**9) == set(range(1, 9))


def test_rand_in_a_broken_function_is_refused():
    with pytest.raises(tenon.Error, match="function_type"):
        tenon.compile(""" "func.func"() <{sym_name = "main"}> ({
          %y = "ttir.rand"() <{size = [3 : i32]}> : () -> tensor<3xf32>
          "func.return"(%y) : (tensor<3xf32>) -> () }) : () -> () """)


def test_dropout(target):
    x = torch.rand(100, 100) + 1
    text = model("dropout", [x], {"prob": 0.25, "scale": 2.0, "seed": 3}, [x])
    result = tenon.compile(text, target=target)(x.numpy())
    assert_array_equal(result, np.where(result == 0, 0, 2 * x.numpy()))
    assert abs(np.mean(result == 0) - 0.25) < 0.02


@pytest.mark.parametrize(
    ("k", "p", "inverse_temperature", "chances"),
    [
        (4, 1, 1, [0.2, 0.4, 0.1, 0.3]),
        (2, 1, 1, [0, 4 / 7, 0, 3 / 7]),
        (4, 0.75, 1, [2 / 9, 4 / 9, 0, 3 / 9]),
        (4, 0, 1, [0, 1, 0, 0]),
        (4, 1, 2, [4 / 30, 16 / 30, 1 / 30, 9 / 30]),
    ],
)
def test_sampling(k, p, inverse_temperature, chances):
    rows = 4000
    logits, tokens = torch.tensor([0.2, 0.4, 0.1, 0.3]).log(), torch.arange(10, 14).int()
    settings = [torch.full([rows], each) for each in (k, float(p), float(inverse_temperature))]
    operands = [logits.repeat(rows, 1), tokens.repeat(rows, 1), *settings]
    text = call("tt.sampling", operands, {"seed": 5}, [torch.empty(rows).int()])
    drawn = tenon.compile(text)(*(x.numpy() for x in operands))
    shares = np.bincount(drawn - 10, minlength=4) / rows
    assert_allclose(shares, chances, atol=0.03)
    assert_array_equal(shares == 0, np.equal(chances, 0))


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32])
def test_the_smallest_k(dtype):
    x = (X * 100).to(dtype)
    values, indices = (each[..., :2] for each in x.sort(stable=True))
    text = call("mhlo.topk", [x], {}, [values, indices.int()])
    text = text.replace(
        "mhlo.frontend_attributes = {}", "mhlo.attributes = {k = 2, largest = false}"
    )
    assert_array_equal(tenon.compile(text)(x.numpy()), [values, indices])


TWO_FUNCTIONS = """
func.func @low(%x: tensor<3xf32>) -> tensor<3xf32> {
  %y = "ttir.clamp_scalar"(%x) <{min = 0.0 : f32, max = 1.0 : f32}> : (tensor<3xf32>) -> tensor<3xf32>
  %z = "ttir.rand"() <{size = [3 : i32]}> : () -> tensor<3xf32>
  return %y : tensor<3xf32>
}
func.func @same(%x: tensor<2xi32> {ttir.name = "counts"}) -> tensor<2xi32> {
  return %x : tensor<2xi32>
}"""


def test_several_functions_become_one_program(cli, tmp_path):
    lowered = cli("--ttir-to-ttnn-backend-pipeline", tool="tenon-opt", input=TWO_FUNCTIONS).stdout

    def translate(*flags):
        path = tmp_path / "m.tenon"
        cli("--ttnn-to-flatbuffer", *flags, "-o", path, tool="tenon-translate", input=lowered)
        return tenon.load(path)

    both, x, counts = translate(), np.float32([-1, 0.5, 2]), np.int32([4, 5])
    assert [each.name for each in both.inputs] == ["low.arg0", "same.counts"]
    assert [each.tolist() for each in both(x, counts)] == [[0, 0.5, 1], [4, 5]]
    assert translate("--entry=same")(counts).tolist() == [4, 5]


@pytest.mark.parametrize(
    ("name", "operands", "attributes"),
    [("clamp_scalar", [X[:, :2]], {"min": 2.0, "max": 3.0}), ("clamp_tensor", [X, X, X[:2]], {})],
)
def test_a_wrong_clamp_is_refused_without_any_pass(cli, name, operands, attributes):
    text = model(name, operands, attributes, [X])
    assert f"'ttir.{name}' op" in cli(tool="tenon-opt", input=text, status=1).stderr
