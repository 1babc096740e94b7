"""`seeds.py corpus|served FOLDER`: small valid files to fuzz from, to damage and to serve."""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import AbstractMesh, PartitionSpec
from safetensors.numpy import save

import onnx_damage
import tenon
from elements import ROOT, TYPES, random_values
from graph import reachable, to_mlir
from open_graphs import OpenStableHLO
from stablehlo_graphs import StableHLO
from tosa_graphs import Tosa

MESH, ROWS = AbstractMesh((2,), ("i",)), PartitionSpec("i")


def on_two_ranks(x):
    x = jax.lax.ppermute(jax.lax.psum(x, "i") + jax.lax.axis_index("i"), "i", [(0, 1)])
    return jax.lax.all_to_all(x, "i", 1, 1, tiled=True) + jax.lax.psum_scatter(
        x.T @ x, "i", tiled=True
    )


FUNCTIONS = [
    lambda x: jax.nn.softmax(x @ x.T).astype(jnp.bfloat16),
    lambda x: jax.lax.conv(x[None, None], jnp.ones((2, 1, 2, 2)), (1, 2), "SAME"),
    lambda x: x[jnp.array([1, 0, 7])].at[1].add(x[0]),
    lambda x: (jnp.sort(x), jnp.argmax(x, 1), jnp.cumsum(x, 0), jax.lax.top_k(x, 2)),
    lambda x: jax.lax.scan(lambda c, r: (jax.lax.cond(r[0] > 0, jnp.sin, jnp.abs, c), r), x[0], x),
    lambda x: jnp.pad(x, 1)[::2, ::-1] * np.array([True, False, True] * 2),
    lambda x: jax.random.normal(jax.random.key(0), x.shape) + x,
    jax.shard_map(on_two_ranks, mesh=MESH, in_specs=ROWS, out_specs=ROWS),
    *(jnp.fft.fft, jnp.fft.irfft, jnp.linalg.inv, jnp.linalg.cholesky, jnp.linalg.qr),
    *(jnp.linalg.svd, jnp.linalg.eigh, jnp.linalg.eig, jax.scipy.linalg.schur),
    *(jax.scipy.linalg.hessenberg, jax.lax.linalg.tridiagonal),
]


# These are exported for every size. The first two need only library ops.
OPEN_FUNCTIONS = [
    lambda x: jnp.concatenate([x @ x.T, x * 2], 1).max(0),
    lambda x: jnp.fft.fft(jnp.stack([x, -x], -1)).reshape(-1),
    lambda x: jax.nn.softmax(x @ x.T) @ x / x.shape[1],
    lambda x: jnp.tanh(x[..., None] * np.arange(24.0) @ np.eye(24, 40)).mean(1),
    lambda x: (jnp.sort(x), jnp.cumsum(x, 0), jnp.pad(x, 1)[::2, ::-1]),
    lambda x: jax.lax.conv(
        x[None, None], np.eye(6, dtype="f4").reshape(4, 1, 3, 3), (2, 1), "SAME"
    ),
    lambda x: jax.lax.scan(lambda c, r: (c + r, c), x[0], x),
]


def open_exports():
    any_size = jax.ShapeDtypeStruct(jax.export.symbolic_shape("m, n"), "f4")
    return [jax.export.export(jax.jit(function))(any_size) for function in OPEN_FUNCTIONS]


def exports():
    for function in FUNCTIONS:
        unchecked = [jax.export.DisabledSafetyCheck.custom_call("lapack_sgees_ffi")]
        flat = jax.jit(lambda x, function=function: jax.tree.leaves(function(x)))
        yield jax.export.export(flat, disabled_checks=unchecked)(np.eye(4, dtype="f4"))


def graphs(count, whole=True):
    """As text, each whole or else op by op."""
    for seed in range(count):
        generator = (Tosa if seed % 3 == 2 else StableHLO)(np.random.default_rng(seed))
        generator.most, generator.sizes = 60, (1, 2, 3, 4) * 4
        results = generator.graph()
        ops = [[node] for node in reachable(results) if node.operands][:3]
        yield from map(to_mlir, [results] if whole else ops)


def open_graphs(count):
    for seed in range(count):
        generator = OpenStableHLO(np.random.default_rng(seed))
        generator.most, generator.sizes = 3000, (1, 2, 3, 4) * 4
        yield to_mlir(generator.graph())


