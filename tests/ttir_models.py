"""`ttir_models.py MODEL...` runs tt-mlir's models on both targets, and some also in PyTorch.

Under `mpirun` it takes the models of several devices, and otherwise the rest.
"""

import ast
import re
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import torch
from torch.nn import functional as F

import tenon

# The norm of the difference over that of the result, by the narrowest float in the model.
BOUNDS = {"f32": 1e-4, "bf16": 2**-5}
BY_PYTORCH = {"resnet_hf", "llama_3_2_1b_decode_layer", "llama_3_2_3b_tp_decode_two_layers"}
TYPES = {"f32": torch.float32, "f64": torch.float64, "bf16": torch.bfloat16, "i1": torch.bool}


def scaled_input(value, generator):
    """Matrices keep the size of what they multiply. Vectors, such as variances, are positive."""
    if value.dtype.kind in "iub":
        return generator.integers(1, 10, value.shape).astype(value.dtype)
    numbers = generator.random(value.shape, np.float32)
    sizes = [size for size in value.shape if size > 1]
    if len(sizes) <= 1:
        return (numbers / 2 + 0.5).astype(value.dtype)
    summed = np.prod(sizes[1:]) if "weight" in value.name or len(sizes) == 2 else 1
    return ((numbers - 0.5) * np.float32(np.sqrt(12 / summed))).astype(value.dtype)


def update_cache(cache, rows, at, **_):
    cache[:, :, int(at)] = rows[0].transpose(0, 1)


def conv2d(x, w, stride, padding, dilation, groups):
    return F.conv2d(x.movedim(3, 1), w, None, stride, padding[:2], dilation, groups).movedim(1, 3)


def max_pool2d(x, kernel, stride, padding, dilation, ceil_mode):
    return F.max_pool2d(x.movedim(3, 1), kernel, stride, padding[:2], dilation, ceil_mode).movedim(
        1, 3
    )


def slice_static(x, begins, ends, step):
    return x[tuple(map(slice, begins, ends, step))]


# An op that is not here has PyTorch's name and arguments.
OPS = {
    "arange": lambda start, end, step, **_: torch.arange(start, end, step),
    "argmax": lambda x, dim_arg, keep_dim: x.argmax(*dim_arg, keep_dim),
    "broadcast": lambda x, broadcast_dimensions: x.repeat(broadcast_dimensions),
    "concat": lambda *x, dim: torch.cat(x, dim),
    "conv2d": conv2d,
    "dot_general": lambda x, y, **_: x @ y,
    "embedding": lambda x, table: table[x],
    "matmul": lambda x, y, **_: x @ y,
    "max": lambda x, dim_arg, keep_dim: x.amax(dim_arg, keep_dim),
    "max_pool2d": max_pool2d,
    "mean": lambda x, dim_arg, keep_dim: x.mean(dim_arg, keep_dim),
    "permute": lambda x, permutation: x.permute(permutation),
    "reduce_or": lambda x, dim_arg, keep_dim: x.any(dim_arg, keep_dim),
    "rms_norm": lambda x, w, epsilon, normalized_shape, **_: F.rms_norm(
        x, normalized_shape, w, epsilon
    ),
    "slice_static": slice_static,
    "sum": lambda x, dim_arg, keep_dim: x.sum(dim_arg, keep_dim),
    "typecast": lambda x, **_: x,
    "update_cache": update_cache,
}
# These take and give a tensor for each device of a mesh of one row.
COLLECTIVES = {
    "all_reduce": lambda xs, reduce_type, **_: [getattr(torch.stack(xs), reduce_type)(0)] * len(xs),
    "mesh_partition": lambda xs, dim, **_: [x.chunk(len(xs), dim)[i] for i, x in enumerate(xs)],
}


def attributes_of(text):
    text = re.sub(r"array<\w+:?([^>]*)>", r"[\1]", re.sub(r" : \w+", "", text))
    text = re.sub(r"#ttcore\.\w+<(\w+)>", r'"\1"', text)
    return ast.literal_eval(
        "{"
        + re.sub(r"(\w+) =", r'"\1":', text.replace("true", "True").replace("false", "False"))
        + "}"
    )


