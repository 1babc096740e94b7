"""Registers Tenon's PJRT plugin. JAX finds this module by its entry point."""

import os
import re
from pathlib import Path
from typing import NoReturn

import jax
from jax._src import xla_bridge

from tenon._jax import PLATFORM, why_jax_is_unknown
from tenon._runtime import Error

# Below that of JAX's own CPU, which stays the default.
PRIORITY = -100


def initialize() -> None:
    if reason := why_jax_is_unknown():
        _register_refusal(reason)
        return
    from tenon._jax import callbacks, hooks

    # JAX would warn of an experimental platform in every script, also in those that use another.
    xla_bridge._nonexperimental_plugins.add(PLATFORM)
    library = Path(__file__).parents[1] / "lib" / "libtenon-pjrt.so"
    xla_bridge.register_plugin(
        PLATFORM,
        priority=PRIORITY,
        library_path=str(library),
        options=lambda: {"device_count": _device_count()},
    )
    hooks.install()
    callbacks.install()

    # JAX's callbacks and DLPack need its own CPU, and many libraries ask for it.
    platforms = (jax.config.values["jax_platforms"] or "").split(",")
    if PLATFORM in platforms and "cpu" not in platforms:
        jax.config.update("jax_platforms", ",".join([*platforms, "cpu"]))


def _register_refusal(reason: str) -> None:
    """Only a script that asks for the device then sees the error."""

    def refuse() -> NoReturn:
        raise Error(reason)

    xla_bridge.register_backend_factory(PLATFORM, refuse, priority=PRIORITY, fail_quietly=True)


def _device_count() -> int:
    """As many as JAX's own CPU has."""
    if (count := jax.config.values["jax_num_cpu_devices"]) > 0:
        return int(count)
    flags = os.environ.get("XLA_FLAGS", "")
    counts = re.findall(r"--xla_force_host_platform_device_count=(\d+)", flags)
    return int(counts[-1]) if counts else 1
