"""Registers Tenon's PJRT plugin. JAX finds this module by its entry point."""

from pathlib import Path
from typing import Any, NoReturn

from jax._src import callback, debugging, xla_bridge
from jax._src.interpreters import mlir
from jax._src.lax import linalg

from tenon._runtime import Error

PLATFORM = "tenon"
CALLBACKS: dict[str, Any] = {
    "jax.debug.print": debugging.debug_print_p,
    "jax.debug.callback": debugging.debug_callback_p,
    "jax.pure_callback": callback.pure_callback_p,
    "jax.experimental.io_callback": callback.io_callback_p,
}


def initialize() -> None:
    # JAX would warn of an experimental platform in every script, also in those that use another.
    xla_bridge._nonexperimental_plugins.add(PLATFORM)
    # The priority is below that of JAX's own CPU, which stays the default.
    library = Path(__file__).parent / "lib" / "libtenon-pjrt.so"
    xla_bridge.register_plugin(PLATFORM, priority=-100, library_path=str(library))
    mlir._platforms_with_donation.append(PLATFORM)

    # Tenon has the LAPACK calls that JAX uses on a CPU.
    rules: Any = mlir._platform_specific_lowerings
    factorisations = {id(value) for value in vars(linalg).values()}
    rules[PLATFORM].update({p: rule for p, rule in rules["cpu"].items() if id(p) in factorisations})

    for name, primitive in CALLBACKS.items():

        def refuse(*args: object, name: str = name, **kwargs: object) -> NoReturn:
            raise Error(f"{name} is not supported: a Tenon program cannot call back into Python")

        mlir.register_lowering(primitive, refuse, platform=PLATFORM)
