"""Each engine prepares a workload and returns a call that runs it once, to completion."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from layers import JaxLayers, TorchLayers
from workloads import Model

Build = Callable[[Any], Model]
Run = Callable[[], Any]


def lower(
    build: Build, symbols: Sequence[str] = ()
) -> tuple[Any, list[np.ndarray], list[np.ndarray]]:
    """Lowers with JAX. The program's arguments are the inputs, then the weights.

    With `symbols` for the first dimensions of the only input, it exports for every size.
    """
    nn = JaxLayers()
    function, inputs = build(nn)
    weights = nn.weights

    def main(*arguments: Any) -> Any:
        nn.weights = list(arguments[len(inputs) :])
        return function(*arguments[: len(inputs)])

    jitted = nn.jax.jit(main, keep_unused=True)
    if not symbols:
        return jitted.lower(*inputs, *weights), inputs, weights
    (x,) = inputs
    shape = nn.jax.export.symbolic_shape(", ".join([*symbols, "..."]), like=x.shape)
    exported = nn.jax.export.export(jitted)(nn.jax.ShapeDtypeStruct(shape, x.dtype), *weights)
    return exported, inputs, weights


def name_arguments(arrays: list[np.ndarray], first: int = 0) -> dict[str, np.ndarray]:
    return {f"arg{index}": array for index, array in enumerate(arrays, first)}


def tenon(build: Build, weight_type: str = "") -> Run:
    import tenon

    lowered, inputs, weights = lower(build)
    named = name_arguments(weights, len(inputs))
    program = tenon.compile(lowered.as_text(), named, weight_type=weight_type)
    return lambda: program(*inputs)


def tenon_bf16(build: Build) -> Run:
    return tenon(build, "bf16")


def tenon_int8(build: Build) -> Run:
    return tenon(build, "int8")


def xla(build: Build) -> Run:
    """Weights as arguments."""
    import jax

    lowered, inputs, weights = lower(build)
    program, arguments = lowered.compile(), jax.device_put([*inputs, *weights])
    return lambda: program(*arguments).block_until_ready()


def xla_frozen(build: Build) -> Run:
    """Weights as constants."""
    import jax

    function, inputs = build(JaxLayers())
    program, arguments = jax.jit(function).lower(*inputs).compile(), jax.device_put(inputs)
    return lambda: program(*arguments).block_until_ready()


def torch_module(build: Build) -> tuple[Any, tuple[Any, ...]]:
    import torch

    torch.set_grad_enabled(False)
    function, inputs = build(TorchLayers())

    class Module(torch.nn.Module):  # type: ignore[misc]
        def forward(self, *arguments: Any) -> Any:
            return function(*arguments)

    return Module().eval(), tuple(torch.from_numpy(x) for x in inputs)


def torch_eager(build: Build) -> Run:
    module, inputs = torch_module(build)
    return lambda: module(*inputs)


def torch_inductor(build: Build) -> Run:
    import torch
    from torch.fx.experimental.proxy_tensor import make_fx

    module, inputs = torch_module(build)
    # Tracing turns the captured weights into module constants, which freezing can pre-pack.
    graph = make_fx(module)(*inputs).eval()
    for name, buffer in list(graph.named_buffers()):
        delattr(graph, name)
        graph.register_parameter(name, torch.nn.Parameter(buffer, requires_grad=False))
    torch._inductor.config.freezing = True
    compiled = torch.compile(graph)
    return lambda: compiled(*inputs)


@contextmanager
def _as_onnx(build: Build) -> Iterator[tuple[str, list[np.ndarray]]]:
    import torch

    module, inputs = torch_module(build)
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "model.onnx")
        torch.onnx.export(module, inputs, path, opset_version=20, dynamo=False)
        yield path, [x.numpy() for x in inputs]


def onnxruntime(build: Build) -> Run:
    import onnxruntime

    with _as_onnx(build) as (path, inputs):
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    feed = {slot.name: x for slot, x in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feed)[0]


def openvino(build: Build) -> Run:
    # Importing OpenVINO's converter would send usage data, and the runtime reads ONNX without it.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    import openvino

    options = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    with _as_onnx(build) as (path, inputs):
        request = openvino.Core().compile_model(path, "CPU", options).create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def iree(build: Build) -> Run:
    """Weights as constants, so that it can pack them."""
    import jax
    from iree import compiler, runtime

    function, inputs = build(JaxLayers())
    flags = ["--iree-llvmcpu-target-cpu=host", "--iree-opt-level=O3", "--iree-opt-data-tiling"]
    flags.append("--iree-llvmcpu-stack-allocation-limit=1048576")
    binary = compiler.compile_str(
        jax.export.export(jax.jit(function))(*inputs).mlir_module(),
        target_backends=["llvm-cpu"],
        input_type="stablehlo",
        extra_args=flags,
    )
    module = runtime.load_vm_flatbuffer(binary, driver="local-task")
    arguments = [runtime.asdevicearray(runtime.get_device("local-task"), x) for x in inputs]
    return lambda: module.main(*arguments)


def litert(build: Callable[[Any], tuple[Path, list[np.ndarray]]]) -> Run:
    """For the workloads of int8.py."""
    from ai_edge_litert.interpreter import Interpreter

    path, inputs = build(None)
    interpreter = Interpreter(str(path), num_threads=len(os.sched_getaffinity(0)))
    interpreter.allocate_tensors()
    slots = [slot["index"] for slot in interpreter.get_input_details()]
    result = interpreter.get_output_details()[0]["index"]

    def run() -> Any:
        for slot, x in zip(slots, inputs, strict=True):
            interpreter.set_tensor(slot, x)
        interpreter.invoke()
        return interpreter.get_tensor(result)

    return run


def tenon_tosa(build: Callable[[Any], tuple[Path, list[np.ndarray]]]) -> Run:
    """For the workloads of int8.py."""
    import tenon

    path, inputs = build(None)
    program = tenon.compile(path.with_suffix(".mlirbc"))
    return lambda: program(*inputs)


ENGINES: dict[str, Callable[[Any], Run]] = {
    engine.__name__: engine
    for engine in (
        *(xla, xla_frozen, torch_eager, torch_inductor, onnxruntime, openvino, iree, litert),
        *(tenon, tenon_bf16, tenon_int8, tenon_tosa),
    )
}
