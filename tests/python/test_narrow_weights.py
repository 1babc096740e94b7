"""`weight_type`, and weights that arrive quantized, against NumPy in f64."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax

import tenon
from harness import guarded
from references import in_groups, quantized_rows

BITS = {"int8": 8, "int4": 4}


@pytest.fixture
def compiled(describe):
    """`compiled(f, x, w)` gives `f(x, w)` with `w` as a weight, and the bytes of the weights."""

    def run(function, x, *weights, **options):
        named = {f"arg{1 + at}": weight for at, weight in enumerate(weights)}
        program = tenon.compile(jax.jit(function).lower(x, *weights).as_text(), named, **options)
        return program(guarded(x, at_end=True)), describe(program)["weights_bytes"]

    return run


@pytest.fixture
def stored(compiled):
    """The values that a matrix is stored as, which its product with the identity shows."""

    def run(w, weight_type):
        identity = np.eye(len(w), dtype=np.float32)
        return compiled(jnp.matmul, identity, w, weight_type=weight_type, exact=True)[0]

    return run


@pytest.mark.parametrize("weight_type", BITS)
@pytest.mark.parametrize("magnitude", [1e-30, 1, 1e30])
def test_scales_do_better_than_the_largest_magnitude(stored, rng, weight_type, magnitude):
    w = (rng.standard_normal((300, 70)) * magnitude).astype(np.float32)
    w[:, 7] = 0
    groups, ours = in_groups(w.T), in_groups(stored(w, weight_type).T)
    half = 2 ** (BITS[weight_type] - 1)
    scale = np.maximum(abs(groups).max(-1, keepdims=True) / (half - 1), 1e-300)
    plain = np.rint(groups / scale) * scale
    assert np.square(ours - groups).sum() < 0.85 * np.square(plain - groups).sum()
    assert (abs(ours - groups) <= 1.8 * scale).all()
    assert max(len(np.unique(group)) for group in ours.reshape(-1, 32)) <= 2 * half


@pytest.mark.parametrize("cpu", ["", "haswell"])
@pytest.mark.parametrize("weight_type", BITS)
@pytest.mark.parametrize(("k", "n"), [(300, 190), (5, 3), (64, 32)])
def test_integer_products_at_any_number_of_rows(stored, rng, cpu, weight_type, k, n):
    w = rng.standard_normal((k, n), np.float32)
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape(f"m, {k}"), "f4")
    text = jax.export.export(jax.jit(lambda x: jax.nn.relu(x @ w)))(shape).mlir_module()
    program = tenon.compile(text, weight_type=weight_type, cpu=cpu)
    values = stored(w, weight_type)
    for rows in 1, 5, 6, 13, 1001:
        x = rng.standard_normal((rows, k), np.float32)
        expected = np.maximum(quantized_rows(x) @ values, 0)
        np.testing.assert_allclose(program(guarded(x, at_end=True)), expected, atol=1e-4)


@pytest.mark.parametrize("weight_type", BITS)
@pytest.mark.parametrize("rows", [1, 6])
def test_the_largest_codes_overflow_no_sum(compiled, stored, weight_type, rows):
    signs = np.array([1, -1], np.float32)
    w = np.ones((64, 16), np.float32) * np.tile(signs, 8)
    w[::32] *= -1.14  # The others then get the largest positive code.
    for x in np.multiply.outer(signs, np.ones((rows, 64), np.float32)):
        result, _ = compiled(jnp.matmul, x, w, weight_type=weight_type)
        np.testing.assert_allclose(result, x @ stored(w, weight_type), rtol=1e-5)


def test_activations_that_are_not_finite_stay_so_in_their_own_rows(compiled, stored, rng):
    x, w = rng.standard_normal((8, 64), np.float32), rng.standard_normal((64, 20), np.float32)
    x[0, 3], x[1, 40], x[2], x[3] = np.nan, np.inf, 0, x[3] * 1e-42
    result, _ = compiled(jnp.matmul, x, w, weight_type="int8")
    assert not np.isfinite(result[:2]).any() and not result[2].any()
    assert abs(result[3]).max() < 1e-40
    np.testing.assert_allclose(result[4:], quantized_rows(x[4:]) @ stored(w, "int8"), atol=1e-4)


@pytest.mark.parametrize("options", [{"exact": True}, {"cpu": "x86-64"}])
@pytest.mark.parametrize("rows", [1, 50])
@pytest.mark.parametrize(("weight_type", "share"), [("bf16", 0.6), ("int8", 0.3), ("int4", 0.16)])
def test_activations_stay_floats(compiled, stored, rng, weight_type, share, rows, options):
    x, w = rng.standard_normal((rows, 300), np.float32), rng.standard_normal((300, 190), np.float32)
    values = w.astype(ml_dtypes.bfloat16) if weight_type == "bf16" else stored(w, weight_type)
    result, size = compiled(jnp.matmul, x, w, weight_type=weight_type, **options)
    np.testing.assert_allclose(result, x @ values.astype(float), atol=1e-4)
    assert size < share * w.nbytes


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float16])
@pytest.mark.parametrize("sums", [None, np.float32])
@pytest.mark.parametrize("weight_type", BITS)
def test_a_16_bit_checkpoint(compiled, stored, rng, dtype, sums, weight_type):
    x, w = rng.uniform(1, 9, (5, 300)).astype(dtype), rng.uniform(0, 0.1, (300, 190)).astype(dtype)
    expected = quantized_rows(x) @ stored(w.astype(np.float32), weight_type)
    result, size = compiled(
        lambda x, w: jnp.dot(x, w, preferred_element_type=sums), x, w, weight_type=weight_type
    )
    rounding = float(ml_dtypes.finfo(sums or dtype).eps) / 2
    np.testing.assert_allclose(result.astype(float), expected, rtol=rounding + 1e-5)
    assert size < 0.6 * w.nbytes


@pytest.mark.parametrize("shape", [(300,), (300, 7)])
def test_weights_on_the_left(compiled, stored, rng, shape):
    x, w = rng.standard_normal(shape, np.float32), rng.standard_normal((190, 300), np.float32)
    result, size = compiled(lambda x, w: w @ x, x, w, weight_type="int8")
    np.testing.assert_allclose(result.T, quantized_rows(x.T) @ stored(w.T, "int8"), atol=1e-4)
    assert size < 0.3 * w.nbytes


def test_a_batch_of_matrices(compiled, stored, rng):
    x, w = rng.standard_normal((3, 7, 40), np.float32), rng.standard_normal((3, 21, 40), np.float32)
    result, _ = compiled(lambda x, w: x @ w.mT, x, w, weight_type="int4")
    expected = quantized_rows(x) @ np.stack([stored(each.T, "int4") for each in w])
    np.testing.assert_allclose(result, expected, atol=1e-4)


def test_a_convolution(compiled, stored, rng):
    x = rng.standard_normal((2, 9, 9, 16), np.float32)
    w = rng.standard_normal((3, 3, 16, 64), np.float32)

    def layer(x, w):
        names = "NHWC", "HWIO", "NHWC"
        return lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=names)

    result, size = compiled(layer, x, w, weight_type="int4")
    values = stored(w.reshape(-1, 64), "int4").reshape(w.shape)
    np.testing.assert_allclose(result, layer(x, values), atol=1e-4)
    assert size < 0.17 * w.nbytes


@pytest.mark.parametrize(
    ("weight_type", "share"), [("", 1.02), ("bf16", 0.52), ("int8", 0.28), ("int4", 0.28)]
)
def test_a_tied_table_is_stored_once(compiled, stored, rng, weight_type, share):
    table, ids = rng.standard_normal((1003, 96), np.float32), np.array([5, 1002, 0], np.int32)

    def model(ids, table):
        return table[ids], table[ids] @ table.T

    (rows, logits), size = compiled(model, ids, table, weight_type=weight_type, exact=True)
    # The scores of a vocabulary keep 8 bits.
    values = stored(table.T, weight_type.replace("4", "8")).T if weight_type else table
    np.testing.assert_array_equal(rows, values[ids])
    np.testing.assert_allclose(logits, values[ids].astype(float) @ values.T, atol=1e-4)
    assert size < share * table.nbytes * 1056 / 1003  # Whole panels.


def test_only_the_largest_table_has_4_bits(compiled, stored, rng):
    words, places = (rng.standard_normal((rows, 64), np.float32) for rows in (500, 40))
    ids = np.array([[39, 0], [7, 7]], np.int32)
    rows, _ = compiled(lambda i, x, y: (x[i], y[i]), ids, words, places, weight_type="int4")
    np.testing.assert_array_equal(rows[0], stored(words.T, "int4").T[ids])
    np.testing.assert_array_equal(rows[1], stored(places.T, "int8").T[ids])


def test_masks_and_rotary_tables_are_no_embeddings(compiled, rng):
    mask = np.triu(np.full((64, 64), -np.inf, np.float32), 1)
    words, angles = (rng.standard_normal((rows, 64), np.float32) for rows in (70, 900))
    ids, heads = np.array([3, 63], np.int32), rng.standard_normal((4, 2, 64), np.float32)

    def model(ids, mask, angles, words):
        return mask[ids], angles[ids] * heads, words[ids]

    results, _ = compiled(model, ids, mask, angles, words, weight_type="int4")
    for result, expected in zip(results[:2], model(ids, mask, angles, words), strict=False):
        np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_a_weight_that_is_not_finite_is_refused_by_name(value):
    x, gate = np.ones((2, 40), np.float32), np.arange(800, dtype=np.float32).reshape(20, 40)
    gate[19, 39] = value
    text = jax.jit(lambda x, gate: x @ gate.T).lower(x, gate).as_text(debug_info=True)
    with pytest.raises(tenon.Error, match=r"weight arg1 \(gate\) as int4.*infinity or a NaN"):
        tenon.compile(text, {"gate": gate}, weight_type="int4")


# The type and range of the codes, the shape of the scales for [N, groups, group], the zeros' range,
# and the most bits that are then stored for each weight.
QUANTIZED = {
    "per_tensor": (np.int8, (-128, 128), (1, 1, 1), None, 8.5),
    "per_column": (np.int8, (-128, 128), (48, 1, 1), None, 8.5),
    "groups": (np.int8, (-8, 8), (48, 4, 1), None, 4.6),
    "unsigned_with_zeros": (np.uint8, (0, 16), (48, 4, 1), (0, 16), 4.9),
    "bytes_with_zeros": (np.uint8, (0, 256), (48, 1, 1), (100, 150), 8.5),
}


@pytest.mark.parametrize("is_transposed", [True, False])
@pytest.mark.parametrize("weight_type", ["", "int4"])
@pytest.mark.parametrize("name", QUANTIZED)
def test_a_model_keeps_its_own_integers(compiled, rng, name, weight_type, is_transposed):
    dtype, span, shared, zero_span, bits = QUANTIZED[name]
    codes = rng.integers(*span, (48, 4, 64)).astype(dtype)
    scales = rng.uniform(0.01, 0.02, shared).astype(np.float32)
    zeros = rng.integers(*zero_span or (0, 1), shared).astype(dtype)
    expected = ((codes.astype(np.float32) - zeros) * scales).reshape(48, 256).T
    weights = [w if is_transposed else np.moveaxis(w, 0, -1) for w in (codes, scales, zeros)]

    def layer(x, codes, scales, zeros):
        w = (codes.astype(np.float32) - zeros) * scales
        return x @ (w.reshape(48, 256).T if is_transposed else w.reshape(256, 48))

    for rows in 1, 20:
        x = rng.standard_normal((rows, 256), np.float32)
        result, size = compiled(layer, x, *weights, weight_type=weight_type)
        taken = quantized_rows(x) if weight_type and not zero_span else x.astype(float)
        np.testing.assert_allclose(result, taken @ expected, atol=2e-4)
        assert size < bits / 8 * codes.size * 64 / 48  # Whole panels.


@pytest.mark.parametrize("shared", [(48, 16, 1), (1, 16, 16)])
def test_scales_for_less_than_a_group_give_floats(compiled, stored, rng, shared):
    codes = rng.integers(-8, 8, (48, 16, 16)).astype(np.int8)
    scales, x = rng.uniform(1, 2, shared).astype(np.float32), np.eye(256, dtype=np.float32)
    w = (codes * scales).reshape(48, 256).T

    def layer(x, codes, scales):
        return x @ (codes.astype(np.float32) * scales).reshape(48, 256).T

    np.testing.assert_array_equal(compiled(layer, x, codes, scales)[0], w)
    result, _ = compiled(layer, x, codes, scales, weight_type="int4", exact=True)
    np.testing.assert_array_equal(result, stored(w, "int4"))


def test_a_quantized_table_stays_narrow(compiled, rng):
    codes = rng.integers(-128, 128, (640, 64)).astype(np.int8)
    scales, ids = rng.uniform(1, 2, (640, 1)).astype(np.float32), np.array([639, 0], np.int32)
    rows, size = compiled(lambda i, c, s: (c.astype(np.float32) * s)[i], ids, codes, scales)
    np.testing.assert_array_equal(rows, (codes * scales)[ids])
    assert size < 1.1 * codes.nbytes


def test_weights_of_16_bits_are_not_widened_in_the_file(compiled, rng):
    x, w = rng.standard_normal((9, 96), np.float32), rng.standard_normal((192, 96)).astype("f2")
    result, size = compiled(lambda x, w: x @ w.astype(np.float32).T, x, w)
    np.testing.assert_allclose(result, x @ w.T.astype(float), atol=1e-4)
    assert size == w.nbytes


def test_weights_under_a_scan_are_said_to_stay_wide(compiled, rng):
    layers, x = rng.standard_normal((3, 16, 16), np.float32), np.ones((2, 16), np.float32)

    def model(x, layers):
        return lax.scan(lambda x, w: (jnp.tanh(x @ w), None), x, layers)[0] @ layers[0]

    with pytest.warns(UserWarning, match="no effect on stacked weights"):
        compiled(model, x, layers, weight_type="int8")


def test_narrow_weights_are_for_the_cpu_target():
    with pytest.raises(tenon.Error, match="only the cpu target"):
        tenon.jit(jnp.sin, target="ttnn", weight_type="int8")(1.0)
    with pytest.raises(tenon.Error, match="the choices are bf16, int8 and int4"):
        tenon.jit(jnp.sin, weight_type="fp4")(1.0)
