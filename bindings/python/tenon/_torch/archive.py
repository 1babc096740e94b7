"""Reads a .pt2 file, which `torch.export.save` writes, and runs no code from it.

PyTorch's own reader unpickles parts of the file and evaluates its formulas as Python. This one
takes only the graph's JSON and the tensors' bytes. It calls nothing but the ops of ATen, on fake
tensors, and arithmetic on sizes.
"""

import io
import json
import operator
import zipfile
from typing import Any

import torch
from torch import Tensor
from torch._export.serde import serialize
from torch.export import Dim, ExportedProgram

from tenon._runtime import Error
from tenon._torch import guards
from tenon._torch.nodes import FRAME

OPERATORS = "add sub mul floordiv truediv mod neg pos eq ne lt le gt ge and_ or_ getitem"
FUNCTIONS = guards.FUNCTIONS | {
    f"_operator.{name}": getattr(operator, name) for name in OPERATORS.split()
}
ENUMERATIONS = {
    "as_scalar_type": serialize._SERIALIZE_TO_TORCH_DTYPE,
    "as_layout": serialize._SERIALIZE_TO_TORCH_LAYOUT,
    "as_memory_format": serialize._SERIALIZE_TO_TORCH_MEMORY_FORMAT,
}
POSITIONAL = 1


def exported_from(contents: bytes) -> ExportedProgram:
    archive = zipfile.ZipFile(io.BytesIO(contents))
    (root,) = (
        name.removesuffix("archive_format")
        for name in archive.namelist()
        if name.endswith("/archive_format") and name.count("/") == 1
    )
    names = [
        name
        for name in archive.namelist()
        if name.startswith(f"{root}models/") and name.endswith(".json")
    ]
    if len(names) != 1:
        raise Error(f"the archive holds {len(names)} exported programs, and Tenon reads one")
    if archive.read(f"{root}byteorder") != b"little":
        raise Error("the archive is from a big-endian machine")
    program = json.loads(archive.read(names[0]))
    stem = names[0].removeprefix(f"{root}models/").removesuffix(".json")
    tensors: dict[str, Tensor] = {}
    for kind in "weights", "constants":
        tensors |= _read_tensors(archive, f"{root}data/{kind}/", f"{stem}_{kind}_config.json")

    model = _Interpreter(program["graph_module"], program["guards_code"], tensors)
    examples, dynamic_shapes = {}, {}
    for name, description in model.inputs.items():
        sizes = description["sizes"]
        shape = [
            _only(size["as_expr"]["hint"]) if "as_expr" in size else size["as_int"]
            for size in sizes
        ]
        examples[name] = torch.empty(shape, dtype=_dtype_of(description))
        dynamic_shapes[name] = [_dim_of(size, program["range_constraints"]) for size in sizes]
    with torch.fx.traceback.preserve_node_meta():
        return torch.export.export(model, (), examples, dynamic_shapes={"inputs": dynamic_shapes})


def _only(union: dict[str, Any]) -> Any:
    (value,) = union.values()
    return value


def _dtype_of(description: dict[str, Any]) -> torch.dtype:
    return ENUMERATIONS["as_scalar_type"][description["dtype"]]


def _dim_of(size: dict[str, Any], ranges: dict[str, Any]) -> Any:
    if "as_expr" not in size:
        return Dim.STATIC
    formula = size["as_expr"]["expr_str"]
    own = (x for name, x in ranges.items() if formula.startswith(f"Symbol('{name}'"))
    bounds: dict[str, int] = next(own, {})
    return Dim.DYNAMIC(min=bounds.get("min_val"), max=bounds.get("max_val"))


def _read_tensors(archive: zipfile.ZipFile, folder: str, index: str) -> dict[str, Tensor]:
    tensors, memories = {}, {}
    for name, entry in json.loads(archive.read(folder + index))["config"].items():
        if entry["use_pickle"]:
            raise Error(
                f"{name} is stored as a pickle, which can run code, so Tenon never loads one"
            )
        description, path = entry["tensor_meta"], folder + entry["path_name"]
        if path not in memories:
            data = bytearray(archive.read(path))
            memories[path] = (
                torch.frombuffer(data, dtype=torch.uint8)
                if data
                else torch.empty(0, dtype=torch.uint8)
            )
        shape, strides = (list(map(_only, description[key])) for key in ("sizes", "strides"))
        elements = memories[path].view(_dtype_of(description))
        tensors[name] = elements.as_strided(shape, strides, _only(description["storage_offset"]))
    return tensors


class _Interpreter(torch.nn.Module):  # type: ignore[misc]
    """The saved graph as a model, to be exported again."""

    def __init__(
        self, module: dict[str, Any], conditions: list[str], tensors: dict[str, Tensor]
    ) -> None:
        super().__init__()
        self._conditions, self._names = conditions, _input_names(module)
        self._graph, self._outputs = module["graph"], module["signature"]["output_specs"]
        self.inputs: dict[str, Any] = {}
        # The buffer of each of the graph's other inputs, and the input of each name in the model.
        self._buffer_of: dict[str, str] = {}
        self._input_of: dict[str, str] = {}
        for spec in module["signature"]["input_specs"]:
            ((kind, details),) = spec.items()
            if kind == "user_input" and "as_tensor" in details["arg"]:
                name = details["arg"]["as_tensor"]["name"]
                self.inputs[self._names[name]] = self._graph["tensor_values"][name]
            elif kind in ("parameter", "buffer", "tensor_constant"):
                name, buffer = details[f"{kind}_name"], f"buffer{len(self._buffer_of)}"
                self.register_buffer(buffer, tensors[name])
                self._buffer_of[details["arg"]["name"]] = buffer
                self._input_of[name] = details["arg"]["name"]
            elif kind != "constant_input" and details.get("arg") != {"as_none": True}:
                raise Error(f"the model has an input that is no tensor: {json.dumps(spec):.100}")
        if not all(name.isidentifier() for name in self.inputs):
            raise Error(f"an input's name is no identifier: {list(self.inputs)!r:.100}")

    def forward(self, **inputs: Tensor) -> list[Any]:
        sizes: dict[str, Any] = {}
        for name, tensor in inputs.items():
            for size, description in zip(tensor.shape, self.inputs[name]["sizes"], strict=True):
                if "as_expr" in description:
                    torch._check(size == sizes.setdefault(description["as_expr"]["expr_str"], size))
        guards.assume(self._conditions, inputs)
        values = {own: inputs[name] for own, name in self._names.items() if name in inputs}
        values |= {name: getattr(self, buffer) for name, buffer in self._buffer_of.items()}
        results = []
        for value, spec in zip(_run(self._graph, values), self._outputs, strict=True):
            ((kind, details),) = spec.items()
            if kind == "user_output":
                results.append(value)
            else:
                written = (
                    details.get("user_input_name")
                    or self._input_of[details[kind.replace("mutation", "name")]]
                )
                values[written].copy_(value)
        return results


