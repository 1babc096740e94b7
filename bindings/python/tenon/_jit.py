"""`tenon.jit`: JAX traces and lowers a function, and Tenon compiles and runs it."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tenon._axes import (
    DynamicAxes,
    OpenShapes,
    check_axes,
    check_constraints,
    describe,
    open_shapes,
    sizes_of_symbols,
    warn_of_fixed_shapes,
)
from tenon._comparisons import are_nonzero, assumed_nonzero
from tenon._compile import compile
from tenon._dynamic import DynamicProgram
from tenon._jax import collect_callbacks
from tenon._memo import Memo
from tenon._options import parse_options
from tenon._runtime import Error

Function = Callable[..., Any]
Run = Callable[[list[Any]], Any]


def jit(
    function: Function | None = None,
    /,
    *,
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
    donate_argnums: int | Iterable[int] = (),
    donate_argnames: str | Iterable[str] = (),
    dynamic_axes: DynamicAxes | None = None,
    constraints: Sequence[str] = (),
    **options: Any,
) -> Function:
    """Like `jax.jit`: pytrees in and out, and one compile for each signature.

    Results are NumPy arrays. Arrays that `function` closes over become weights. `options` are
    the compiler's, such as `exact` and `weight_type`.

    `dynamic_axes` maps an argument's position or name to `{axis: symbol}`. One compile then serves
    every size of those axes, and axes with the same symbol must be equal. `constraints` are what
    JAX may assume of the symbols, such as `"length <= 512"`.
    """
    if options:
        parse_options(options)
    if constraints:
        check_constraints(constraints, dynamic_axes or {})

    def decorate(function: Function) -> Function:
        static = _select(function, static_argnums, static_argnames)
        donated = _select(function, donate_argnums, donate_argnames)
        axes = {
            alias: check_axes(key, symbols)
            for key, symbols in (dynamic_axes or {}).items()
            for alias in _select(function, *(([key], ()) if isinstance(key, int) else ((), [key])))
        }
        if static & axes.keys():
            raise Error("an argument cannot be static and have dynamic axes")
        cached = _cached(function, static, donated, axes, tuple(constraints), options)
        return functools.wraps(function)(cached)

    return decorate if function is None else decorate(function)


def _select(
    function: Function, numbers: int | Iterable[int], names: str | Iterable[str]
) -> set[int | str]:
    """The position and the name of each chosen parameter, since a call may use either."""
    chosen: set[int | str] = set()
    for keys in numbers, names:
        chosen.update([keys] if isinstance(keys, int | str) else keys)
    if not chosen:
        return chosen
    parameters = inspect.signature(function).parameters.values()
    positional = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    kinds = {p.kind for p in parameters}
    for key in chosen:
        if isinstance(key, str):
            exists = inspect.Parameter.VAR_KEYWORD in kinds or any(
                p.name == key for p in parameters
            )
        else:
            exists = inspect.Parameter.VAR_POSITIONAL in kinds or -len(positional) <= key < len(
                positional
            )
        if not exists:
            raise Error(
                f"the function has no parameter {key!r} to make static, to donate or to give axes"
            )
    for index, name in enumerate(positional):
        if chosen & {index, index - len(positional), name}:
            chosen |= {index, name}
    return chosen


def _cached(
    function: Function,
    static: set[int | str],
    donated: set[int | str],
    axes: DynamicAxes,
    constraints: Sequence[str],
    options: dict[str, Any],
) -> Function:
    try:
        import jax
    except ImportError as error:
        raise Error("tenon.jit needs JAX: pip install jax") from error

    # The run is None where JAX cannot trace the function with symbols. With it come differences of
    # sizes, which the trace has assumed not to be zero.
    runs: Memo[Any, tuple[Run | None, list[Any]]] = Memo()

    def call(*args: Any, **kwargs: Any) -> Any:
        arguments: dict[Any, Any] = dict(enumerate(args)) | dict(sorted(kwargs.items()))
        traced = [key for key in arguments if key not in static]
        leaves, tree = jax.tree.flatten([arguments[key] for key in traced])
        if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
            return function(*args, **kwargs)  # An enclosing transformation is tracing this call.

        def flat_function(*leaves: Any) -> Any:
            values = arguments | dict(zip(traced, jax.tree.unflatten(tree, leaves), strict=True))
            return function(
                *map(values.get, range(len(args))), **{key: values[key] for key in kwargs}
            )

        fixed = tuple((key, type(x), x) for key, x in arguments.items() if key in static)

        def owners() -> list[int | str]:
            """The argument that holds each leaf."""
            return [key for key in traced for _ in jax.tree.leaves(arguments[key])]

        def find(shapes: OpenShapes | None) -> Run | None:
            try:
                types: Any = tuple(map(jax.typeof, leaves))
                if shapes:
                    types = shapes, tuple((each.dtype, each.weak_type) for each in types)
                signature = (tree, types, fixed, tuple(traced), jax.enable_x64.value)
                known = runs.get(signature)
            except (TypeError, OverflowError) as error:
                raise Error(
                    f"expected arrays, and static arguments that can be hashed: {error}"
                ) from None
            run, nonzero = known or runs.build_once(signature, lambda: build(shapes))
            if shapes and nonzero and not are_nonzero(nonzero, sizes_of_symbols(leaves, shapes)):
                return None
            return run

        def build(shapes: OpenShapes | None) -> tuple[Run | None, list[Any]]:
            donate = [f"arg{index}" for index, key in enumerate(owners()) if key in donated]
            settings = options | {"donate": donate}
            if not shapes:
                return _compile(flat_function, leaves, settings, is_symbolic=False), []
            inputs = describe(leaves, shapes, constraints)
            with assumed_nonzero() as nonzero:
                return _compile(flat_function, inputs, settings, is_symbolic=True), nonzero

        shapes = open_shapes(owners(), leaves, axes) if axes else None
        run = (find(shapes) if shapes else None) or find(None)
        assert run is not None
        return run(leaves)

    return call


def _lower(
    function: Function, inputs: list[Any], is_symbolic: bool
) -> tuple[Any, Any, str, list[Function]]:
    """The jaxpr, the tree of its results, a module of inputs and then constants, its callbacks."""
    import jax

    closed, results = jax.make_jaxpr(function, return_shape=True)(*inputs)
    if any(isinstance(constant, jax.core.Tracer) for constant in closed.consts):
        raise Error("the function closes over a traced value; pass it as an argument")

    # As arguments, the captured arrays reach the compiler without being printed and parsed.
    def main(inputs: list[Any], captured: list[Any]) -> Any:
        return jax.core.eval_jaxpr(closed.jaxpr, captured, *inputs)

    jitted = jax.jit(main, keep_unused=True)
    own_call = jax.export.DisabledSafetyCheck.custom_call("tenon.callback")
    with collect_callbacks() as callbacks:
        if is_symbolic:
            export = jax.export.export(jitted, platforms=["cpu"], disabled_checks=[own_call])
            text = export(inputs, closed.consts).mlir_module()
        else:
            text = jitted.lower(inputs, closed.consts).as_text()
    return closed, jax.tree.structure(results), text, callbacks


def _compile(
    function: Function, inputs: list[Any], options: dict[str, Any], is_symbolic: bool
) -> Run | None:
    import jax

    try:
        closed, result_tree, text, callbacks = _lower(function, inputs, is_symbolic)
    except Exception as error:  # JAX has many types of error for a size that it must know.
        if not is_symbolic or isinstance(error, Error):
            raise
        cause = str(error).partition("\n")[0]
        warn_of_fixed_shapes(f"JAX cannot trace it with dynamic axes: {cause}")
        return None
    weights = {
        f"arg{index}": _to_array(jax.typeof(constant).dtype)(constant)
        for index, constant in enumerate(closed.consts, len(inputs))
    }
    program = compile(text, weights, **options)
    if isinstance(program, DynamicProgram) and program.reason:
        warn_of_fixed_shapes(program.reason)
    to_arrays = [_to_array(aval.dtype) for aval in closed.in_avals]
    keys = [(i, aval.dtype) for i, aval in enumerate(closed.out_avals) if _is_key(aval.dtype)]

    # The program finds its callbacks for as long as `kept` holds them.
    def run(leaves: list[Any], kept: object = callbacks) -> Any:
        results = program(*(convert(leaf) for convert, leaf in zip(to_arrays, leaves, strict=True)))
        results = list(results) if isinstance(results, tuple) else [results]
        for index, dtype in keys:
            results[index] = jax.random.wrap_key_data(results[index], dtype=dtype)
        return jax.tree.unflatten(result_tree, results)

    return run


def _is_key(dtype: Any) -> bool:
    import jax

    return jax.numpy.issubdtype(dtype, jax.dtypes.prng_key)


def _to_array(dtype: Any) -> Function:
    """Converts a value as JAX does, which has 64-bit types only under `jax_enable_x64`."""
    import jax

    return jax.random.key_data if _is_key(dtype) else functools.partial(np.asarray, dtype=dtype)
