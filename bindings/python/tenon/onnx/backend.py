"""A back end for `onnx.backend.test`. Unlike the rest of Tenon, it needs the `onnx` package."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx.backend.base import Backend, BackendRep

from tenon._runtime import Error
from tenon.onnx._session import InferenceSession

Inputs = Sequence[ArrayLike] | Mapping[str, ArrayLike] | np.ndarray


class PreparedModel(BackendRep):  # type: ignore[misc]
    def __init__(self, session: InferenceSession) -> None:
        self._session = session

    def run(self, inputs: Inputs, **_: Any) -> tuple[np.ndarray, ...]:
        """`inputs` are in the graph's order, or by name."""
        if isinstance(inputs, np.ndarray):
            inputs = [inputs]
        if not isinstance(inputs, Mapping):
            names = [each.name for each in self._session.get_inputs()]
            if len(names) != len(inputs):
                raise Error(f"expected {len(names)} inputs, given {len(inputs)}")
            inputs = dict(zip(names, inputs, strict=True))
        return tuple(self._session.run(None, inputs))


class TenonBackend(Backend):  # type: ignore[misc]
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> PreparedModel:
        """`options` are those of `tenon.compile`."""
        if not cls.supports_device(device):
            raise Error(f"Tenon runs ONNX models on the CPU, not on {device}")
        # ONNX's runner passes a test's tolerances along.
        options = {name: value for name, value in options.items() if name not in ("rtol", "atol")}
        return PreparedModel(InferenceSession(model.SerializeToString(), **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Sequence[ArrayLike],
        device: str = "CPU",
        outputs_info: object = None,
        **options: Any,
    ) -> tuple[np.ndarray, ...]:
        arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        declared = [
            onnx.helper.make_tensor_value_info(
                name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
            for name, array in arrays.items()
        ]
        outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
        newest = 1 if node.domain else onnx.defs.onnx_opset_version()
        opset = onnx.helper.make_opsetid(node.domain, options.pop("opset_version", newest))
        graph = onnx.helper.make_graph([node], "node", declared, outputs)
        model = onnx.helper.make_model(graph, opset_imports=[opset])
        return cls.prepare(model, device, **options).run(arrays)


# ONNX's runner takes a module as the back end.
is_compatible = TenonBackend.is_compatible
prepare = TenonBackend.prepare
run_model = TenonBackend.run_model
run_node = TenonBackend.run_node
supports_device = TenonBackend.supports_device
