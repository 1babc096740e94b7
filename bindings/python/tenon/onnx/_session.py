"""`InferenceSession`, and the types that it takes and gives."""

import contextlib
import enum
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from tenon._compile import compile, read_model
from tenon._kept import KeptFile
from tenon._libraries import require_compiler
from tenon._options import OptionValue
from tenon._runtime import Error, set_thread_count

_PROVIDER = "CPUExecutionProvider"
_ERRORS_ONLY = 3


class GraphOptimizationLevel(enum.IntEnum):
    """`ORT_DISABLE_ALL` is Tenon's `exact`. The other levels are alike."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    """Tenon runs one kernel at a time, each on all threads."""

    ORT_SEQUENTIAL = 0


@dataclass(slots=True)
class SessionOptions:
    """Setting any other of ONNX Runtime's options raises an `AttributeError`.

    Attributes:
        intra_op_num_threads: The threads of all programs in the process. 0 leaves them as they are.
        inter_op_num_threads: As in ONNX Runtime, it has no effect on a sequential execution.
        log_severity_level: From 3 on, a compile shows no warnings.
    """

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    log_severity_level: int = 2
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL


@dataclass(frozen=True)
class NodeArg:
    """An input or an output. A dimension is a size, a name or `None`."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def get_available_providers() -> list[str]:
    return [_PROVIDER]


def get_device() -> str:
    return "CPU"


def _check_providers(
    providers: Sequence[str | tuple[str, object]], options: Sequence[object]
) -> None:
    """A provider's options are paired with its name, or are at its place in `options`."""
    chosen = dict((each, None) if isinstance(each, str) else each for each in providers)
    chosen.update(zip(list(chosen), options, strict=False))
    if _PROVIDER not in chosen:
        raise Error(f"Tenon has only the {_PROVIDER}, and none of {', '.join(chosen)}")
    if chosen[_PROVIDER]:
        raise Error(f"Tenon's {_PROVIDER} has no options")


class InferenceSession:
    """A compiled ONNX model. Any number of threads may run it.

    Attributes:
        program: What `tenon.compile` has given.
    """

    def __init__(
        self,
        path_or_bytes: str | bytes | PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[str | tuple[str, object]] | None = None,
        provider_options: Sequence[Mapping[str, object]] | None = None,
        **options: OptionValue,
    ) -> None:
        """`options` are those of `tenon.compile`, as in `weight_type="int8"`."""
        _check_providers(providers or [_PROVIDER], provider_options or [])
        self._options = sess_options or SessionOptions()
        source = Path(path_or_bytes) if isinstance(path_or_bytes, str) else path_or_bytes
        self._describe(source)

        if self._options.graph_optimization_level == GraphOptimizationLevel.ORT_DISABLE_ALL:
            options["exact"] = True
        is_quiet = self._options.log_severity_level >= _ERRORS_ONLY
        with warnings.catch_warnings(action="ignore") if is_quiet else contextlib.nullcontext():
            self.program = compile(source, **options)  # type: ignore[arg-type]
        if self._options.intra_op_num_threads:
            set_thread_count(self._options.intra_op_num_threads)

    def _describe(self, source: bytes | PathLike[str]) -> None:
        require_compiler()
        from tenon import _compiler

        kept = KeptFile.if_onnx(source)
        model, file_name = (kept.read(), kept.name) if kept else read_model(source)
        facts = _compiler.describe_onnx(model, file_name)
        self._inputs = [NodeArg(*each) for each in facts.pop("inputs")]
        self._outputs = [NodeArg(*each) for each in facts.pop("outputs")]
        self._metadata = ModelMetadata(**facts)
        self._input_names = {each.name for each in self._inputs}
        self._places = {each.name: place for place, each in enumerate(self._outputs)}

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        run_options: None = None,
    ) -> list[np.ndarray]:
        """Gives the outputs of these names, or else all."""
        if run_options is not None:
            raise Error("Tenon has no options for a run")
        if input_feed.keys() != self._input_names:
            expected = ", ".join(each.name for each in self._inputs)
            raise Error(f"expected the inputs {expected}, given {', '.join(input_feed)}")
        if unknown := [name for name in output_names or [] if name not in self._places]:
            raise Error(f"the model has no output {unknown[0]}, only {', '.join(self._places)}")
        results = self.program(*(_as_array(input_feed[x.name], x.type) for x in self._inputs))
        outputs = list(results) if isinstance(results, tuple) else [results]
        return [outputs[self._places[name]] for name in output_names] if output_names else outputs

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs)

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_providers(self) -> list[str]:
        return [_PROVIDER]

    def get_session_options(self) -> SessionOptions:
        return self._options


def _as_array(value: ArrayLike, declared: str) -> ArrayLike:
    """A list has no type of its own, and so takes the input's."""
    if not isinstance(value, list):
        return value
    element = declared.removeprefix("tensor(").removesuffix(")")
    return np.array(value, "float32" if element == "float" else element)
