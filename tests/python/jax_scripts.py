"""Runs JAX scripts. JAX chooses its platforms once, so each has its own process."""

import os
import subprocess
import sys
import textwrap

PRELUDE = "import jax, jax.numpy as jnp, numpy as np, pytest\n"


def python(*arguments, platforms, **variables):
    environment = os.environ | {"JAX_PLATFORMS": platforms} | variables
    process = subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True, timeout=300
    )
    assert process.returncode == 0, process.stderr
    return process


def run_script(folder, body, platforms="tenon", **variables):
    path = folder / "script.py"
    path.write_text(PRELUDE + textwrap.dedent(body).lstrip())
    return python(path, platforms=platforms, **variables)
