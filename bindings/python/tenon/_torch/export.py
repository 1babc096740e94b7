"""From `torch.export` to the text of one program, and its weights."""

import copy
from typing import Any, NamedTuple

import sympy
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils._sympy import functions

from tenon._runtime import Error
from tenon._torch.arrays import Layout, array_of, dense_strides, require_cpu_memory
from tenon._torch.formulas import NotSymbolicError
from tenon._torch.guards import assume, input_names
from tenon._torch.nodes import op_of, place_of
from tenon._torch.recording import UnsupportedError, Value
from tenon._torch.symbols import Symbolic, example_of
from tenon._torch.text import Text, needed_ops, quoted, type_text
from tenon._torch.trace import Trace


class Model(NamedTuple):
    text: str
    weights: dict[str, NDArray[Any]]
    # The label of each buffer that the model writes, by its name.
    variables: dict[str, str]


def capture(model: torch.nn.Module, args: Any, kwargs: Any, dynamic_shapes: Any) -> ExportedProgram:
    if not isinstance(model, torch.nn.Module):
        raise Error(
            f"expected a torch.nn.Module or an ExportedProgram, given {type(model).__name__}"
        )
    # PyTorch would take one tensor that is given twice for one input.
    args, kwargs = tree_map_only(Tensor, lambda x: x.detach().clone(), (args, kwargs))
    with model.register_forward_hook(lambda _model, _inputs, output: _opened(output)):
        return torch.export.export(model, args, kwargs, dynamic_shapes=dynamic_shapes)


def _opened(output: Any) -> list[Any]:
    """PyTorch refuses an object that it cannot flatten, such as a Transformer's cache of keys. That
    stands for the tensors among its attributes.
    """
    flat = []
    for leaf in tree_leaves(output):
        if isinstance(leaf, Tensor | Symbolic | type) or not hasattr(leaf, "__dict__"):
            flat.append(None if isinstance(leaf, type) else leaf)
        else:
            flat += [x for x in _opened(vars(leaf)) if isinstance(x, Tensor)]
    return flat


def to_model(exported: ExportedProgram) -> Model:
    """The program takes the user's tensors, and keeps the buffers that it writes as variables."""
    # PyTorch would run the guards as Python.
    guards, exported = exported._guards_code, copy.copy(exported)
    exported._guards_code = []
    # This takes the writes out of the graph, and makes outputs of the new values.
    exported = exported.run_decompositions({})
    signature, graph = exported.graph_signature, exported.graph
    specs = dict(zip(graph.find_nodes(op="placeholder"), signature.input_specs, strict=True))
    outputs = list(zip(graph.output_node().args[0], signature.output_specs, strict=True))
    for _, spec in outputs:
        if spec.kind == OutputKind.USER_INPUT_MUTATION:
            raise Error(
                f"the model writes to its input {spec.target}, which an exported program cannot; "
                "return the new value, or keep it in a buffer"
            )
    updates = {spec.target: node for node, spec in outputs if spec.target}
    stored = exported.state_dict | exported.constants
    tree_map_only(Tensor, require_cpu_memory, stored)

    trace = Trace({node: _example(node) for node in specs})
    with trace.active():
        values = _add_inputs(trace, list(specs))
        given = [node for node in specs if specs[node].kind == InputKind.USER_INPUT]
        names = dict(zip(given, _input_names(exported, given), strict=True))
        assume(guards, {names[node]: trace.fakes[node] for node in given})
        assumed = trace.symbols.guards()
        _record(trace, graph)
        returned = [
            node
            for node, spec in outputs
            if spec.kind == OutputKind.USER_OUTPUT and isinstance(node, Node)
        ]
        results = [_result(trace, node) for node in returned]
        variables = {
            node: stored[spec.target] for node, spec in specs.items() if spec.target in updates
        }
        for node in variables:
            trace.recording.node = updates[specs[node].target]
            new = trace.recording.apply(
                torch.ops.aten.copy.default,
                (trace.fakes[node], trace.fakes[trace.recording.node]),
                {},
            )
            results.append(trace.recording.value_of(new))
    _check_guards(trace, assumed)
    ops, used = needed_ops(trace.recording.ops, results)
    if trace.seed in used:
        raise Error(
            "the model draws random numbers, which an exported program cannot; call model.eval()"
        )

    users = [node for node in given if node in values]
    _require_open_dimensions(trace, users)
    inputs = {values[node]: f"ttir.name = {quoted(names[node])}" for node in users}
    inputs |= {values[node]: _variable(values[node], first) for node, first in variables.items()}
    constants = {
        values[node]: stored[specs[node].target]
        for node in values
        if values[node] not in inputs and specs[node].target
    }
    constants |= trace.recording.constants
    labels = {specs[node].target: f"arg{len(users) + at}" for at, node in enumerate(variables)}
    targets = {values[node]: specs[node].target for node in values}
    weights = {}
    for value, tensor in constants.items():
        if value in used:
            weights[f"arg{len(inputs)}"] = array_of(tensor, range(tensor.ndim))
            inputs[value] = f"ttir.name = {quoted(targets[value])}" if targets.get(value) else ""
    try:
        least_sizes = _least_sizes(trace, users, exported)
        text = Text(trace.symbols, ops, inputs, _names_of_symbols(trace, users), least_sizes)
    except NotSymbolicError as error:
        raise Error(f"the model cannot be exported with these dynamic shapes: {error}") from None
    if text.numbers:
        raise Error(
            "a Python number cannot be a dynamic input of an exported program; pass a tensor"
        )
    return Model(text.finish(results), weights, labels)


