"""Streams the answer to a question from the folder that export.py wrote. It needs no PyTorch."""

import argparse
import json
import sys
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, decoders

import tenon

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("question", nargs="?", default="What does a compiler do?")
parser.add_argument("--temperature", type=float, default=0.4, help="0 takes the likeliest token")
parser.add_argument("--most-tokens", type=int, default=200)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
random = np.random.default_rng(args.seed)


def sample(logits: NDArray[np.float32], top: int = 40) -> int:
    """Draws one of the likeliest tokens. Gumbel noise makes the largest score a fair draw."""
    likeliest = np.argpartition(logits, -top)[-top:]
    scores = logits[likeliest] + args.temperature * random.gumbel(size=top)
    return int(likeliest[scores.argmax()])


settings = json.loads((args.folder / "chat.json").read_text())
tokenizer = Tokenizer.from_file(str(args.folder / "tokenizer.json"))
text = settings["template"].replace("{question}", args.question)
tokens = tokenizer.encode(text, add_special_tokens=False).ids

times = [time.perf_counter()]
session = tenon.load(args.folder / "lm.tenon").session()
stream = decoders.DecodeStream(skip_special_tokens=True)
for _ in range(args.most_tokens):
    logits = session(np.array([tokens], np.int64))
    tokens = [sample(logits[0])]
    times.append(time.perf_counter())
    if tokens == [settings["end"]]:
        break
    print(stream.step(tokenizer, tokens[0]) or "", end="", flush=True)

print()
if len(times) > 2:
    first, rate = times[1] - times[0], (len(times) - 2) / (times[-1] - times[1])
    print(f"The first token took {first:.2f} s, then {rate:.0f} came a second.", file=sys.stderr)