def _input_names(module: dict[str, Any]) -> dict[str, str]:
    """By the names of their placeholders."""

    def leaf_count(tree: dict[str, Any]) -> int:
        return sum(map(leaf_count, tree["children_spec"])) if tree["type"] else 1

    call = module["module_call_graph"][0]["signature"]
    _version, tree = json.loads(call["in_spec"])
    trees = [each for kind in tree["children_spec"] for each in kind["children_spec"]]
    counts = [leaf_count(each) if each["type"] else None for each in trees]
    placeholders = [
        details.get("name") or details["arg"].get("as_tensor", {}).get("name", "")
        for spec in module["signature"]["input_specs"]
        for kind, details in spec.items()
        if kind in ("user_input", "constant_input")
    ]
    parameters = zip(call["forward_arg_names"], counts, strict=True)
    return dict(zip(placeholders, guards.input_names(parameters, placeholders), strict=True))


def _run(graph: dict[str, Any], values: dict[str, Any]) -> list[Any]:
    for node in graph["nodes"]:
        operands = [(x, _argument(x["arg"], values)) for x in node["inputs"]]
        args = [value for x, value in operands if x["kind"] == POSITIONAL]
        kwargs = {x["name"]: value for x, value in operands if x["kind"] != POSITIONAL}
        # The ops that this records then have the model's own line.
        frames = FRAME.finditer(node["metadata"].get("stack_trace", ""))
        with torch.fx.traceback.annotate({"frames": "\n".join(frame[0] for frame in frames)}):
            results = _function(node["target"])(*args, **kwargs)
        outputs = node["outputs"]
        is_list = len(outputs) == 1 and "as_tensors" in outputs[0]
        if len(outputs) == 1 and (is_list or not isinstance(results, tuple | list)):
            results = [results]
        for output, result in zip(outputs, results if outputs else (), strict=True):
            _assign(output, result, values)
    return [_argument(output, values) for output in graph["outputs"]]


def _assign(output: Any, result: Any, values: dict[str, Any]) -> None:
    if isinstance(output, list):
        for each, value in zip(output, result, strict=True):
            _assign(each, value, values)
    elif isinstance(output, dict):
        _assign(_only(output), result, values)
    elif isinstance(output, str):
        values[output] = result


def _argument(argument: dict[str, Any], values: dict[str, Any]) -> Any:
    ((kind, value),) = argument.items()
    if kind in ("name", "as_name"):
        return values[value]
    if kind in ENUMERATIONS:
        return ENUMERATIONS[kind][value]
    if kind in ("as_float", "as_floats"):  # JSON has infinities as text.
        return list(map(float, value)) if isinstance(value, list) else float(value)
    if kind == "as_none":
        return None
    if kind == "as_device":
        return torch.device(value["type"])
    if kind == "as_complex":
        return complex(float(value["real"]), float(value["imag"]))
    if kind == "as_graph":
        names = [_only(_only(x)) for x in value["graph"]["inputs"]]
        return lambda *inputs: tuple(_run(value["graph"], dict(zip(names, inputs, strict=True))))
    if isinstance(value, list):
        return [_argument(x, values) if isinstance(x, dict) else x for x in value]
    return _argument(value, values) if isinstance(value, dict) else value


def _without_gradients(is_enabled: bool, body: Any, *inputs: Any) -> Any:
    return body(*inputs)


def _with_autocast(
    device: str, dtype: Any, is_enabled: bool, caches: bool, body: Any, *inputs: Any
) -> Any:
    with torch.autocast(device, dtype, is_enabled, caches):
        return body(*inputs)


FUNCTIONS["torch.ops.higher_order.wrap_with_set_grad_enabled"] = _without_gradients
FUNCTIONS["torch.ops.higher_order.wrap_with_autocast"] = _with_autocast
FUNCTIONS["torch.ops.higher_order.cond"] = torch.ops.higher_order.cond


def _function(target: str) -> Any:
    if target in FUNCTIONS:
        return FUNCTIONS[target]
    name, _, overload = target.removeprefix("torch.ops.aten.").partition(".")
    qualified = f"aten::{name}" + (f".{overload}" if overload != "default" else "")
    # TorchScript's ops share the namespace, and some of them write files. They have no kernel.
    is_atens = target.startswith("torch.ops.aten.") and torch._C._dispatch_has_kernel(qualified)
    if not is_atens or name in ("from_file", "_print"):
        raise Error(f"cannot compile {target!r:.100}: Tenon has no rule for it")
    return getattr(getattr(torch.ops.aten, name), overload)
