"""Calls a function in a child process, so that a crash or a hang is a finding like any other."""

import multiprocessing
import signal
import warnings

# JAX warns of any fork, but no child uses it.
warnings.filterwarnings("ignore", r"os\.fork\(\) was called")


def isolated(function, *arguments, seconds=60):
    """What it returns, or else a string that says how it ended."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=lambda: theirs.send(function(*arguments)))
    child.start()
    theirs.close()
    try:
        return ours.recv() if ours.poll(seconds) else f"hung for {seconds} s"
    except EOFError:
        child.join()
        code = child.exitcode
        return f"crashed with {signal.Signals(-code).name}" if code < 0 else f"ended with {code}"
    finally:
        child.kill()
        child.join()
