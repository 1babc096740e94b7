"""`torch.compile(model, backend="tenon")`."""

import re
import traceback
import warnings
from collections.abc import Mapping, Sequence
from types import CodeType
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.resume_execution import TORCH_DYNAMO_RESUME_IN_PREFIX
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch._dynamo.utils import graph_break_reasons
from torch._functorch.partitioners import min_cut_rematerialization_partition

from tenon._options import parse_options
from tenon._runtime import Error
from tenon._torch.graph import CompiledGraph, Fallback
from tenon._torch.growth import trace_again_if_inputs_grow
from tenon._torch.outline import Outline, separate_outputs

_told: WeakKeyDictionary[CodeType, set[str]] = WeakKeyDictionary()


def backend(
    module: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
) -> Any:
    settings = dict(options or {})
    # Only a constant can be stored narrow.
    freeze = _take_switch(settings, "freeze", default=bool(settings.get("weight_type")))
    fallback = Fallback(_take_switch(settings, "fallback", default=True), _told_of_this_function())
    parse_options(settings)
    trace_again_if_inputs_grow(module.graph)
    _report_graph_breaks(module, fallback)
    live_settings = settings | {"weight_type": ""}
    names = [_name_of(node) for node in module.graph.find_nodes(op="placeholder")]

    def inference(graph: torch.fx.GraphModule, _: object) -> CompiledGraph:
        if freeze:
            _name_inputs(graph, names)
            return _forward(graph, settings, fallback, freeze=True)
        if settings.get("weight_type"):
            warnings.warn("weight_type has no effect, because freeze is False", stacklevel=1)
        return _forward(graph, live_settings, fallback, freeze=False)

    def training(graph: torch.fx.GraphModule, _: object) -> CompiledGraph:
        if freeze or settings.get("weight_type"):
            warnings.warn(
                f"{'weight_type' if settings.get('weight_type') else 'freeze'} has no effect on a "
                "call that records gradients; for inference, call the model under torch.no_grad()",
                stacklevel=1,
            )
        return _forward(graph, live_settings, fallback, freeze=False)

    def backward(graph: torch.fx.GraphModule, _: object) -> CompiledGraph:
        separate_outputs(graph.graph)
        outline = Outline(graph, visible=range(0), returned_updates={})
        return CompiledGraph(outline, [], live_settings, fallback)

    return aot_autograd(
        inference_compiler=inference,
        fw_compiler=training,
        bw_compiler=backward,
        partition_fn=min_cut_rematerialization_partition,
        keep_inference_input_mutations=True,
    )(module, example_inputs)


def _take_switch(settings: dict[str, Any], name: str, default: bool) -> bool:
    value = settings.pop(name, default)
    if value not in (True, False):
        raise Error(f"the option {name} is True or False, not {value!r}")
    return bool(value)


def _name_of(node: torch.fx.Node) -> str:
    """Dynamo calls `self.fc.weight` `L['self']._modules['fc']._parameters['weight']`."""
    source = node.meta["grapharg"].source
    path = source.name if source else node.name
    return re.sub(r"(?:^[LG]|\._\w+)\['(\w+)'\]", r".\1", path).lstrip(".")


def _name_inputs(module: torch.fx.GraphModule, names: list[str]) -> None:
    """An error about a weight can then name it."""
    for node in module.graph.find_nodes(op="placeholder"):
        position = getattr(node.meta.get("desc"), "idx", None)
        if position is not None:
            node.meta["name"] = names[position]


def _told_of_this_function() -> set[str]:
    """Dynamo traces a function again when its inputs change, and one warning is enough."""
    code = InstructionTranslator.current_tx().f_code
    if torch._guards.CompileContext.current_compile_id().frame_compile_id == 0:
        _told.pop(code, None)
    return _told.setdefault(code, set())


def _report_graph_breaks(module: torch.fx.GraphModule, fallback: Fallback) -> None:
    """Those at this graph's ends. No back end sees the break after a graph that is empty."""
    reasons = [getattr(module, "compile_subgraph_reason", None)]
    code = InstructionTranslator.current_tx().f_code
    if code.co_name.startswith(TORCH_DYNAMO_RESUME_IN_PREFIX):
        place = code.co_filename, int(code.co_name.rpartition("_")[2])
        earlier = (x for x in reversed(graph_break_reasons) if place in map(_place, x.user_stack))
        reasons.insert(0, next(earlier, None))
    for reason in reasons:
        is_new = reason and reason.graph_break and not hasattr(reason, "is_reported")
        # An optimizer's step asks for a break, at which PyTorch runs nothing.
        if reason and is_new and "User-inserted graph break" not in reason.reason:
            file, line = _place(reason.user_stack[-1])
            fallback.report(f"{file}:{line}: ", "this line", _summary(reason.reason))
            reason.is_reported = True


def _place(frame: traceback.FrameSummary) -> tuple[str, int | None]:
    return frame.filename, frame.lineno


def _summary(reason: str) -> str:
    """Dynamo gives a title, and then an explanation, which names the op."""
    title, *rest = [line.strip() for line in reason.splitlines()]
    explanations = [line.partition(" ")[2] for line in rest if line.startswith("Explanation:")]
    return ". ".join([title.rstrip("."), *explanations[:1]])


def _forward(
    module: torch.fx.GraphModule, options: Mapping[str, Any], fallback: Fallback, freeze: bool
) -> CompiledGraph:
    """The outputs are new values for some inputs, the model's own, and what is saved."""
    metadata = torch._guards.TracingContext.get().fw_metadata
    returned_updates = dict(enumerate(metadata.mutated_inp_runtime_indices))
    visible = range(len(returned_updates), metadata.num_forward_returns)
    outline = Outline(module, visible, returned_updates)
    written = {*map(outline.inputs.index, outline.updates), *returned_updates.values()}
    frozen = [at for at in metadata.static_input_indices if freeze and at not in written]
    return CompiledGraph(outline, frozen, options, fallback)
