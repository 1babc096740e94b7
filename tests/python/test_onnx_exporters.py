"""What quantizers and ONNX Runtime's optimiser write, against ONNX Runtime."""

import numpy as np
import pytest

import tenon
from onnx_helpers import assert_agrees, codes, ir_after, model_of, normal, reference, session_of

# Without VNNI, ONNX Runtime's products of bytes saturate unless the weights have 7 bits.
MATRIX, FILTERS = codes("i1", 72, 40, most=63), codes("i1", 24, 8, 3, 3, most=63)
STEP = np.float32(1 / 16)
ROWS = [{"x": normal(*shape, 72)} for shape in [(1, 1), (3, 37)]]
IMAGES = [{"x": normal(*shape)} for shape in [(1, 8, 9, 9), (2, 8, 14, 5)]]
ON_ROWS = "(float[b, n, 72] x) => (float[?, ?, ?] y)"
ON_IMAGES = "(float[b, 8, h, w] x) => (float[?, ?, ?, ?] y)"
# Powers of two, so that no engine rounds.
CONSTANTS = {
    "step": STEP, "zero": np.uint8(118), "wide": np.float32(4), "matrix": MATRIX,
    "steps": STEP * 2 ** codes("i1", 40, most=2).astype("f4"), "zeros": codes("i1", 40, most=3),
    "filters": FILTERS, "depthwise": FILTERS[:8, :1], "none": np.int8(0),
    "offsets": codes("i4", 24, most=999), "kernel": normal(8, 8, 3, 3), "front": [0],
    "projections": codes("i1", 72, 48, most=63), "shifts": normal(48), "tiny": np.float32(1 / 256),
}  # fmt: skip
QUANTIZE = "q = QuantizeLinear(x, step, zero)"
DEQUANTIZE = "y = DequantizeLinear(p, wide, zero)"
INTEGERS = {
    "QDQ product": (ROWS, f"""{QUANTIZE} a = DequantizeLinear(q, step, zero)
        m = DequantizeLinear(matrix, steps, zeros) y = MatMul(a, m)"""),
    "QDQ convolution": (IMAGES, f"""{QUANTIZE} a = DequantizeLinear(q, step, zero)
        f = DequantizeLinear(filters, step, none) y = Conv<pads = [1, 1, 1, 1]>(a, f)"""),
    "dynamic": (ROWS, """q, s, z = DynamicQuantizeLinear(x) p = MatMulInteger(q, matrix, z, zeros)
        y = Cast<to = 1>(p)"""),
    "fused dynamic": (ROWS, "y = com.microsoft.DynamicQuantizeMatMul(x, matrix, steps, zeros)"),
    "QLinearMatMul": (ROWS, f"""{QUANTIZE}
        p = QLinearMatMul(q, step, zero, matrix, steps, zeros, wide, zero) {DEQUANTIZE}"""),
    "QLinearConv": (IMAGES, f"""{QUANTIZE} p = QLinearConv<strides = [2, 1], pads = [1, 0, 1, 2]>(
        q, step, zero, filters, step, none, wide, zero, offsets) {DEQUANTIZE}"""),
}  # fmt: skip


def quantized(feeds, body):
    used = {name: value for name, value in CONSTANTS.items() if name in body}
    return model_of(f"{ON_ROWS if feeds is ROWS else ON_IMAGES} {{ {body} }}", **used)


@pytest.mark.parametrize("cpu", [{}, {"cpu": "haswell"}], ids=["own", "avx2"])
@pytest.mark.parametrize("kind", INTEGERS)
def test_quantized_products_agree(kind, cpu):
    assert_agrees(quantized(*INTEGERS[kind]), INTEGERS[kind][0], tolerance=1e-6, **cpu)


@pytest.mark.parametrize("kind", INTEGERS)
def test_quantized_products_use_integer_instructions(kind, tmp_path):
    assert "vpdpbusd" in ir_after("emit", quantized(*INTEGERS[kind]), tmp_path, cpu="znver4")


def test_products_of_bytes_do_not_saturate():
    model = model_of(
        "(uint8[n, 64] x) => (int32[n, 16] y) { y = MatMulInteger(x, w) }",
        w=np.full((64, 16), -128, "i1"),
    )
    (y,) = session_of(model, cpu="haswell").run(None, {"x": np.full((5, 64), 255, "u1")})
    assert (y == -128 * 255 * 64).all()


