"""Runs on Tenstorrent's TT-NN. Tensors there are in tile layout, and a bool is 0 or 1 in bf16."""

import math
import sys
from typing import Any

try:
    import torch

    import ttnn
except ImportError as error:
    sys.exit(
        f"{error}: install Tenstorrent's ttnn package, such as conda-forge's tt-metalium with "
        "pytorch, and set TENON_TTNN_PYTHON to its Python"
    )

PRECISE = ttnn.WormholeComputeKernelConfig(
    math_fidelity=ttnn.MathFidelity.HiFi4, fp32_dest_acc_en=True, math_approx_mode=False
)
# A convolution's weights as the device wants them, by the id of the tensor that they came from.
prepared: dict[int, dict[str, Any]] = {}


def open_device() -> Any:
    # Convolution and pooling keep their tables in the small part of L1.
    return ttnn.open_device(device_id=0, l1_small_size=32768)


def from_bytes(data: bytes, dtype: Any, shape: list[int]) -> Any:
    return torch.frombuffer(bytearray(data), dtype=dtype).reshape(shape)


def upload(tensor: Any, device: Any) -> Any:
    if tensor.dtype == torch.uint32:
        return ttnn.from_torch(
            tensor.view(torch.int32), ttnn.uint32, layout=ttnn.TILE_LAYOUT, device=device
        )
    tensor = tensor.bfloat16() if tensor.dtype == torch.bool else tensor
    return ttnn.from_torch(tensor, layout=ttnn.TILE_LAYOUT, device=device)


def download(tensor: Any, dtype: Any, shape: list[int]) -> Any:
    return torch.Tensor(ttnn.to_torch(tensor)).reshape(shape).to(dtype)


def rows(x: Any) -> Any:
    return ttnn.to_layout(x, ttnn.ROW_MAJOR_LAYOUT)


def tiles(x: Any, shape: list[int]) -> Any:
    x = ttnn.reshape(ttnn.to_memory_config(x, ttnn.DRAM_MEMORY_CONFIG), shape)
    return ttnn.to_layout(x, ttnn.TILE_LAYOUT)


def broadcast(x: Any, shape: list[int]) -> Any:
    own = [1] * (len(shape) - len(x.shape)) + list(x.shape)
    x = ttnn.reshape(x, own)
    return x if own == shape else ttnn.repeat(x, [n // m for n, m in zip(shape, own, strict=True)])


def pad(x: Any, padding: list[list[int]], value: float) -> Any:
    shape = [low + size + high for size, (low, high) in zip(list(x.shape), padding, strict=True)]
    return tiles(ttnn.pad(rows(x), [tuple(edges) for edges in padding], value), shape)


def embedding(indices: Any, table: Any, unsigned: bool) -> Any:
    """Tenon clamps indices, which the device cannot do for integers."""
    count, width = list(table.shape)
    numbers = ttnn.to_torch(indices).long().reshape(1, -1)
    numbers = (numbers % 2**32 if unsigned else numbers).clamp(0, count - 1).int()
    numbers = ttnn.from_torch(numbers, ttnn.uint32, device=table.device())
    return tiles(ttnn.embedding(numbers, rows(table)), [*list(indices.shape), width])


def conv2d(x: Any, weight: Any, bias: Any = None, *, shape: list[int], **window: Any) -> Any:
    """From NHWC and OIHW to NHWC of `shape`."""
    known, key = prepared.setdefault(id(weight), {}), f"{x.shape} {window} {id(bias)}"
    given = [weight, bias]
    if key in known:
        ready = known[key][1]
    else:
        ready = [None if t is None else rows(ttnn.from_device(t)) for t in given]
    result, ready = ttnn.conv2d(
        input_tensor=rows(x),
        weight_tensor=ready[0],
        bias_tensor=ready[1],
        device=x.device(),
        batch_size=x.shape[0],
        input_height=x.shape[1],
        input_width=x.shape[2],
        in_channels=x.shape[3],
        out_channels=shape[3],
        kernel_size=list(weight.shape)[2:],
        conv_config=ttnn.Conv2dConfig(dtype=x.dtype, weights_dtype=x.dtype),
        compute_config=PRECISE,
        return_weights_and_bias=True,
        **window,
    )
    known[key] = given, ready  # Holding what was given keeps its ids from being reused.
    return tiles(result, shape)


def max_pool2d(x: Any, *, shape: list[int], padding: list[int], **window: Any) -> Any:
    sizes = list(x.shape)
    pixels = ttnn.reshape(rows(x), [1, 1, math.prod(sizes[:3]), sizes[3]])
    return tiles(ttnn.max_pool2d(pixels, *sizes, padding=padding[::2], **window), shape)
