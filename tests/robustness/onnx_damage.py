"""ONNX's node tests as seeds, and damage that leaves a protocol buffer whole to reach the rules."""

import functools
import warnings

import onnx
from onnx.backend.test.loader import load_model_tests

from onnx_helpers import model_of

LARGEST_SEED = 4096


@functools.cache
def models():
    """A test's small inputs become weights, so that it compiles without being given values."""
    with warnings.catch_warnings(action="ignore"):
        cases = load_model_tests(kind="node")
    for case in cases:
        for port, value in zip(case.model.graph.input, case.data_sets[0][0], strict=True):
            if getattr(value, "dtype", None) == "i8" and value.size <= 16:
                case.model.graph.initializer.append(onnx.numpy_helper.from_array(value, port.name))
    function = (
        '<domain: "local", opset_import: ["": 21]> F<a>(x) => (y) { y = Elu<alpha: float = @a>(x) }'
    )
    call = model_of("(float[n] x) => (float[n] y) { y = local.F<a = 2.0>(x) }", functions=function)
    files = [model.SerializeToString() for model in (call, *(case.model for case in cases))]
    return [file for file in files if len(file) <= LARGEST_SEED]


def fields(message):
    """Each integer and name, as a message, a field's name, an index or None, and the value."""
    for field, value in message.ListFields():
        elements = enumerate(value) if field.is_repeated else [(None, value)]
        for index, element in elements:
            if field.message_type:
                yield from fields(element)
            elif isinstance(element, int | str) and not field.enum_type:
                yield message, field.name, index, element


def damage_field(file, rng, numbers):
    model = onnx.ModelProto.FromString(file)
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.INT64 and tensor.HasField("raw_data"):
            tensor.int64_data.extend(onnx.numpy_helper.to_array(tensor).flat)
            tensor.ClearField("raw_data")
    places = list(fields(model.graph))
    message, name, index, old = rng.choice(places)
    if name == "dim_value" and rng.random() < 0.3:
        message.dim_param = rng.choice("mn")
    elif index is not None and rng.random() < 0.2:
        del getattr(message, name)[index]
    else:
        if name == "op_type":
            new = onnx.ModelProto.FromString(rng.choice(models())).graph.node[0].op_type
        elif isinstance(old, str):
            new = rng.choice([value for *_, value in places if isinstance(value, str)] + [""])
        else:
            new = rng.randrange(30) if name.endswith("type") else rng.choice(numbers)
        if index is None:
            setattr(message, name, new)
        else:
            getattr(message, name)[index] = new % 128 if name[:5] in ("int32", "uint6") else new
    return model.SerializeToString()
