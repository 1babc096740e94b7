"""`damage.py COUNT [FIRST]`: that many damaged programs and models. None may crash or hang."""

import ctypes
import json
import math
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import onnx_damage
import seeds
import tenon
from isolated import isolated

XXH3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
XXH3.argtypes, XXH3.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_uint64
NUMBERS = [
    0,
    1,
    -1,
    2,
    3,
    7,
    64,
    255,
    65536,
    2**31 - 1,
    -(2**31),
    2**32,
    2**55,
    2**63 - 1,
    -(2**63),
]
TOKEN = re.compile(rb"-?\d+|(?<=\dx)\w+(?=>)|%\w+|[a-zA-Z_][\w.]*")
MOST_MEMORY = 4 << 20
FINDINGS = Path("build/findings")


def damage_bytes(data, rng, span):
    """As disks, networks and editors do, within the first `span` bytes."""
    at, length = rng.randrange(min(span, len(data))), rng.choice([1, 1, 2, 4, 8, 64, 512])
    head, old, tail = data[:at], data[at : at + length], data[at + length :]
    return rng.choice(
        [
            head,
            head + tail,
            head + old + old + tail,
            data.replace(b"\n", b"\r\n"),
            head + bytes(len(old)) + tail,
            head + rng.randbytes(len(old)) + tail,
            *[head + bytes([old[0] ^ 1 << rng.randrange(8)]) + data[at + 1 :]] * 4,
            *[
                head
                + (rng.choice(NUMBERS) % 2**64).to_bytes(8, "little")[: len(old)]
                + old[8:]
                + tail
            ]
            * 2,
        ]
    )


def damage_text(text, rng):
    """Leaves the syntax whole, so that the damage reaches the verifiers and the passes."""
    tokens = list(TOKEN.finditer(text))
    old = rng.choice(tokens)
    if old[0][-1:].isdigit() and old[0][:1] in b"-0123456789":
        new = str(rng.choice(NUMBERS)).encode()
    else:
        alike = [
            t[0]
            for t in tokens
            if (t[0][:1] == b"%", b"." in t[0]) == (old[0][:1] == b"%", b"." in old[0])
        ]
        new = rng.choice(alike)
    if rng.random() < 0.4:  # Everywhere, as a size or a type that is consistently wrong.
        return TOKEN.sub(lambda token: new if token[0] == old[0] else token[0], text)
    return text[: old.start()] + new + text[old.end() :]


def run(program, contents):
    # Damage may well give a valid loop that never ends.
    if b"while" not in contents and b"Loop" not in contents and program.ranks == 1:
        shapes = [
            [3 if isinstance(size, str) else size for size in x.shape] for x in program.inputs
        ]
        # A program with symbols checks its limit on memory only once it has the shapes.
        if sum(map(math.prod, shapes)) <= MOST_MEMORY:
            program(
                *(np.ones(shape, x.dtype) for shape, x in zip(shapes, program.inputs, strict=True))
            )


def try_program(path, is_changed, is_forged):
    try:
        program = tenon.load(
            path, native=not is_forged, verify=not is_forged, max_memory=MOST_MEMORY
        )
        if is_changed and not is_forged:
            return "accepted although damaged"
        run(program, b"")
    except tenon.Error as error:
        return "refused" if str(error) else "refused without a cause"
    return "ran"


def try_model(path, target):
    try:
        program = tenon.compile(path, target=target)
        if not getattr(program, "reason", ""):
            program.save(saved := path.with_suffix(".tenon"))
            run(tenon.load(saved, max_memory=MOST_MEMORY), path.read_bytes())
    except tenon.Error as error:
        return "refused" if str(error) else "refused without a cause"
    return "ran"


def described(image, path):
    path.write_bytes(image)
    return json.loads(subprocess.check_output(["tenon", "inspect", "--json", path]))


def damaged_programs(numbers, path):
    """Half are forged: given a valid checksum again, and loaded without native code."""
    count = min(len(numbers) // 10 + 1, 60)
    images = [*seeds.library_programs(count), *seeds.native_programs(count, path.parent)]
    facts = [described(image, path) for image in images]
    for number in numbers:
        rng = random.Random(number)
        image, about = rng.choice(list(zip(images, facts, strict=True)))
        head = len(image) - about["weights_bytes"]
        is_forged = number % 2 == 0 and "cpu" not in about and "WhileOp" not in str(about)
        data = damage_bytes(
            image, rng, len(image[: head - 8].rstrip(b"\0")) if is_forged else len(image)
        )
        if is_forged and len(data) == len(image):
            data = data[: head - 8] + XXH3(data, head - 8).to_bytes(8, "little") + data[head:]
        yield number, data, (try_program, path, data != image, is_forged)


def damaged_models(numbers, path):
    models = seeds.models(min(len(numbers) // 10 + 1, 150))
    for number in numbers:
        rng = random.Random(number)
        data = rng.choice(models)
        is_text = b"\0" not in data and rng.random() < 0.85
        for _ in range(rng.choice([1, 1, 2]) if is_text else 1):
            data = damage_text(data, rng) if is_text else damage_bytes(data, rng, len(data))
        yield number, data, (try_model, path, rng.choice(["cpu", "ttnn"]))


def damaged_onnx(numbers, path):
    for number in numbers:
        rng = random.Random(number)
        data = rng.choice(onnx_damage.models())
        if rng.random() < 0.15:
            data = damage_bytes(data, rng, len(data))
        else:
            for _ in range(rng.choice([1, 1, 2])):
                data = onnx_damage.damage_field(data, rng, NUMBERS)
        yield number, data, (try_model, path, "cpu")


def main(count, first=0):
    findings = 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "damaged")
        kinds = {"programs": damaged_programs, "models": damaged_models, "onnx": damaged_onnx}
        for kind, cases in kinds.items():
            outcomes = Counter()
            for number, data, call in cases(range(first, first + count), path):
                path.write_bytes(data)
                outcomes[outcome := isolated(*call, seconds=20)] += 1
                if outcome not in ("ran", "refused"):
                    findings += 1
                    FINDINGS.mkdir(parents=True, exist_ok=True)
                    (kept := FINDINGS / f"{kind}{number}").write_bytes(data)
                    print(f"{kept}: {outcome}", flush=True)
            print(f"{count} damaged {kind}: {dict(outcomes)}", flush=True)
    return findings > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
