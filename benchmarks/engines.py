"""Each engine prepares a workload and returns a call that runs it once, to completion."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from layers import JaxLayers, TorchLayers
from workloads import Model

Build = Callable[[Any], Model]
Run = Callable[[], Any]


def lower(build: Build) -> tuple[Any, list[np.ndarray], list[np.ndarray]]:
    """Lowers with JAX. The program's arguments are the inputs, then the weights."""
    nn = JaxLayers()
    function, inputs = build(nn)
    weights = nn.weights

    def main(*arguments: Any) -> Any:
        nn.weights = list(arguments[len(inputs) :])
        return function(*arguments[: len(inputs)])

    return nn.jax.jit(main, keep_unused=True).lower(*inputs, *weights), inputs, weights


def name_arguments(arrays: list[np.ndarray], first: int = 0) -> dict[str, np.ndarray]:
    return {f"arg{index}": array for index, array in enumerate(arrays, first)}


def tenon(build: Build) -> Run:
    import tenon

    lowered, inputs, weights = lower(build)
    program = tenon.compile(lowered.as_text(), weights=name_arguments(weights, len(inputs)))
    return lambda: program(*inputs)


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


def _torch_module(build: Build) -> tuple[Any, tuple[Any, ...]]:
    import torch

    torch.set_grad_enabled(False)
    function, inputs = build(TorchLayers())

    class Module(torch.nn.Module):  # type: ignore[misc]
        def forward(self, *arguments: Any) -> Any:
            return function(*arguments)

    return Module().eval(), tuple(torch.from_numpy(x) for x in inputs)


def torch_eager(build: Build) -> Run:
    module, inputs = _torch_module(build)
    return lambda: module(*inputs)


def torch_inductor(build: Build) -> Run:
    import torch
    from torch.fx.experimental.proxy_tensor import make_fx

    module, inputs = _torch_module(build)
    # Tracing turns the captured weights into module constants, which freezing can pre-pack.
    graph = make_fx(module)(*inputs).eval()
    for name, buffer in list(graph.named_buffers()):
        delattr(graph, name)
        graph.register_parameter(name, torch.nn.Parameter(buffer, requires_grad=False))
    torch._inductor.config.freezing = True
    compiled = torch.compile(graph)
    return lambda: compiled(*inputs)


def onnxruntime(build: Build) -> Run:
    import onnxruntime
    import torch

    module, inputs = _torch_module(build)
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "model.onnx")
        torch.onnx.export(module, inputs, path, opset_version=20, dynamo=False)
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    feed = {slot.name: x.numpy() for slot, x in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feed)[0]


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
        xla,
        xla_frozen,
        torch_eager,
        torch_inductor,
        onnxruntime,
        tenon,
        litert,
        tenon_tosa,
    )
}
