"""Generates 64 greedy tokens with GPT-2. Tenon updates the keys and values where they lie."""

import sys
from typing import Any

import torch
from timing import print_times
from transformers import AutoModelForCausalLM, AutoTokenizer, StaticCache

NAME, COUNT = "openai-community/gpt2", 64

model = AutoModelForCausalLM.from_pretrained(NAME).eval()
tokenizer = AutoTokenizer.from_pretrained(NAME)
prompt = tokenizer(" ".join(sys.argv[1:]) or "A compiler is", return_tensors="pt").input_ids
config = model.config
cache = StaticCache(config, max_cache_len=prompt.shape[1] + COUNT)
cache.early_initialization(1, config.n_head, config.n_embd // config.n_head, model.dtype, "cpu")


def next_token(tokens: Any) -> Any:
    return model(tokens, cache=cache, logits_to_keep=1).logits.argmax(-1)


def generate(step: Any) -> list[int]:
    cache.reset()
    tokens = [prompt]
    for _ in range(COUNT):
        tokens.append(step(tokens[-1]))
    return [int(token) for token in tokens[1:]]


live = torch.compile(next_token, backend="tenon", fullgraph=True)
frozen = torch.compile(next_token, backend="tenon", fullgraph=True, options={"freeze": True})

with torch.no_grad():
    theirs = model.generate(prompt, do_sample=False, max_new_tokens=COUNT)[0, prompt.shape[1] :]
    print(tokenizer.decode([*prompt[0], *generate(live)]))
    if any(generate(ours)[: len(theirs)] != theirs.tolist() for ours in (live, frozen)):
        sys.exit(f"error: PyTorch goes on with: {tokenizer.decode(theirs)}")
    print_times(
        rounds=3,
        eager=lambda: generate(next_token),
        tenon=lambda: generate(live),
        frozen=lambda: generate(frozen),
    )
