"""Models with `?` dimensions: one compile, against JAX and NumPy at several sizes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import tenon
from harness import guarded

RNG = np.random.default_rng(0)
# Ones, primes, and sizes around the tiles of rows and of lanes.
SIZES = [(1, 1, 1), (2, 2, 3), (1, 5, 4), (3, 7, 5), (1, 33, 9), (5, 67, 18), (2, 131, 8)]


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


WEIGHT, WIDE, TABLE = normal(40, 56), normal(1200, 300) / 30, normal(50, 40)
STEM, FILTERS, DEPTHWISE = normal(3, 3, 3, 16), normal(3, 3, 16, 24) / 8, normal(3, 3, 1, 16)


def exported(function, *shapes, constraints=()):
    scope = jax.export.SymbolicScope(constraints)
    specs = [jax.ShapeDtypeStruct(jax.export.symbolic_shape(s, scope=scope), "f4") for s in shapes]
    return jax.export.export(jax.jit(function))(*specs).mlir_module()


def attention(x):
    q = x.reshape(*x.shape[:2], 5, 8).transpose(0, 2, 1, 3)
    scores = jnp.where(jnp.tri(x.shape[1], dtype=bool), q @ q.swapaxes(-1, -2) / 3, -np.inf)
    return (jax.nn.softmax(scores) @ q).transpose(0, 2, 1, 3).reshape(x.shape) @ WEIGHT


def convolve(x, kernel, stride, padding, groups=1):
    layout = "NHWC", "HWIO", "NHWC"
    return lax.conv_general_dilated(
        x, kernel, (stride, stride), padding, dimension_numbers=layout, feature_group_count=groups
    )


def pool(x, init, combine, padding):
    return lax.reduce_window(x, init, combine, (1, 3, 3, 1), (1, 2, 2, 1), padding)


def residual_network(x):
    x = jax.nn.relu(convolve(x, STEM, 2, "SAME"))
    # The two paths reach one size by different formulas.
    y = convolve(x, FILTERS, 2, [(1, 1)] * 2) + convolve(x, FILTERS[:1, :1], 2, "SAME")
    return y.mean((1, 2))


def factorise(x):
    q, r = jnp.linalg.qr(x)
    return jnp.linalg.inv(x), q @ r, jnp.linalg.svd(x)[1], jnp.linalg.svdvals(x)


FUNCTIONS = {
    "elementwise": ("b, s", lambda x: jnp.tanh(x) * 2 + 1),
    "broadcast": ("b, s", lambda x: x + x[:, :1] * x[:1]),
    "reshape": ("b, s", lambda x: (x.T * 2, x.reshape(-1)[::-1].reshape(x.shape[1], -1))),
    "slice": ("b, s", lambda x: (x[::-1, ::-1], x[:, ::2], x[:, -1], x[1:, : x.shape[1] // 3])),
    "pad": ("b, s", lambda x: (jnp.pad(x, (1, 3)), lax.pad(x, 1.0, [(0, 0, 1), (1, -1, 2)]))),
    "concatenate": ("b, s", lambda x: (jnp.concat([x, x[:, 1:], -x], axis=1), jnp.tile(x, (2, 1)))),
    "reduce": ("b, s", lambda x: (x.sum(0), x.max(1), x.mean(), x.argmax(1))),
    "softmax": ("b, s", lambda x: (jax.nn.softmax(x), jax.nn.log_softmax(x, 0))),
    "norm": ("b, s, 40", lambda x: (jax.nn.standardize(x), jax.nn.standardize(x + 1, (1, 2)))),
    "scan": ("b, s", lambda x: (jnp.cumsum(x, 1), lax.cummax(x, 0, reverse=True))),
    "sort": ("b, s", lambda x: (jnp.sort(x, 1), jnp.argsort(x, 0), lax.top_k(x, 1))),
    "gather": ("b, s", lambda x: jnp.take(TABLE, (abs(x) * 9).astype(int), axis=0)),
    "scatter": ("b, s", lambda x: (x.at[0].add(1), x.at[:, (x[0] * 3).astype(int)].add(x))),
    "weights": ("b, s, 40", lambda x: jnp.tanh(x @ WEIGHT)),
    "large weights": ("b, s, 1200", lambda x: x @ WIDE),
    "products": ("b, s", lambda x: (x @ x.T, x.T @ x, x @ x[0])),
    "attention": ("b, s, 40", attention),
    "gradient": ("b, s, 40", jax.grad(lambda x: jnp.tanh(attention(x) / 9).sum())),
    "winograd": ("b, s, w, 16", lambda x: convolve(x, FILTERS, 1, "SAME")),
    "depthwise": ("b, s, w, 16", lambda x: convolve(x, DEPTHWISE, 2, "SAME", groups=16)),
    "strides": ("b, s, w, 3", residual_network),
    "max pool": ("b, s, w, 16", lambda x: pool(x, -np.inf, lax.max, "SAME")),
    "sum pool": ("b, s, w, 16", lambda x: pool(x, 0.0, lax.add, [(0, 0), (1, 1), (1, 1), (0, 0)])),
    "loop": ("b, s", lambda x: lax.scan(lambda c, row: (c / 2 + row, c), x[0], x)),
    "branch": ("b, s", lambda x: lax.cond(x[0, 0] > 0, jnp.sin, lambda x: x[::-1], x)),
    "random": ("b, s", lambda x: x + jax.random.uniform(jax.random.key(1), x.shape)),
    "complex": ("b, s", lambda x: abs(jnp.exp(1j * x).sum(0))),
    "batch of FFTs": ("b, s, 12", lambda x: abs(jnp.fft.rfft(x))),
    "batch of matrices": ("b, s, 3, 3", lambda x: factorise(x / 8 + np.eye(3, dtype="f4"))),
    "multiple": ("b, 2 * s", lambda x: x.reshape(x.shape[0], -1, 2).sum(2) + x[:, ::2]),
}


def shape_at(spec, sizes):
    return tuple(eval(size, dict(zip("bsw", sizes, strict=True))) for size in spec.split(","))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_one_compile_agrees_with_jax_and_stays_inside_its_buffers(name):
    spec, function = FUNCTIONS[name]
    before = tenon.compile_count()
    program = tenon.compile(exported(function, spec))
    for number, sizes in enumerate(SIZES):
        x = normal(*shape_at(spec, sizes))
        expected = jax.tree.leaves(jax.jit(function)(x))
        results = [guarded(np.zeros_like(each), at_end=number % 2) for each in expected]
        program.call_into(results, guarded(x, at_end=True))
        for result, wanted in zip(results, expected, strict=True):
            scale = max(1, np.abs(wanted).max(initial=0))
            np.testing.assert_allclose(result, wanted, atol=1e-4 * scale, err_msg=f"at {sizes}")
    assert tenon.compile_count() == before + 1


@pytest.mark.parametrize(
    "options", [{"weight_type": "bf16"}, {"weight_type": "int8"}, {"cpu": "x86-64"}]
)
def test_options_give_what_they_give_for_fixed_shapes(options):
    text = exported(lambda x: x @ WIDE, "b, 1200")
    program = tenon.compile(text, **options)
    for rows in 1, 3, 7, 200:
        x = normal(rows, 1200)
        fixed = tenon.compile(text, shapes={"arg0": x.shape}, **options)
        np.testing.assert_allclose(program(x), fixed(x), atol=1e-4)


def test_the_bits_do_not_depend_on_the_threads_or_on_earlier_sizes():
    program, x = tenon.compile(exported(attention, "b, s, 40")), normal(2, 211, 40)
    tenon.set_thread_count(1)
    try:
        serial = program(x)
        program(normal(3, 400, 40))
    finally:
        tenon.set_thread_count(3)
    threaded = program(x)
    tenon.set_thread_count(0)
    assert serial.tobytes() == threaded.tobytes()


def test_a_donated_input_is_updated_in_place():
    def append(cache, row):
        return lax.dynamic_update_slice(cache, row[None], (cache.shape[0] - 1, 0))

    program = tenon.compile(exported(append, "n, w", "w"), donate=["arg0"])
    for rows, width in (1, 1), (9, 5):
        cache, row = np.zeros((rows, width), "f4"), normal(width)
        assert np.shares_memory(program(cache, row), cache)
        np.testing.assert_array_equal(cache, [*np.zeros((rows - 1, width)), row])


EMPTY = """
func.func @main(%x: tensor<?x?xf32>, %y: tensor<?x?xf32>)
    -> (tensor<?x?xf32>, tensor<?xf32>, tensor<?x?xf32>, tensor<?x?xf32>) {
  %one = stablehlo.constant dense<1.0> : tensor<f32>
  %product = stablehlo.dot_general %x, %y, contracting_dims = [1] x [0]
      : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
  %max = stablehlo.reduce(%x init: %one) applies stablehlo.maximum across dimensions = [1]
      : (tensor<?x?xf32>, tensor<f32>) -> tensor<?xf32>
  %padded = stablehlo.pad %x, %one, low = [1, 0], high = [0, 2], interior = [0, 0]
      : (tensor<?x?xf32>, tensor<f32>) -> tensor<?x?xf32>
  %joined = stablehlo.concatenate %x, %product, dim = 1
      : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
  return %product, %max, %padded, %joined
      : tensor<?x?xf32>, tensor<?xf32>, tensor<?x?xf32>, tensor<?x?xf32>
}"""


def test_sizes_of_zero_and_one():
    program = tenon.compile(EMPTY)
    for m, k, n in np.ndindex(3, 3, 3):
        x, y = (np.round(normal(*shape) * 3) for shape in [(m, k), (k, n)])
        padded = np.pad(x, [(1, 0), (0, 2)], constant_values=1)
        expected = x @ y, x.max(1, initial=1), padded, np.hstack([x, x @ y])
        for result, wanted in zip(
            program(guarded(x, True), guarded(y, True)), expected, strict=True
        ):
            np.testing.assert_array_equal(result, wanted, strict=True)


def test_sizes_that_disagree_are_refused_by_name():
    cause = (
        r"stablehlo.dot_general at <string>:5:14 needs arg1_0 = arg0_1 \(arg0_1 is 3, "
        r"from dimension 1 of arg0; arg1_0 is 4, from dimension 0 of arg1\)"
    )
    program = tenon.compile(EMPTY)
    with pytest.raises(tenon.Error, match=cause):
        program(normal(2, 3), normal(4, 5))
    with pytest.raises(tenon.Error, match=r"arg1: expected tensor<\[arg0_1\]x\[arg1_1\]xf32>"):
        program(normal(2, 3), normal(3))


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        ((2, 8), (3,), r"args\[1\].shape\[0\] \(= 3\) and the specification 'b' \(= 2\).* of arg1"),
        ((2, 7), (2,), r"remainder 1 when computing the value of 'n'.* dimension 1 of arg0"),
        ((2, 4), (2,), r"constraint n >= 3.* found -1"),
        ((0, 8), (0,), r"Expected value >= 1 for dimension variable 'b'.*\(b is 0, from"),
    ],
)
def test_the_assertions_of_jax_hold_for_each_call(x, y, cause):
    text = exported(lambda x, y: x[:, :6] * y[:, None], "b, 2 * n", "b", constraints=["n >= 3"])
    program = tenon.compile(text)
    with pytest.raises(tenon.Error, match=cause):
        program(normal(*x), normal(*y))
    assert program(np.ones((2, 8), "f4"), np.ones(2, "f4")).tolist() == [[1] * 6] * 2


def test_size_arithmetic_cannot_overflow():
    def power(x):
        return jnp.broadcast_to(x.sum(), (x.shape[0],) * 5).sum()

    program = tenon.compile(exported(power, "n"))
    assert program(np.ones(3, "f4")) == 3**6
    for size, cause in (4000, "needs n .* <= 72057594037927936"), (70000, "too large"):
        with pytest.raises(tenon.Error, match=f"{cause}.*n is {size}, from dimension 0 of arg0"):
            program(np.ones(size, "f4"))


def test_an_op_that_needs_a_fixed_size_is_named_and_specialised():
    text = """func.func @main(%x: tensor<?xcomplex<f32>>) -> tensor<?xcomplex<f32>> {
      %0 = stablehlo.fft %x, type = FFT, length = [8]
          : (tensor<?xcomplex<f32>>) -> tensor<?xcomplex<f32>>
      return %0 : tensor<?xcomplex<f32>> }"""
    program = tenon.compile(text)
    assert "'stablehlo.fft' op needs a fixed size in place of arg0_0" in program.reason
    x = normal(8).astype("c8")
    np.testing.assert_allclose(program(x), np.fft.fft(x), atol=1e-5)
    with pytest.raises(tenon.Error, match=r"stablehlo\.fft.*save program\.specialize"):
        program.save("never.tenon")


def test_a_model_cannot_spell_formulas():
    kind = "tensor<?xf32, #size.list<n>>"
    with pytest.raises(tenon.Error, match="a model cannot hold formulas"):
        tenon.compile(f"func.func @main(%x: {kind}) -> {kind} {{ return %x : {kind} }}")


TOSA = """
func.func @main(%x: tensor<?x?x?x3xf32>, %w: tensor<16x3x3x3xf32>, %y: tensor<?x16xf32>)
    -> tensor<?x16xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %conv = tosa.conv2d %x, %w, %zero, %zero, %zero {acc_type = f32, dilation = array<i64: 1, 1>,
      pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>}
      : (tensor<?x?x?x3xf32>, tensor<16x3x3x3xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>)
      -> tensor<?x?x?x16xf32>
  %pool = tosa.avg_pool2d %conv, %zero, %zero {acc_type = f32, kernel = array<i64: 2, 2>,
      pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>}
      : (tensor<?x?x?x16xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<?x?x?x16xf32>
  %rows = tosa.reduce_sum %pool {axis = 1 : i32} : (tensor<?x?x?x16xf32>) -> tensor<?x1x?x16xf32>
  %all = tosa.reduce_max %rows {axis = 2 : i32} : (tensor<?x1x?x16xf32>) -> tensor<?x1x1x16xf32>
  %shape = tosa.const_shape {values = dense<[-1, 16]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %flat = tosa.reshape %all, %shape : (tensor<?x1x1x16xf32>, !tosa.shape<2>) -> tensor<?x16xf32>
  %sum = tosa.add %flat, %y : (tensor<?x16xf32>, tensor<?x16xf32>) -> tensor<?x16xf32>
  return %sum : tensor<?x16xf32>
}"""

TTIR = """
func.func @main(%x: tensor<?x?x?x3xf32>, %w: tensor<16x3x3x3xf32>, %y: tensor<?x16xf32>)
    -> tensor<?x16xf32> {
  %oihw = "ttir.permute"(%w) <{permutation = array<i64: 0, 3, 1, 2>}>
      : (tensor<16x3x3x3xf32>) -> tensor<16x3x3x3xf32>
  %conv = "ttir.conv2d"(%x, %oihw) <{stride = 1 : i32, padding = 1 : i32, dilation = 1 : i32,
      groups = 1 : i32}> : (tensor<?x?x?x3xf32>, tensor<16x3x3x3xf32>) -> tensor<?x?x?x16xf32>
  %pool = "ttir.avg_pool2d"(%conv) <{kernel = 2 : i32, stride = 2 : i32, dilation = 1 : i32,
      padding = 0 : i32, ceil_mode = false}> : (tensor<?x?x?x16xf32>) -> tensor<?x?x?x16xf32>
  %rows = "ttir.sum"(%pool) <{dim_arg = [1 : i32], keep_dim = true}>
      : (tensor<?x?x?x16xf32>) -> tensor<?x1x?x16xf32>
  %all = "ttir.max"(%rows) <{dim_arg = [2 : i32], keep_dim = false}>
      : (tensor<?x1x?x16xf32>) -> tensor<?x1x16xf32>
  %flat = "ttir.reshape"(%all) <{shape = [-1 : i32, 16 : i32]}>
      : (tensor<?x1x16xf32>) -> tensor<?x16xf32>
  %sum = "ttir.add"(%flat, %y) : (tensor<?x16xf32>, tensor<?x16xf32>) -> tensor<?x16xf32>
  return %sum : tensor<?x16xf32>
}"""


def pooled_convolution(x, y):
    batch, height, width, _ = x.shape
    images = np.asarray(convolve(x, STEM, 1, "SAME"))
    return images.reshape(batch, height // 2, 2, width // 2, 2, 16).mean((2, 4)).sum(1).max(1) + y


@pytest.mark.parametrize("text", [TOSA, TTIR], ids=["tosa", "ttir"])
def test_tosa_and_ttir(text, tmp_path):
    before = tenon.compile_count()
    program = tenon.compile(text, {"arg1": STEM.transpose(3, 0, 1, 2)})
    for shape in (1, 2, 2, 3), (3, 14, 6, 3), (2, 4, 22, 3):
        x, y = normal(*shape), normal(shape[0], 16)
        np.testing.assert_allclose(program(x, y), pooled_convolution(x, y), atol=1e-4)
    assert tenon.compile_count() == before + 1

    # A `?` of 1 may broadcast. Python compiles for that, and a file says what it would need.
    np.testing.assert_allclose(program(x, y[:1]), pooled_convolution(x, y[:1]), atol=1e-4)
    with pytest.raises(tenon.Error, match=r"(tosa|ttir)\.add at .* needs arg0_0 = arg2_0"):
        program(x, normal(3, 16))
    program.save(tmp_path / "m.tenon")
    with pytest.raises(tenon.Error, match="unless the model is compiled for fixed shapes"):
        tenon.load(tmp_path / "m.tenon")(x, y[:1])


def test_a_stride_that_tosa_forbids_is_refused():
    program = tenon.compile(TOSA, {"arg1": STEM.transpose(3, 0, 1, 2)})
    with pytest.raises(tenon.Error, match=r"tosa.avg_pool2d .*arg0_1 is 5, from dimension 1"):
        program(normal(1, 5, 4, 3), normal(1, 16))


TRANSFORMER = """
func.func @main(%ids: tensor<?x?xi32>, %table: tensor<50x40xf32>, %w: tensor<40x56xf32>)
    -> tensor<?x?x96xf32> {
  %x = "ttir.embedding"(%ids, %table) : (tensor<?x?xi32>, tensor<50x40xf32>) -> tensor<?x?x40xf32>
  %k = "ttir.transpose"(%x) <{dim0 = 1 : si32, dim1 = 2 : si32}>
      : (tensor<?x?x40xf32>) -> tensor<?x40x?xf32>
  %scores = "ttir.matmul"(%x, %k) : (tensor<?x?x40xf32>, tensor<?x40x?xf32>) -> tensor<?x?x?xf32>
  %p = "ttir.softmax"(%scores) <{dimension = -1 : si32}> : (tensor<?x?x?xf32>) -> tensor<?x?x?xf32>
  %mixed = "ttir.dot_general"(%p, %x) <{batch_dims_lhs = array<i64: 0>,
      contract_dims_lhs = array<i64: 2>, batch_dims_rhs = array<i64: 0>,
      contract_dims_rhs = array<i64: 1>}>
      : (tensor<?x?x?xf32>, tensor<?x?x40xf32>) -> tensor<?x?x40xf32>
  %y = "ttir.linear"(%mixed, %w) : (tensor<?x?x40xf32>, tensor<40x56xf32>) -> tensor<?x?x56xf32>
  %r = "ttir.relu"(%y) : (tensor<?x?x56xf32>) -> tensor<?x?x56xf32>
  %both = "ttir.concat"(%r, %x) <{dim = 2 : si32}>
      : (tensor<?x?x56xf32>, tensor<?x?x40xf32>) -> tensor<?x?x96xf32>
  %tail = "ttir.slice_static"(%both) <{begins = [0 : i32, -3 : i32, 0 : i32],
      ends = [9999 : i32, 9999 : i32, 96 : i32], step = [1 : i32, 1 : i32, 1 : i32]}>
      : (tensor<?x?x96xf32>) -> tensor<?x?x96xf32>
  return %tail : tensor<?x?x96xf32>
}"""


def test_the_ops_of_tt_mlir():
    program = tenon.compile(TRANSFORMER, {"arg1": TABLE / 3, "arg2": WEIGHT})
    assert not program.reason
    for shape in (1, 1), (2, 7), (3, 53):
        ids = RNG.integers(0, 50, shape, np.int32)
        x = TABLE[ids] / 3
        mixed = np.asarray(jax.nn.softmax(x @ x.swapaxes(1, 2))) @ x
        expected = np.concatenate([np.maximum(mixed @ WEIGHT, 0), x], 2)[:, -3:]
        np.testing.assert_allclose(program(ids), expected, atol=1e-4, strict=True)


def test_jit_compiles_once_for_its_dynamic_axes():
    def masked_mean(x, mask):
        return (x["tokens"] @ WEIGHT * mask[..., None]).mean(1) + x["tokens"].shape[0]

    axes = {0: {0: "batch", 1: "length"}, "mask": {0: "batch", -1: "length"}}
    fast = tenon.jit(masked_mean, dynamic_axes=axes)
    before = tenon.compile_count()
    for shape in (1, 1), (3, 7), (2, 61):
        x, mask = {"tokens": normal(*shape, 40)}, normal(*shape)
        np.testing.assert_allclose(fast(x, mask), masked_mean(x, mask), atol=1e-4)
    assert tenon.compile_count() == before + 1
    assert fast({"tokens": normal(0, 4, 40)}, normal(0, 4)).shape == (0, 56)
    with pytest.raises(tenon.Error, match="length is 4 in axis 1 of argument 0, but 5 in axis -1"):
        fast({"tokens": normal(2, 4, 40)}, normal(2, 5))


@pytest.mark.parametrize(
    "test", [lambda b, s: b == 1, lambda b, s: b != s - 1, lambda b, s: (b, s) in [(1, 2)]]
)
def test_jit_follows_a_test_of_a_size_for_equality(test):
    def scale(x):
        return x * 2 if test(*x.shape) else x

    fast, before = tenon.jit(scale, dynamic_axes={0: {0: "b", 1: "s"}}), tenon.compile_count()
    for shape in (3, 5), (1, 2), (7, 2):
        np.testing.assert_array_equal(fast(x := normal(*shape)), scale(x))
    assert tenon.compile_count() == before + 2


def test_jit_takes_constraints():
    table = jnp.arange(9.0)
    options = {"dynamic_axes": {0: {0: "n"}}, "constraints": ["n <= 9"]}
    fast, before = tenon.jit(lambda x: x + table[: x.shape[0]], **options), tenon.compile_count()
    for n in 1, 9, 4:
        np.testing.assert_array_equal(fast(np.ones(n, "f4")), np.arange(n) + 1)
    assert tenon.compile_count() == before + 1
    with pytest.raises(tenon.Error, match="n <= 9"):
        fast(np.ones(10, "f4"))


def test_an_empty_tensor_may_have_any_number_of_rows():
    program = tenon.compile("""func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
      %0 = "ttir.softmax"(%x) {dimension = 1 : si32} : (tensor<?x?xf32>) -> tensor<?x?xf32>
      return %0 : tensor<?x?xf32> }""")
    assert program(np.empty((10**13, 0), "f4")).shape == (10**13, 0)


def test_jit_says_when_it_must_compile_for_each_shape():
    fast = tenon.jit(lambda x: sum(x[i] for i in range(len(x))), dynamic_axes={0: {0: "n"}})
    with pytest.warns(UserWarning, match="for each shape: JAX cannot trace it"):
        assert fast(np.ones(3, "f4")) == 3
    assert fast(np.ones(5, "f4")) == 5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dynamic_axes": {1: {0: "n"}}}, "no parameter 1"),
        ({"dynamic_axes": {0: [0]}}, "must map axes to names"),
        ({"dynamic_axes": {0: {0: "2 * n"}}}, "must map axes to names"),
        ({"dynamic_axes": {0: {1: "n"}}}, r"axis 1 of argument 0, which has the shape \(3,\)"),
        ({"dynamic_axes": {0: {0: "n"}}, "constraints": ["m <= 3"]}, "name m, which is no symbol"),
        ({"dynamic_axes": {0: {0: "n"}}, "constraints": ["n"]}, "bad constraints"),
        ({"dynamic_axes": {0: {0: "n"}}, "static_argnums": 0}, "cannot be static"),
    ],
)
def test_bad_dynamic_axes(options, cause):
    with pytest.raises(tenon.Error, match=cause):
        tenon.jit(lambda x: x, **options)(np.ones(3, "f4"))
