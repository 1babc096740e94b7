"""Embeds sentences with all-MiniLM-L6-v2."""

import sys
from typing import Any

import torch
from timing import print_times
from transformers import AutoModel, AutoTokenizer

NAME = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = sys.argv[1:] or [
    "The joiner cut a tenon on the end of the rail.",
    "A woodworker shaped the beam so that it would fit its mortise.",
    "Interest rates rose again on Thursday.",
]

model = AutoModel.from_pretrained(NAME).eval()
tokens = AutoTokenizer.from_pretrained(NAME)(SENTENCES, padding=True, return_tensors="pt")
live = torch.compile(model, backend="tenon", fullgraph=True)
frozen = torch.compile(model, backend="tenon", fullgraph=True, options={"freeze": True})


def embed(encoder: Any) -> Any:
    states = encoder(**tokens).last_hidden_state * tokens.attention_mask[..., None]
    return torch.nn.functional.normalize(states.sum(1))


with torch.no_grad():
    for sentence, similarity in zip(SENTENCES, embed(live) @ embed(live)[0], strict=True):
        print(f"{similarity:6.3f}  {sentence}")
    cosine = min(float((embed(ours) * embed(model)).sum(1).min()) for ours in (live, frozen))
    print(f"The least cosine with PyTorch's embeddings is {cosine:.7f}.")
    if not cosine >= 0.9999:
        sys.exit("error: that is too far")
    print_times(eager=lambda: embed(model), tenon=lambda: embed(live), frozen=lambda: embed(frozen))
