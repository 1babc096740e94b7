"""Runs the Linalg that Tenon writes for a TOSA program on MLIR's own tools."""

from pathlib import Path

import numpy as np

from arm_reference import output_of
from elements import ROOT, tensor

LLVM = Path("/usr/lib/llvm-22")
TO_LLVM = [
    "--one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops "
    "function-boundary-type-conversion=identity-layout-map",
    *[
        "--convert-linalg-to-loops",
        "--expand-strided-metadata",
        "--lower-affine",
        "--convert-scf-to-cf",
        "--convert-math-to-llvm",
        "--convert-math-to-libm",
        "--convert-to-llvm",
        "--reconcile-unrealized-casts",
    ],
]


def dense(array):
    text = str(array.tolist()).lower() if array.dtype == bool else f'"0x{array.tobytes().hex()}"'
    return f"dense<{text}> : {tensor(array)}"


def through_linalg(source, inputs, results, *options):
    """Calls `@main` from a function that writes the bytes of each result to standard output."""
    pipeline = "=".join(["--tosa-to-linalg-pipeline", *options])
    linalg = output_of([ROOT / "build/bin/tenon-opt", pipeline], source.encode()).decode()
    lines = ["func.func private @write(i32, index, index) -> index", "func.func @start() {"]
    lines += [f"%a{i} = arith.constant {dense(x)}" for i, x in enumerate(inputs)]
    signature = f"({', '.join(map(tensor, inputs))}) -> ({', '.join(map(tensor, results))})"
    arguments = ", ".join(f"%a{i}" for i in range(len(inputs)))
    lines.append(f"%r:{len(results)} = func.call @main({arguments}) : {signature}")
    lines.append("%out = arith.constant 1 : i32")
    for i, x in enumerate(results):
        memory = tensor(x).replace("tensor", "memref")
        lines += [
            f"%m{i} = bufferization.to_buffer %r#{i} read_only : {tensor(x)} to {memory}",
            f"%p{i} = memref.extract_aligned_pointer_as_index %m{i} : {memory} -> index",
            f"%n{i} = arith.constant {x.nbytes} : index",
            f"func.call @write(%out, %p{i}, %n{i}) : (i32, index, index) -> index",
        ]
    program = "\n".join([linalg.rstrip().removesuffix("}"), *lines, "return", "}}"])
    lowered = output_of([LLVM / "bin/mlir-opt", *TO_LLVM], program.encode())
    runner = [LLVM / "bin/mlir-runner", "-e=start", "--entry-point-result=void"]
    data = output_of([*runner, f"--shared-libs={LLVM}/lib/libmlir_c_runner_utils.so"], lowered)
    offsets = np.cumsum([0] + [x.nbytes for x in results])
    assert len(data) == offsets[-1]
    return [
        np.frombuffer(data, x.dtype, x.size, offset).reshape(x.shape)
        for x, offset in zip(results, offsets, strict=False)
    ]
