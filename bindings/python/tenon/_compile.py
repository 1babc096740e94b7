"""`tenon.compile`."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tenon._dynamic import DynamicProgram, ProgramForValues, Shapes, Values
from tenon._kept import KeptFile
from tenon._options import OptionValue, parse_options
from tenon._runtime import Error, Image, Program
from tenon._torch import read_archive

# One line that ends in an extension, without the braces that the text of every function has.
_FILE_NAME = re.compile(r"[^\n{}]+\.\w+")


class Request(NamedTuple):
    """Why a compile has given no program, and what it needs to know of the inputs."""

    reason: str
    # The label and the name of each.
    inputs: list[tuple[str, str]]
    # The labels of those whose values it needs. If there are none, it needs all shapes.
    needed_values: list[str]


# Compiles for some shapes and values, and may keep the other shapes open.
Run = Callable[[Shapes, Values, bool], Image | Request]


def compile(
    source: str | bytes | bytearray | PathLike[str],
    weights: Mapping[str, ArrayLike] | str | PathLike[str] | None = None,
    target: str = "cpu",
    exact: bool = False,
    *,
    entry: str = "",
    donate: Iterable[str] = (),
    shapes: Mapping[str, Sequence[int]] | None = None,
    local_shards: bool = False,
    **options: OptionValue,
) -> Program | DynamicProgram:
    """Compiles a model. Its arguments are named `argN`, or as the model names them.

    Args:
        source: The model's text or bytes, or its `pathlib.Path`.
        weights: Arguments that become constants, or a .safetensors or .npz file of them.
        target: "cpu" or "ttnn".
        exact: Leaves out the rewrites that change rounding.
        entry: The function to compile. By default `main`, or else the only public one.
        donate: Arguments whose arrays the program may overwrite.
        shapes: The shapes of arguments with `?` dimensions. Any left open may be of any size.
        local_shards: A `shard_map` takes and gives this rank's shards, not the whole tensors.
        options: The further options of `tenon compile`, as in `weight_type="int8"`.
    """
    chosen = parse_options({"target": target, "exact": exact, **options})  # Loads LLVM.
    from tenon import _compiler

    kept = KeptFile.if_onnx(source)
    model, file_name = (b"", kept.name) if kept else read_model(source)
    if _compiler.is_torch_archive(model):
        if weights:
            raise Error(f"{file_name} holds its own weights")
        text, weights, _ = read_archive(model, file_name)
        # The archive has no lines, and a failed check then names the line of the model's source.
        model, file_name = text.encode(), f"<{file_name}>"
    if isinstance(weights, str | PathLike):
        constants, stored = {}, _compiler.read_weights(weights)
    else:
        constants, stored = dict(weights or {}), _compiler.StoredWeights()
    donated = [donate] if isinstance(donate, str) else list(donate)
    fixed = dict(shapes or {})

    def run(shapes: Shapes, values: Values, keeps_open: bool) -> Image | Request:
        arguments = entry, donated, shapes, values, local_shards, keeps_open
        result = _compiler.compile(
            kept.read() if kept else model, file_name, chosen, constants, stored, *arguments
        )
        return result if isinstance(result, Image) else Request(*result)

    program = _as_program(run(fixed, {}, keeps_open=True), run, fixed, {})
    if isinstance(program, DynamicProgram) and program._may_compile:
        # Later compiles must see the weights as they are now.
        constants = {name: np.array(value) for name, value in constants.items()}
    return program


def compile_open(
    text: str,
    weights: dict[str, ArrayLike],
    donate: list[str],
    options: Mapping[str, OptionValue],
) -> Program | str:
    """One program for every size, or else the reason why there can be none."""
    chosen = parse_options(options)
    from tenon import _compiler

    stored = _compiler.StoredWeights()
    result = _compiler.compile(
        *read_model(text), chosen, weights, stored, "", donate, {}, {}, False, True
    )
    return Program(result) if isinstance(result, Image) else result[0]


def _as_program(
    result: Image | Request, run: Run, shapes: Shapes, values: Values
) -> Program | DynamicProgram:
    """What a compile for `shapes` and `values` has given, with `run` for those still to come."""
    general = None
    if isinstance(result, Image):
        general = Program(result)
        if not general._has_symbols:
            return general
        result = Request("", [(each.label, each.name) for each in general.inputs], [])
        if not general._has_assumptions:
            return DynamicProgram(result.inputs, general)
    reason, inputs, needed = result

    def for_values(seen: Values) -> Program | DynamicProgram:
        return _as_program(run(shapes, values | seen, True), run, shapes, values | seen)

    def for_shapes(seen: Shapes) -> Program | DynamicProgram:
        taken = {label for label, name in inputs if label in shapes or name in shapes}
        closed = {label: seen[label] for label in seen.keys() - taken} | shapes
        return _as_program(run(closed, values, False), run, closed, values)

    if needed:
        return ProgramForValues(inputs, needed, for_values, reason)
    return DynamicProgram(inputs, general, for_shapes, reason)


def read_model(source: object) -> tuple[bytes, str]:
    """The model, and what errors call it."""
    if isinstance(source, str):
        if _FILE_NAME.fullmatch(source):
            raise Error(f"a str is the model's text; to read a file, pass pathlib.Path({source!r})")
        return source.encode(errors="backslashreplace"), "<string>"
    if isinstance(source, bytes | bytearray):
        return bytes(source), "<bytes>"
    if not isinstance(source, PathLike):
        raise Error(
            f"expected a model as str, bytes or pathlib.Path, given {type(source).__name__}"
        )
    try:
        return Path(source).read_bytes(), fspath(source)
    except OSError as error:
        raise Error(f"cannot read {fspath(source)}: {error.strerror}") from None
