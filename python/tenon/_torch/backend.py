"""`torch.compile(model, backend="tenon")` and `tenon.export`."""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition

from tenon._compile import compile
from tenon._runtime import Error, Program
from tenon._torch.boundary import take_constants, take_draws, take_updates
from tenon._torch.lowering import Replay, to_stablehlo, trace

COMPILE_OPTIONS = {"target", "exact", "cpu", "weight_type"}
# The types that NumPy has only through ml_dtypes cross as integers of their size.
EXTENDED = {
    getattr(torch, name): np.dtype(getattr(ml_dtypes, name))
    for name in ("bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz")
}
FROM_EXTENDED = {dtype: own for own, dtype in EXTENDED.items()}
BITS = {1: torch.uint8, 2: torch.uint16}


def to_array(tensor: torch.Tensor) -> Any:
    if not tensor.is_cpu or tensor.layout != torch.strided:
        raise Error(f"expected a dense tensor on the CPU, given {tensor.layout} on {tensor.device}")
    if tensor.dtype in EXTENDED:
        return tensor.detach().view(BITS[tensor.itemsize]).numpy().view(EXTENDED[tensor.dtype])
    return tensor.numpy(force=True)


def to_tensor(array: NDArray[Any]) -> torch.Tensor:
    if array.dtype in FROM_EXTENDED:
        return torch.from_numpy(array.view(f"u{array.itemsize}")).view(FROM_EXTENDED[array.dtype])
    return torch.from_numpy(array)


def _stamp(tensor: torch.Tensor) -> tuple[int, int]:
    return tensor.data_ptr(), 0 if tensor.is_inference() else tensor._version


class Specialised:
    """An ATen graph, compiled for the shapes and the plain numbers among one call's arguments."""

    def __init__(
        self,
        module: torch.fx.GraphModule,
        arguments: Sequence[Any],
        frozen: Collection[int],
        options: Mapping[str, Any],
    ) -> None:
        positions = [i for i, value in enumerate(arguments) if isinstance(value, torch.Tensor)]
        # The outputs that are not tensors are known from the trace. The others are `...`.
        self.outputs: list[Any] = []

        def on_tensors(*tensors: torch.Tensor) -> list[torch.Tensor]:
            given = dict(enumerate(arguments)) | dict(zip(positions, tensors, strict=True))
            outputs = Replay(module).run(*given.values())
            self.outputs = [... if isinstance(x, torch.Tensor) else x for x in outputs]
            return [x for x in outputs if isinstance(x, torch.Tensor)]

        graph = trace(on_tensors, [arguments[i].detach() for i in positions])
        labels = {position: f"arg{index}" for index, position in enumerate(positions)}
        self.updated = [positions[index] for index in take_updates(graph)]
        self.draws = take_draws(graph)
        constants = {i: arguments[i] for i in frozen if i in labels and i not in self.updated}
        self.inputs = [i for i in positions if i not in constants]
        # Holding each tensor keeps its address from being reused.
        self.stamps = [(i, x.detach(), _stamp(x)) for i, x in constants.items()]
        weights = {labels[i]: tensor for i, tensor in constants.items()}
        for index, tensor in enumerate(take_constants(graph), len(positions) + len(self.draws)):
            weights[f"arg{index}"] = tensor
        self.program: Any = compile(
            to_stablehlo(graph),
            {label: to_array(tensor) for label, tensor in weights.items()},
            donate=[labels[i] for i in self.updated],
            **options,
        )

    def is_current(self, arguments: Sequence[Any]) -> bool:
        return all(_stamp(arguments[i]) == stamp for i, _, stamp in self.stamps)

    def __call__(self, arguments: Sequence[Any]) -> list[Any]:
        inputs = [arguments[i] for i in self.inputs] + [draw() for draw in self.draws]
        arrays = self.program(*map(to_array, inputs))
        tensors = [to_tensor(x) for x in (arrays if isinstance(arrays, tuple) else [arrays])]
        if self.updated:
            self.write_back(tensors, [arguments[i] for i in self.updated])
        results = iter(tensors)
        return [next(results) if output is ... else output for output in self.outputs]

    @staticmethod
    def write_back(tensors: list[torch.Tensor], homes: list[torch.Tensor]) -> None:
        first = len(tensors) - len(homes)
        addresses = {home.data_ptr(): first + i for i, home in enumerate(homes)}
        # A result may have been left in the memory of an input that another result replaces.
        for i, tensor in enumerate(tensors):
            if addresses.get(tensor.data_ptr(), i) != i:
                tensors[i] = tensor.clone()
        for home, value in zip(homes, tensors[first:], strict=True):
            if home.data_ptr() != value.data_ptr():
                home.detach().copy_(value)


