# The worker's loop. It runs after the other files, as one program, with a socket as standard input.
# A request is a line of JSON, and perhaps bytes. A reply is a line, which is empty unless it is an
# error, and perhaps bytes.
import json
import socket
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch
    from tt_layers import prepared
    from tt_movement import reshape
    from tt_tensors import WORKAROUNDS, download, from_bytes, open_device, upload

    import ttnn


def serve(request: dict[str, Any], payload: bytes, state: dict[Any, Any]) -> bytes:
    for dead in request.get("free", ()):
        # Another tensor may share its memory, so it goes with its last reference.
        prepared.pop(id(state.pop(dead, None)), None)
    if "type" in request:
        kind = getattr(torch, request["type"]["dtype"]), request["type"]["shape"]
    if request["do"] == "open":
        state["device"] = open_device()
    elif request["do"] == "close":
        ttnn.close_device(state["device"])
    elif request["do"] == "upload":
        state[request["id"]] = upload(from_bytes(payload, *kind), state["device"])
    elif request["do"] == "download":
        elements = download(state[request["id"]], *kind).contiguous().reshape(-1)
        return bytes(elements.view(torch.uint8).numpy())
    elif request["do"] == "compute":
        WORKAROUNDS.clear()
        WORKAROUNDS.update(request["workarounds"])
        names = {"device": state["device"]}
        for index, (number, shape) in enumerate(request["operands"]):
            names[f"x{index}"] = reshape(state[number], shape)
        state[request["id"]] = eval(request["expression"], globals(), names)
        # A reshaped operand is gone after this call.
        for index, (number, _) in enumerate(request["operands"]):
            if names[f"x{index}"] is not state[number]:
                prepared.pop(id(names[f"x{index}"]), None)
        # An error or a hang then belongs to this op.
        ttnn.synchronize_device(state["device"])
    return b""


def main() -> None:
    stream = socket.socket(fileno=sys.stdin.fileno()).makefile("rwb")
    state: dict[Any, Any] = {}
    for line in stream:
        request = json.loads(line)
        try:
            reply = b"\n" + serve(request, stream.read(request.get("bytes", 0)), state)
        except Exception as error:
            words = f"{type(error).__name__}: {error}".split("backtrace:")[0].split()
            reply = " ".join(words)[:600].encode(errors="replace") + b"\n"
        stream.write(reply)
        stream.flush()


main()
