"""`torch.compile(model, backend="tenon")`."""

import functools
import os
import threading
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.utils._pytree import tree_map_only

from tenon._memo import Memo
from tenon._options import parse_options
from tenon._torch.arrays import require_cpu_memory
from tenon._torch.changes import Watch
from tenon._torch.outputs import Outputs
from tenon._torch.replay import updates_of
from tenon._torch.specialised import Specialised

Key = tuple[Any, ...]
# PyTorch's tracing has global state. A child of fork lacks the thread that holds the lock.
_compiling = threading.RLock()
os.register_at_fork(after_in_child=_compiling._at_fork_reinit)  # type: ignore[attr-defined]


def backend(
    module: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
) -> Any:
    settings = dict(options or {})
    # Only a constant can be stored narrow.
    freeze = settings.pop("freeze", bool(settings.get("weight_type")))
    parse_options(settings)
    _warn_of_graph_break(module)
    live_settings = settings | {"weight_type": ""}

    def inference(graph: torch.fx.GraphModule, _: object) -> CompiledGraph:
        if freeze:
            return _forward(graph, settings, freeze=True)
        if settings.get("weight_type"):
            warnings.warn("weight_type has no effect, because freeze is False", stacklevel=1)
        return _forward(graph, live_settings, freeze=False)

    def training(graph: torch.fx.GraphModule, _: object) -> CompiledGraph:
        if freeze or settings.get("weight_type"):
            warnings.warn(
                f"{'weight_type' if settings.get('weight_type') else 'freeze'} has no effect on a "
                "call that records gradients; for inference, call the model under torch.no_grad()",
                stacklevel=1,
            )
        return _forward(graph, live_settings, freeze=False)

    def backward(graph: torch.fx.GraphModule, _: object) -> CompiledGraph:
        return CompiledGraph(graph, live_settings, frozen=[], visible=range(0), returned_updates={})

    return aot_autograd(
        inference_compiler=inference,
        fw_compiler=training,
        bw_compiler=backward,
        partition_fn=min_cut_rematerialization_partition,
        keep_inference_input_mutations=True,
    )(module, example_inputs)


def _warn_of_graph_break(module: torch.fx.GraphModule) -> None:
    reason = getattr(module, "compile_subgraph_reason", None)
    if reason and reason.graph_break:
        frame = reason.user_stack[-1]
        warnings.warn(
            f"{frame.filename}:{frame.lineno}: PyTorch runs this line itself, between two of "
            f"Tenon's programs: {reason.reason.splitlines()[0]}",
            stacklevel=1,
        )


def _forward(
    module: torch.fx.GraphModule, options: Mapping[str, Any], freeze: bool
) -> "CompiledGraph":
    """The outputs are new values for some inputs, the model's own, and what is saved."""
    metadata = torch._guards.TracingContext.get().fw_metadata
    returned_updates = dict(enumerate(metadata.mutated_inp_runtime_indices))
    visible = range(len(returned_updates), metadata.num_forward_returns)
    written = {*updates_of(module.graph), *returned_updates.values()}
    frozen = [at for at in metadata.static_input_indices if freeze and at not in written]
    return CompiledGraph(module, options, frozen, visible, returned_updates)


class CompiledGraph:
    """An ATen graph, with a program for each set of shapes, numbers and frozen weights.

    Dynamo gives all models of one class the same graph.
    """

    def __init__(
        self,
        module: torch.fx.GraphModule,
        options: Mapping[str, Any],
        frozen: Sequence[int],
        visible: range,
        returned_updates: Mapping[int, int],
    ) -> None:
        self._boxed_call = True  # AOTAutograd then passes the arguments as one list.
        self._module, self._options = module, options
        self._plan_outputs = functools.partial(
            Outputs, module, visible=visible, returned_updates=returned_updates
        )
        inputs = module.graph.find_nodes(op="placeholder")
        tensors = {
            at: node.meta["val"]
            for at, node in enumerate(inputs)
            if isinstance(node.meta.get("val"), torch.Tensor)
        }
        self._frozen = [at for at in frozen if at in tensors]
        # Dynamo has checked all else about the arguments.
        self._numbers = [at for at, node in enumerate(inputs) if at not in tensors and node.users]
        self._dynamic = [at for at, value in tensors.items() if value._has_symbolic_sizes_strides]
        self._entries: Memo[Key, tuple[Watch, Specialised]] = Memo()

    def __call__(self, arguments: list[Any]) -> list[Any]:
        if not self._entries:
            tree_map_only(torch.Tensor, require_cpu_memory, arguments)
        weights = [arguments[at] for at in self._frozen]
        key = (
            *[arguments[at] for at in self._numbers],
            *[(arguments[at].shape, arguments[at].stride()) for at in self._dynamic],
            *[weight.const_data_ptr() for weight in weights],
        )
        run = self._find(key, weights)
        if run is None:
            with _compiling:
                run = self._find(key, weights) or self._compile(key, arguments, weights)
        return run(arguments)

    def _find(self, key: Key, weights: list[torch.Tensor]) -> Specialised | None:
        watch, run = self._entries.get(key) or (None, None)
        return run if watch and (not weights or watch.is_unchanged(weights)) else None

    def _compile(self, key: Key, arguments: list[Any], weights: list[torch.Tensor]) -> Specialised:
        self._entries.discard(key)
        watch = Watch(weights, on_free=lambda _: self._entries.discard(key))
        outputs = self._plan_outputs(arguments)
        run = Specialised(self._module, arguments, outputs, self._frozen, self._options)
        self._entries.put(key, (watch, run))
        return run