def _input_names(exported: ExportedProgram, inputs: list[Node]) -> list[str]:
    call = exported.module_call_graph[0].signature
    trees = [tree for kind in call.in_spec.children() for tree in kind.children()]
    counts = [None if tree.is_leaf() else tree.num_leaves for tree in trees]
    parameters = zip(call.forward_arg_names, counts, strict=True)
    return input_names(parameters, [node.name for node in inputs])


def _example(node: Node) -> Any:
    value = node.meta["val"]
    if not isinstance(value, Tensor):
        return example_of(value)
    shape = tuple(map(example_of, value.shape))
    return Layout(value.dtype, shape, dense_strides(shape, range(len(shape))), is_lazy=False)


def _add_inputs(trace: Trace, nodes: list[Node]) -> dict[Node, Value]:
    values = {}
    for node in nodes:
        example = _example(node)
        if isinstance(example, Layout):
            values[node] = trace.add_tensor(node, example, range(len(example.shape)))
            if not node.meta["val"].is_contiguous() or node.meta["val"].storage_offset() != 0:
                trace.recording.partial_inputs.add(node)
        else:
            trace.add_number(node, example)
    return values


def _record(trace: Trace, graph: torch.fx.Graph) -> None:
    for node in graph.nodes:
        try:
            if node.op == "call_function":
                trace.record(node)
            elif node.op == "get_attr":
                trace.fakes[node] = getattr(graph.owning_module, node.target)  # A subgraph.
        except UnsupportedError as refusal:
            raise Error(f"{place_of(node)}cannot compile {op_of(node)}: {refusal}") from None


def _result(trace: Trace, node: Node) -> Value:
    fake = trace.fakes[node]
    if not isinstance(fake, Tensor):
        with trace.recording:
            fake = torch.full((), fake)
    return trace.recording.value_of(fake)


def _check_guards(trace: Trace, assumed: list[sympy.Basic]) -> None:
    """No Python runs before an exported program, so it checks the guards that PyTorch has
    `assumed`, and those that the trace has added.
    """
    trace.recording.node = None
    for original in trace.symbols.guards():
        guard = trace.symbols.env.replace(original)
        # These choose among strides, which a program does not have.
        excludes_small_size = (
            original not in assumed
            and isinstance(guard, sympy.Ne)
            and guard.rhs in (0, 1)
            and not guard.has(functions.Mod, functions.PythonMod)
        )
        if guard.free_symbols and not excludes_small_size:
            names = {
                symbol: sympy.Symbol(f"{node.name}.shape[{dim}]")
                for symbol, (node, dim) in trace.symbols.sources.items()
            }
            message = f"the model was exported for sizes where {guard.xreplace(names)}"
            arguments = {"ok": guard, "shown": [], "message": message, "kind": "RuntimeError"}
            trace.recording.record("tenon.check", arguments)


def _require_open_dimensions(trace: Trace, inputs: list[Node]) -> None:
    for symbol, (node, dim) in trace.symbols.sources.items():
        if node in inputs and trace.symbols.env.replace(symbol).is_Integer:
            raise Error(
                f"dimension {dim} of {node.name} cannot be dynamic, since an op needs its size"
            )


def _names_of_symbols(trace: Trace, inputs: list[Node]) -> dict[sympy.Symbol, str]:
    """Those of the `Dim`s that the user has given."""
    names = {}
    for symbol, (node, dim) in trace.symbols.sources.items():
        if node in inputs and dim is not None:
            theirs = node.meta["val"].shape[dim].node
            known = theirs.shape_env.source_name_to_debug_name
            sources = theirs.shape_env.var_to_sources.get(theirs.expr, [])
            given = [known[source.name] for source in sources if source.name in known]
            names[symbol] = given[0] if given else f"{node.name}_{dim}"
    return names


def _least_sizes(
    trace: Trace, inputs: list[Node], exported: ExportedProgram
) -> dict[sympy.Symbol, int]:
    """PyTorch traces as if each size were at least 2. It means its graph for 1 too, and for 0
    unless the user's `Dim` has `min=1`.
    """
    least = dict.fromkeys(trace.symbols.sources, 0)
    for symbol, (node, dim) in trace.symbols.sources.items():
        if node in inputs and dim is not None:
            bounds = exported.range_constraints.get(node.meta["val"].shape[dim].node.expr)
            least[symbol] = int(bounds is not None and bounds.lower == 1)
    return least


def _variable(value: Value, first: Tensor) -> str:
    """MLIR takes a tensor's bytes in hexadecimal, or one element's if all are the same."""
    elements = array_of(first, range(first.ndim)).reshape(-1)
    if first.dtype == torch.bool:
        listed = str(first.tolist()).lower()
    else:
        rows = elements.view("uint8").reshape(-1, elements.itemsize)
        is_uniform = not rows.any() or (rows == rows[0]).all()
        listed = f'"0x{(rows[:1] if is_uniform else rows).tobytes().hex()}"'
    return f"tenon.variable = dense<{listed}> : {type_text(value)}"
