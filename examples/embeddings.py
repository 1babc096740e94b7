"""Serves sentence embeddings from all-MiniLM-L6-v2's ONNX file, without PyTorch.

Each line of the standard input is a query, and the answer is the nearest of a few documents.
"""

import sys

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import tenon.onnx as onnxruntime  # The one line that differs from a program for ONNX Runtime.

NAME = "Xenova/all-MiniLM-L6-v2"
DOCUMENTS = [
    "The joiner cut a tenon on the end of the rail.",
    "Interest rates rose again on Thursday.",
    "Simmer the lentils until they fall apart.",
    "The comet will not return for six thousand years.",
]

tokenizer = Tokenizer.from_file(hf_hub_download(NAME, "tokenizer.json"))
tokenizer.enable_padding()  # To the longest of each batch: one compile serves every size.
session = onnxruntime.InferenceSession(hf_hub_download(NAME, "onnx/model.onnx"))


def embed(sentences: list[str]) -> np.ndarray:
    """A unit vector for each: the direction of the sum over its tokens."""
    encodings = tokenizer.encode_batch(sentences)
    mask = np.array([each.attention_mask for each in encodings])
    feed = {
        "input_ids": np.array([each.ids for each in encodings]),
        "attention_mask": mask,
        "token_type_ids": np.zeros_like(mask),
    }
    (states,) = session.run(None, feed)
    sums = (states * mask[..., None]).sum(1)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


documents = embed(DOCUMENTS)
for query in sys.stdin:
    similarities = documents @ embed([query])[0]
    print(f"{similarities.max():.3f}  {DOCUMENTS[similarities.argmax()]}", flush=True)
