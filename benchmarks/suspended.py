"""An engine in a process of its own, so that its spinning threads cannot slow another engine."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from typing import Any, cast

SPAWN = multiprocessing.get_context("spawn")


class Server:
    """It runs only while it is asked."""

    def __init__(self, serve: Callable[..., None], *arguments: object) -> None:
        """`serve` takes a pipe after its arguments. It sends its `greeting`, and then answers."""
        self.pipe, child = SPAWN.Pipe()
        self.process = SPAWN.Process(target=serve, args=(*arguments, child))
        self.process.start()
        self.pid = cast(int, self.process.pid)
        child.close()
        self.greeting = self.pipe.recv()
        os.kill(self.pid, signal.SIGSTOP)

    def ask(self, question: object) -> Any:
        os.kill(self.pid, signal.SIGCONT)
        self.pipe.send(question)
        answer = self.pipe.recv()
        os.kill(self.pid, signal.SIGSTOP)
        return answer