def constant(text, shape, element):
    value = re.search(r"dense<(.*?)>", text)[1]
    if value.startswith('"0x'):
        elements = bytearray.fromhex(value[3:-1])
        return torch.frombuffer(elements, dtype=TYPES.get(element, torch.int64)).reshape(shape)
    if value.startswith("0x"):
        dtype = TYPES[element]
        value = torch.frombuffer(
            bytearray(int(value, 16).to_bytes(dtype.itemsize, "little")), dtype=dtype
        )
    return torch.full(shape, float(value), dtype=torch.float64)


def to_torch(x):
    is_bf16 = x.dtype == ml_dtypes.bfloat16
    return torch.tensor(x.view(np.int16)).view(torch.bfloat16) if is_bf16 else torch.tensor(x)


def by_pytorch(source, inputs):
    """Interprets the text op by op, for all devices in step. It shares nothing with Tenon."""
    devices = range(tenon.rank_count())
    values = {f"%arg{i}": [to_torch(x) for _ in devices] for i, x in enumerate(inputs)}
    op = r'(?:(%\w+) = )?"ttir\.(\w+)"\(([^)]*)\)(?: <\{(.*?)\}>)?'
    op += r".* -> (?:tensor<((?:\d+x)*)(\w+)>)?"
    for result, name, operands, settings, shape, element in re.findall(op, source):
        arguments = [values[operand] for operand in re.findall(r"%\w+", operands)]
        if name == "constant":
            sizes = [int(size) for size in shape.split("x")[:-1]]
            each = [constant(settings, sizes, element) for _ in devices]
        elif name in COLLECTIVES:
            each = COLLECTIVES[name](*arguments, **attributes_of(settings))
        else:
            function, attributes = OPS.get(name) or getattr(torch, name), attributes_of(settings)
            each = [function(*(x[device] for x in arguments), **attributes) for device in devices]
        if result:
            values[result] = [value.to(TYPES.get(element, torch.int64)) for value in each]
    returned = re.findall(r"%\w+", re.search(r"return (.*?) :", source)[1])
    return [values[name][tenon.rank()].double().numpy() for name in returned]


def results_of(source, target, inputs):
    results = tenon.compile(source, target=target, exact=True)(*inputs)
    return [x.astype(np.float32) for x in (results if isinstance(results, tuple) else [results])]


def check(path):
    source = path.read_text()
    signature = tenon.compile(source, target="ttnn")
    generator = np.random.default_rng(0)
    inputs = [scaled_input(value, generator) for value in signature.inputs]
    ours, others = results_of(source, "cpu", inputs), {"ttnn": results_of(source, "ttnn", inputs)}
    if path.stem in BY_PYTORCH:
        others["pytorch"] = by_pytorch(source, inputs)
    # The integers are positions and chosen tokens, and near ties may choose another.
    floats = [i for i, result in enumerate(signature.results) if result.dtype.kind not in "iub"]
    errors = {
        name: np.max(
            [np.linalg.norm(ours[i] - theirs[i]) / np.linalg.norm(ours[i]) for i in floats]
        )
        for name, theirs in others.items()
    }
    is_telling = all(np.isfinite(ours[i]).all() and ours[i].std() > 0 for i in floats)
    bound = BOUNDS["bf16" if "bf16" in source else "f32"]
    holds = is_telling and all(error <= bound for error in errors.values())
    figures = ", ".join(f"{name} {error:.1e}" for name, error in errors.items())
    print(
        "ok  " if holds else "FAIL",
        path.name,
        figures,
        "" if is_telling else "not finite or constant",
        flush=True,
    )
    return holds


if __name__ == "__main__":
    paths = [Path(name) for name in sys.argv[1:]]
    is_parallel = tenon.rank_count() > 1
    paths = [path for path in paths if ("ttir.all_reduce" in path.read_text()) == is_parallel]
    sys.exit(not all([check(path) for path in paths]))  # noqa: C419
