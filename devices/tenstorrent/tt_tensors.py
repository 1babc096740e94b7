# Tensors on Tenstorrent's TT-NN. They are in tile layout, and a bool is 0 or 1 in bf16.
import math
import sys
from typing import Any

try:
    import torch

    import ttnn
except ImportError as error:
    sys.exit(
        f"{error}: install Tenstorrent's ttnn package and PyTorch, and set TENON_TTNN_PYTHON to "
        "their Python"
    )

Tensor = Any  # Of ttnn, which has no type stubs.
Shape = list[int]

PRECISE = ttnn.WormholeComputeKernelConfig(
    math_fidelity=ttnn.MathFidelity.HiFi4, fp32_dest_acc_en=True, math_approx_mode=False
)
# The names of those that are on. Helpers that are made of several ops must heed them too.
WORKAROUNDS: set[str] = set()
TILE_ELEMENTS = 32 * 32


def open_device() -> Any:
    # Convolution and pooling keep their tables in the small part of L1.
    return ttnn.open_device(device_id=0, l1_small_size=32768)


def from_bytes(data: bytes, dtype: Any, shape: Shape) -> Any:
    return torch.frombuffer(bytearray(data), dtype=dtype).reshape(shape)


def upload(tensor: Any, device: Any) -> Tensor:
    if tensor.dtype == torch.uint32:
        return ttnn.from_torch(
            tensor.view(torch.int32), ttnn.uint32, layout=ttnn.TILE_LAYOUT, device=device
        )
    tensor = tensor.bfloat16() if tensor.dtype == torch.bool else tensor
    return ttnn.from_torch(tensor, layout=ttnn.TILE_LAYOUT, device=device)


def download(tensor: Tensor, dtype: Any, shape: Shape) -> Any:
    return torch.Tensor(ttnn.to_torch(tensor)).reshape(shape).to(dtype)


def rows(x: Tensor) -> Tensor:
    return ttnn.to_layout(x, ttnn.ROW_MAJOR_LAYOUT)


def tiles(x: Tensor, shape: Shape) -> Tensor:
    x = ttnn.reshape(ttnn.to_memory_config(x, ttnn.DRAM_MEMORY_CONFIG), shape)
    return ttnn.to_layout(x, ttnn.TILE_LAYOUT)


def cast(x: Tensor, dtype: Any) -> Tensor:
    return x if x.dtype == dtype else ttnn.typecast(x, dtype)


def reinterpret(x: Tensor, dtype: Any) -> Tensor:
    """The same bits as another type of their width.

    TT-NN's reader hands each tile straight to its writer. Every op of TT-NN's own that changes the
    type also passes it through the packer, which turns a bf16 NaN into infinity.
    """
    if x.dtype == dtype:
        return x
    device = x.device()
    copy = ttnn.allocate_tensor_on_device(
        x.shape, dtype, ttnn.TILE_LAYOUT, device, ttnn.DRAM_MEMORY_CONFIG
    )
    count = math.prod(x.padded_shape) // TILE_ELEMENTS
    tile_bytes = TILE_ELEMENTS * (2 if dtype in (ttnn.bfloat16, ttnn.uint16) else 4)
    # One row of cores shares the tiles.
    width = min(count, device.compute_with_storage_grid_size().x)
    cores = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(width - 1, 0))])
    starts = [count * core // width for core in range(width + 1)]

    def kernel(role: str, tensor: Tensor, constants: list[int], config: Any) -> Any:
        shares = [
            [tensor.buffer_address(), starts[i + 1] - starts[i], starts[i]] for i in range(width)
        ]
        if hasattr(ttnn, "TensorAccessorArgs"):
            constants += ttnn.TensorAccessorArgs(tensor).get_compile_time_args()
            arguments: Any = [(ttnn.CoreCoord(i, 0), share) for i, share in enumerate(shares)]
        else:
            constants += [1]  # The tensor is in DRAM.
            arguments = [[share] for share in shares]
        folder = "ttnn/cpp/ttnn/operations/eltwise/unary/device/kernels/dataflow"
        return ttnn.KernelDescriptor(
            kernel_source=f"{folder}/{role}_unary_interleaved_start_id.cpp",
            core_ranges=cores,
            compile_time_args=constants,
            runtime_args=arguments,
            config=config,
        )

    page = ttnn.CBFormatDescriptor(buffer_index=0, data_format=dtype, page_size=tile_bytes)
    queue = ttnn.CBDescriptor(
        total_size=2 * tile_bytes, core_ranges=cores, format_descriptors=[page]
    )
    reader = kernel("reader", x, [], ttnn.ReaderConfigDescriptor())
    writer = kernel("writer", copy, [0], ttnn.WriterConfigDescriptor())
    program = ttnn.ProgramDescriptor(kernels=[reader, writer], semaphores=[], cbs=[queue])
    ttnn.generic_op([x, copy], program)
    return copy