def backend(
    module: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
) -> Any:
    settings = dict(options or {})
    freeze = settings.pop("freeze", False) and not torch.is_grad_enabled()
    _check(settings)
    reason = getattr(module, "compile_subgraph_reason", None)
    if reason and reason.graph_break:
        frame = reason.user_stack[-1]
        warnings.warn(
            f"{frame.filename}:{frame.lineno}: PyTorch runs this line itself, between two of "
            f"Tenon's programs: {reason.reason.splitlines()[0]}",
            stacklevel=1,
        )

    for weight in example_inputs:
        # One that is mapped from a file may be misaligned, and would be copied in every call.
        if isinstance(weight, torch.nn.Parameter) and weight.data_ptr() % weight.itemsize:
            weight.data = weight.data.clone()

    def compile_aten(aten: torch.fx.GraphModule, _: object) -> Callable[[list[Any]], list[Any]]:
        context = torch._guards.TracingContext.try_get()
        frozen = list(context.fw_metadata.static_input_indices) if freeze else []
        known: dict[tuple[Any, ...], Specialised] = {}

        def run(arguments: list[Any]) -> list[Any]:
            # Dynamo has checked the shapes, but for the sizes that it passes as numbers.
            key = tuple(x for x in arguments if not isinstance(x, torch.Tensor))
            if key not in known or not known[key].is_current(arguments):
                known[key] = Specialised(aten, arguments, frozen, settings)
            return known[key](arguments)

        run._boxed_call = True  # type: ignore[attr-defined]
        return run

    return aot_autograd(
        fw_compiler=compile_aten,
        partition_fn=min_cut_rematerialization_partition,
        keep_inference_input_mutations=True,
    )(module, example_inputs)


def export(model: torch.nn.Module, inputs: Sequence[Any], options: Mapping[str, Any]) -> Program:
    _check(options)
    exported = torch.export.export(model, tuple(inputs)).run_decompositions({})
    signature = exported.graph_signature
    if changed := [spec.target for spec in signature.output_specs if spec.target]:
        raise Error(
            f"the model changes {changed[0]}, which an exported program cannot; "
            "call model.eval(), or use torch.compile"
        )
    state = exported.state_dict | exported.constants
    weights = [state[spec.target].detach() for spec in signature.input_specs if spec.target]
    leaves = torch.utils._pytree.tree_leaves(inputs)
    # The model's inputs come first, so that they are arg0, arg1 and so on.
    graph = exported.graph_module.graph
    placeholders = graph.find_nodes(op="placeholder")
    for node in placeholders[len(weights) :] if weights else ():
        placeholders[0].prepend(node)
    arguments = [*leaves, *weights]
    frozen = range(len(leaves), len(arguments))
    compiled = Specialised(exported.graph_module, arguments, frozen, options)
    if compiled.draws:
        raise Error(
            "the model draws random numbers, which an exported program cannot; call model.eval()"
        )
    program: Program = compiled.program
    return program


def _check(options: Mapping[str, Any]) -> None:
    if unknown := options.keys() - COMPILE_OPTIONS:
        raise Error(f"Tenon has no option {min(unknown)} here")