def test_the_other_quantized_ops():
    body = f"""{QUANTIZE}
      d = QLinearConv<group = 8, pads = [1, 1, 1, 1]>(
          q, step, zero, depthwise, step, none, wide, zero)
      s = com.microsoft.QLinearAdd(q, step, zero, d, wide, zero, wide, zero)
      p = com.microsoft.QLinearConcat<axis = 1>(wide, zero, s, wide, zero, q, step, zero)
      {DEQUANTIZE}"""
    assert_agrees(quantized(IMAGES, body), IMAGES, tolerance=0)


@pytest.mark.parametrize(("level", "tolerance"), [(0, 1e-5), (4, 2e-2)])
@pytest.mark.parametrize(
    ("bits", "block", "has_zeros"), [(4, 32, 0), (4, 64, 1), (4, 128, 1), (8, 32, 0)]
)
def test_packed_weights(bits, block, has_zeros, level, tolerance, describe):
    k, n = 328, 512
    blocks = -(-k // block)
    weights = {"w": codes("u1", n, blocks, block * bits // 8), "s": normal(n, blocks)}
    weights |= {"z": codes("u1", n, -(-blocks * bits // 8))} if has_zeros else {}
    attributes = f"K = {k}, N = {n}, bits = {bits}, block_size = {block}, accuracy_level = {level}"
    model = model_of(
        f"""(float[m, {k}] x) => (float[m, {n}] y) {{
          y = com.microsoft.MatMulNBits<{attributes}>(x, {", ".join(weights)}) }}""",
        **weights,
    )
    session = assert_agrees(model, [{"x": normal(m, k)} for m in (1, 19)], tolerance)
    assert describe(session.program)["weights_bytes"] < k * n * 2


HIDDEN = [{"x": normal(*shape, 32)} for shape in [(1, 1), (3, 21)]]
POINTWISE = [
    "com.microsoft.Gelu(x)",
    "com.microsoft.BiasGelu(x, u)",
    "com.microsoft.FastGelu(x, u)",
    "com.microsoft.QuickGelu<alpha = 1.5>(x)",
    "com.microsoft.SkipLayerNormalization(x, x, u, v, u)",
    "com.microsoft.SkipSimplifiedLayerNormalization<epsilon = 0.01>(x, x, u)",
    "SimplifiedLayerNormalization<axis = -1, epsilon = 0.01>(x, u)",
    "com.microsoft.MultiHeadAttention<num_heads = 2>(x, x, x)",
    "com.microsoft.FusedMatMul<alpha = 0.5, transB = 1>(x, x)",
]


@pytest.mark.parametrize("node", POINTWISE)
def test_fused_norms_and_activations(node):
    graph = f"(float[b, n, 32] x) => (float[?, ?, ?] y) {{ y = {node} }}"
    assert_agrees(model_of(graph, u=normal(32), v=normal(32, seed=1)), HIDDEN)


def test_an_optimised_bert():
    model = model_of(
        """(int32[b, n] ids, int32[b, n] kinds, int32[b, n] mask)
           => (float[b, n, 32] y, float[b, n, 32] z) {
          x, ends = com.microsoft.EmbedLayerNormalization(
              ids, kinds, words, places, parts, u, u, mask)
          y = com.microsoft.Attention<num_heads = 4>(x, w, bias, ends)
          z = com.microsoft.MultiHeadAttention<num_heads = 2, unidirectional = 1>(
              x, y, x, bias, mask)
        }""",
        words=normal(50, 32), places=normal(40, 32), parts=normal(2, 32), u=normal(32),
        w=normal(32, 96) / 6, bias=normal(96),
    )  # fmt: skip

    def feed(*lengths):
        mask = (np.arange(lengths[0]) < np.array(lengths)[:, None]).astype("i4")
        ids = abs(codes("i4", *mask.shape, most=49))
        return {"ids": ids, "kinds": ids % 2, "mask": mask}

    assert_agrees(model, [feed(1), feed(33, 7, 20)])


ANGLES = np.arange(64, dtype="f4")[:, None] * abs(normal(8))


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embeddings(interleaved):
    model = model_of(
        f"""(float[b, n, 32] x, int64[b, n] at) => (float[b, n, 32] y) {{
          y = com.microsoft.RotaryEmbedding<interleaved = {interleaved}>(x, at, cosines, sines)
        }}""",
        cosines=np.cos(ANGLES), sines=np.sin(ANGLES),
    )  # fmt: skip
    assert_agrees(model, [x | {"at": abs(codes("i8", *x["x"].shape[:2], most=63))} for x in HIDDEN])


@pytest.mark.parametrize(
    "extra", ["", ", local_window_size = 4, softcap = 2.0, rotary_interleaved = 1"]
)
def test_grouped_queries_over_a_cache(extra):
    model = model_of(
        f"""(float[b, n, 128] x, float[b, 2, p, 16] keys, float[b, 2, p, 16] values,
             int32[b] last, int32 total)
            => (float[b, n, 64] y, float[b, 2, ?, 16] all_keys, float[b, 2, ?, 16] all_values) {{
          y, all_keys, all_values = com.microsoft.GroupQueryAttention<
              num_heads = 4, kv_num_heads = 2, do_rotary = 1 {extra}>(
              x, "", "", keys, values, last, total, cosines, sines)
        }}""",
        cosines=np.cos(ANGLES), sines=np.sin(ANGLES),
    )  # fmt: skip

    def feed(batch, length, past):
        return {
            "x": normal(batch, length, 128),
            "keys": normal(batch, 2, past, 16),
            "values": normal(batch, 2, past, 16, seed=1),
            "last": np.full(batch, past + length - 1, "i4"),
            "total": np.array(past + length, "i4"),
        }

    assert_agrees(model, [feed(2, 9, 0), feed(2, 1, 9), feed(1, 5, 30)])


def test_a_causal_mask_needs_a_key_for_each_query():
    graph = """(float[1, 2, 8] q, float[1, 4, 8] k) => (float[1, 2, 8] y) {
      y = com.microsoft.MultiHeadAttention<num_heads = 1, unidirectional = 1>(q, k, k) }"""
    with pytest.raises(tenon.Error, match="a new key for each query"):
        session_of(model_of(graph))


def test_either_scale_of_a_product_may_be_that_of_the_columns():
    graph = f"""(float[n, 72] x) => (float[n, 40] y) {{ {QUANTIZE}
      y = com.microsoft.MatMulIntegerToFloat(q, matrix, steps, step, zero) }}"""
    assert_agrees(model_of(graph, **CONSTANTS), [{"x": normal(n, 72)} for n in (3, 40)])


FUSED = {
    "convolution": (IMAGES, """y = com.microsoft.FusedConv<activation = "Clip",
        activation_params = [-0.5, 2.0], pads = [1, 1, 1, 1]>(x, kernel, "", x)"""),
    "product": (ROWS, """r = Flatten<axis = 2>(x) p = com.microsoft.FusedGemm<
        activation = "LeakyRelu", activation_alpha = 0.3, transB = 1>(r, r)
        y = Unsqueeze(p, front)"""),
    "pool": (IMAGES, f"""{QUANTIZE} p = com.microsoft.QLinearAveragePool<kernel_shape = [3, 3]>(
        q, step, zero, step, zero) y = Cast<to = 1>(p)"""),
    "attention": (ROWS, f"""{QUANTIZE} y = com.microsoft.QAttention<num_heads = 2>(
        q, projections, shifts, step, tiny, "", zero)"""),
}  # fmt: skip


@pytest.mark.parametrize("kind", FUSED)
def test_fused_products_and_pools(kind):
    assert_agrees(quantized(*FUSED[kind]), FUSED[kind][0])


def test_a_quantized_softmax_is_within_one_step():
    body = f"""{QUANTIZE} p = com.microsoft.QLinearSoftmax<axis = 2, opset = 13>(
        q, step, zero, tiny, zero) y = Cast<to = 1>(p)"""
    assert_agrees(quantized(ROWS, body), ROWS, tolerance=1 / 118)


def test_a_quantized_lstm_is_the_lstm_of_its_dequantized_weights():
    stored = {"w": codes("i1", 2, 5, 28), "r": codes("i1", 2, 7, 28), "z": np.int8([3, -4])}
    stored |= {
        "ws": abs(normal(2, 28)) / 200,
        "wz": np.zeros((2, 28), "i1"),
        "rs": np.float32([2e-3, 1e-3]),
    }
    graph = """(float[n, b, 5] x) => (float[n, 2, b, 7] y) {{
      y = {}<hidden_size = 7, direction = "bidirectional">(x, w, r{}) }}"""
    model = model_of(
        graph.format("com.microsoft.DynamicQuantizeLSTM", ', ""' * 5 + ", ws, wz, rs, z"), **stored
    )
    w = (stored["w"].astype("f4") - stored["wz"][:, None]) * stored["ws"][:, None]
    r = (stored["r"].astype("f4") - stored["z"][:, None, None]) * stored["rs"][:, None, None]
    plain, feed = model_of(graph.format("LSTM", ""), w=w.mT, r=r.mT), {"x": normal(6, 3, 5)}
    (y,) = session_of(model).run(None, feed)
    np.testing.assert_allclose(y, reference(plain, feed)[0], atol=1e-5)
    # ONNX Runtime also rounds the activations to bytes.
    np.testing.assert_allclose(y, reference(model, feed)[0], atol=0.05)