def symbolic_ttir(text):
    """Only a compile gives `?` dimensions their symbols."""
    with tempfile.TemporaryDirectory() as folder:
        tenon.compile(text, dump_ir=folder)
        return next(Path(folder).glob("*-simplify.mlir")).read_text()


def library_program(text):
    """Every op as a library op, even those that `--target ttnn` makes kernels of; if it can be."""
    front = "--convert-tosa-to-ttir" if "tosa." in text else "--stablehlo-to-ttir-pipeline"
    front = "" if "#size.symbols" in text else front
    script = f"tenon-opt {front} --convert-ttir-to-ttnn | tenon-translate --ttnn-to-flatbuffer"
    process = subprocess.run(
        ["sh", "-c", script], input=text.encode(), capture_output=True, check=False
    )
    return process.stdout if process.returncode == 0 else None


def arrays():
    rng = np.random.default_rng(0)
    shapes = [(), (0, 3), (5,), (2, 3), (2, 1, 4)]
    for number, name in enumerate(["f32", "i1", "f64", "i8", "ui16", "f16", "i64", "complex<f32>"]):
        yield random_values(rng, TYPES[name], shapes[number % len(shapes)])


def npy_files():
    for number, array in enumerate(arrays()):
        array = array.astype(
            array.dtype.newbyteorder("<>"[number % 2]), order="CF"[number % 3 == 0]
        )
        np.lib.format.write_array(file := io.BytesIO(), array, (number % 3 + 1, 0))
        yield file.getvalue()


def npz_files(named):
    for write in np.savez, np.savez_compressed:
        for some in named, *({name: x} for name, x in named.items()):
            write(file := io.BytesIO(), **some)
            yield file.getvalue()


def library_programs(count):
    texts = [*graphs(count, whole=False), *(exported.mlir_module() for exported in exports())]
    texts.append((ROOT / "tests/robustness/check.mlir").read_text())
    symbolic = [library_program(symbolic_ttir(e.mlir_module())) for e in open_exports()[:2]]
    assert all(symbolic)
    return list(filter(None, map(library_program, texts))) + symbolic * (count // 8 + 1)


def bytecode():
    portable = [bytes(x) for e in exports() for x in (e.mlir_module_serialized, e.serialize())]
    command = ["/usr/lib/llvm-22/bin/mlir-opt", "--emit-bytecode"]
    tosa = [text.encode() for text in graphs(24) if "tosa." in text]
    return portable + [subprocess.check_output(command, input=text) for text in tosa]


def models(count):
    texts = [*graphs(count), *(e.mlir_module() for e in (*exports(), *open_exports()))]
    texts += open_graphs(count // 3)
    texts += [path.read_text() for path in sorted(ROOT.glob("tests/robustness/*.mlir"))] * (
        count // 8 + 1
    )
    return [text.encode() for text in texts] + bytecode()


def image_of(text, folder, **options):
    tenon.compile(text, **options).save(path := Path(folder, "program.tenon"))
    return path.read_bytes()


def native_programs(count, folder):
    return [image_of(text, folder) for text in (*graphs(count), *open_graphs(count // 3))]


def corpus():
    named = {f"t{i}": array for i, array in enumerate(arrays())}
    kinds = {
        # The fuzz target adds the padding, the checksum and the weights.
        "tenon": [image.split(bytes(200))[0] + bytes(16) for image in library_programs(60)],
        "vhlo": bytecode(),
        "onnx": onnx_damage.models(),
        "npy": npy_files(),
        "npz": npz_files(named),
        "safetensors": [save(named, {"a": "t0"}), *(save({key: x}) for key, x in named.items())],
    }
    return {f"{kind}/seed{i}": x for kind, files in kinds.items() for i, x in enumerate(files)}


def served():
    """Programs for one rank, as kernels and as library ops. One is large enough for the workers."""
    wide = jax.jit(FUNCTIONS[0]).lower(np.ones((96, 128), "f4")).as_text()
    texts = [wide, *graphs(8), *(exported.mlir_module() for exported in exports())]
    texts = [text for text in texts if "manual_computation" not in text]
    with tempfile.TemporaryDirectory() as folder:
        images = [image_of(text, folder, target=t) for text in texts for t in ("cpu", "ttnn")]
        images += [image_of(exported.mlir_module(), folder) for exported in open_exports()]
    return {f"{number}.tenon": image for number, image in enumerate(images)}


if __name__ == "__main__":
    for name, contents in {"corpus": corpus, "served": served}[sys.argv[1]]().items():
        (path := Path(sys.argv[2], name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)
