"""`stored.py FOLDER`: adds the programs that no version's folder has, and the schema's growth.

A stored program is never written again. Its expected results are JAX's or NumPy's, not Tenon's.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import AbstractMesh, PartitionSpec
from onnx import parser
from safetensors.numpy import save_file

import tenon

ROOT = Path(__file__).resolve().parents[2]
SCHEMAS = [
    "format/element_type",
    "build/generated/format/elementwise",
    "format/linear_algebra",
    "format/program",
]
RNG = np.random.default_rng(1)
X, W, FILTER = (RNG.normal(size=shape).astype("f4") for shape in [(4, 4), (4, 6), (2, 2, 1, 3)])
ROWS = PartitionSpec("i")


def elementwise(x):
    integers = (x * 100).astype("i4")
    floats = jnp.tanh(x) * jnp.exp(x) - jnp.clip(x, -0.5, 0.25) / jnp.sqrt(abs(x))
    narrow = x.astype(jnp.bfloat16), x.astype("f2"), integers.astype("i1")
    return floats, jnp.where(x > 0, integers >> 2, integers % 7 ^ 5), x < 1, *narrow


def contractions(x):
    layout = "NHWC", "HWIO", "NHWC"
    image = lax.conv_general_dilated(
        x[None, ..., None], FILTER, (1, 1), "SAME", dimension_numbers=layout
    )
    pooled = lax.reduce_window(image, -np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    return x @ W, pooled, x.sum(0), x.min(1), x.prod()


def movement(x):
    rows = (x[0] * 2).astype("i4") % 4
    joined = jnp.concatenate([jnp.pad(x.T, 1, constant_values=7), jnp.ones((1, 6))])
    part = lax.dynamic_slice(x, rows[:2], (2, 2))
    return joined, x[::-1, ::2], x[rows], part, x + jnp.arange(4), x.reshape(16), x.cumsum(1)


def control_flow(x):
    def step(state):
        count, x = state
        return count + 1, lax.switch(count, [jnp.abs, jnp.negative, lambda x: x @ x], x)

    return lax.while_loop(lambda state: state[0] < 4, step, (0, x))


def linear_algebra(x):
    square, spectrum = x @ x.T + jnp.eye(4), jnp.fft.fft(x)
    values = jnp.linalg.svd(x, compute_uv=False), jnp.linalg.eigvalsh(square)
    return (
        jnp.linalg.cholesky(square),
        jnp.linalg.inv(square),
        spectrum.real,
        spectrum.imag,
        *values,
    )


def tuned(x):
    spectrum = jnp.fft.rfft2(x)
    transforms = spectrum.imag, jnp.fft.irfft2(spectrum)
    return *linear_algebra(x), *transforms, jnp.sort(abs(jnp.linalg.eigvals(x)))


def kernels(x):
    return jax.nn.softmax(x @ W), jnp.sort(x), x.at[1].set(x[0] + 1)


def composites(x):
    return jax.nn.softmax(x @ x.T) @ x, jax.nn.silu(x @ W + W[0])


def collectives(x):
    turned = lax.ppermute(x, "i", [(0, 1), (1, 0)]) + lax.axis_index("i")
    return lax.all_to_all(turned, "i", 1, 1, tiled=True) + lax.psum(x, "i")


def from_jax(function, reference=None, like=X, **options):
    source = jax.export.export(jax.jit(function))(like).mlir_module()
    # Locations would hold the paths of the machine that ran this.
    source = re.sub(r'"[^"]*/(\w+\.py")', r'"\1', source)
    return source, options, [X], jax.tree.leaves((reference or function)(jnp.array(X)))


def symbols(x):
    halves = jnp.concatenate([x[::2], x[:, ::-1]])
    return jax.nn.softmax(halves @ x.T) / x.shape[0], jnp.cumsum(x, 1)


def for_every_size(function):
    any_size = jax.ShapeDtypeStruct(jax.export.symbolic_shape("m, 2 * n"), X.dtype)
    return from_jax(function, like=any_size)


def on_two_ranks(function):
    def reference(x):
        return jax.vmap(function, axis_name="i")(x.reshape(2, 2, 4)).reshape(4, 4)

    mapped = jax.shard_map(function, mesh=AbstractMesh((2,), ("i",)), in_specs=ROWS, out_specs=ROWS)
    return from_jax(mapped, reference, target="ttnn")


VARIABLE = """
tosa.variable @total = dense<2.0> : tensor<4x4xf32>
func.func @main(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %old = tosa.variable_read @total : tensor<4x4xf32>
  %new = tosa.add %old, %x : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  tosa.variable_write @total, %new : tensor<4x4xf32>
  return %new : tensor<4x4xf32>
}"""


IN_PLACE = """
func.func @main(%x: tensor<4x4xf32>,
                %cache: tensor<9x4xf32> {tenon.variable = dense<0.0> : tensor<9x4xf32>})
    -> (tensor<9x4xf32>, tensor<9x4xf32>) {
  %at = stablehlo.constant dense<0> : tensor<i32>
  %new = stablehlo.dynamic_update_slice %cache, %x, %at, %at
      : (tensor<9x4xf32>, tensor<4x4xf32>, tensor<i32>, tensor<i32>) -> tensor<9x4xf32>
  return %new, %new : tensor<9x4xf32>, tensor<9x4xf32>
}"""


CHECK = """
func.func @main(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %finite = stablehlo.is_finite %x : (tensor<4x4xf32>) -> tensor<4x4xi1>
  stablehlo.custom_call @tenon.check(%finite, %x)
    {error_message = "{0} is not finite", error_kind = "ValueError"}
    : (tensor<4x4xi1>, tensor<4x4xf32>) -> ()
  %y = stablehlo.negate %x : tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}"""


STAGES = """<ir_version: 10, opset_import: ["": 21]> g (float[n, 4] x) => (float[?] y) {
  zero = Constant<value_float = 0.0>()
  keep = Greater(x, zero)
  flat = Constant<value_ints = [-1]>()
  mask = Reshape(keep, flat)
  y = Compress(x, mask)
}"""


def programs():
    library = elementwise, contractions, movement, control_flow, linear_algebra, composites
    return {function.__name__: from_jax(function, target="ttnn") for function in library} | {
        "kernels": from_jax(kernels, donate=["arg0"]),
        "tuned": from_jax(tuned),
        "collectives": on_two_ranks(collectives),
        "variable": (VARIABLE, {"target": "ttnn"}, [X], [X + 2]),
        "check": (CHECK, {"target": "ttnn"}, [X], [-X]),
        "symbols": for_every_size(symbols),
        "in_place": (IN_PLACE, {"donate": ["arg1"]}, [X], [np.pad(X, [(0, 5), (0, 0)])]),
        "stages": (parser.parse_model(STAGES).SerializeToString(), {}, [X], [X[X > 0]]),
    }


def schema():
    """All its files as one, without comments."""
    text = "".join((ROOT / f"{name}.fbs").read_text() for name in SCHEMAS)
    lines = re.sub(r"//.*|include .*", "", text).splitlines()
    return "".join(f"{line.rstrip()}\n" for line in lines if line.strip())


def has_only_grown(old, new):
    """`flatc --conform` finds what has moved or changed, but not what is gone."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "old.fbs").write_text(old)
        Path(folder, "new.fbs").write_text(new)
        command = ["flatc", "--conform", "old.fbs", "new.fbs"]
        conforms = subprocess.run(command, cwd=folder, check=False).returncode == 0
    words = iter(re.findall(r"\w+", new))
    return conforms and all(word in words for word in re.findall(r"\w+", old))


def main(folder):
    kept = Path(__file__).with_name("schema.fbs")
    if kept.exists() and not has_only_grown(kept.read_text(), schema()):
        sys.exit("the schema may only grow")
    kept.write_text(schema())
    folder.mkdir(exist_ok=True)
    for name, (source, options, inputs, results) in programs().items():
        if not list(folder.parent.glob(f"v*/{name}.tenon")):
            path = folder / f"{name}.tenon"
            tenon.compile(source, cpu="x86-64", **options).save(path)
            values = {f"arg{i}": x for i, x in enumerate(inputs)}
            values |= {f"result{i}": np.array(x, order="C") for i, x in enumerate(results)}
            save_file(values, path.with_suffix(".safetensors"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
