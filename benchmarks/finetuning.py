"""Fine-tunes BERT-base on padded batches of changing length, in PyTorch.

A step is a forward pass with dropout, a backward pass and a fused AdamW update. Each engine has its
own copy of the model, and they take turns on each batch. Prints a JSON line with the mean time of a
step, over lengths that no engine has met before.
"""

import argparse
import copy
import json
import time
from collections.abc import Callable
from typing import Any

import torch
from transformers import BertConfig, BertForSequenceClassification

import tenon

Batch = dict[str, torch.Tensor]
ENGINES: dict[str, Callable[[Any], Any]] = {
    "torch_eager": lambda model: model,
    "torch_inductor": lambda model: torch.compile(model, dynamic=True),
    "tenon": lambda model: torch.compile(model, backend="tenon", dynamic=True),
}
BATCH, SHORTEST, LONGEST, WARM_UP_STEPS = 8, 16, 128, 2
TOLERANCE = 1e-3  # Of the largest magnitude among eager PyTorch's gradients.


def padded_batch(length: int) -> Batch:
    lengths = torch.randint(length // 2, length, (BATCH, 1))
    lengths[0] = length
    mask = (torch.arange(length) < lengths).long()
    tokens = torch.randint(1000, 20000, (BATCH, length)) * mask
    return {"input_ids": tokens, "attention_mask": mask, "labels": torch.randint(2, (BATCH,))}


class Trainer:
    def __init__(self, engine: str, model: Any) -> None:
        self.model = copy.deepcopy(model)
        self.forward = ENGINES[engine](self.model)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 2e-5, fused=True)

    def step(self, batch: Batch) -> float:
        """Gives its time in seconds."""
        time.sleep(0.05)  # The other engine's threads stop spinning.
        start = time.perf_counter()
        self.forward(**batch).loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        return time.perf_counter() - start


def gradient_error(batch: Batch) -> float:
    """Engines draw different numbers, so this compares a model without dropout."""
    config = BertConfig(num_hidden_layers=2, hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    model = BertForSequenceClassification(config)
    gradients = []
    for engine in "torch_eager", "tenon":
        loss = ENGINES[engine](model)(**batch).loss
        gradients.append(
            torch.cat([x.ravel() for x in torch.autograd.grad(loss, model.parameters())])
        )
    eager, ours = gradients
    return float((ours - eager).abs().max() / eager.abs().max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument("--steps", type=int, default=6)
    args = parser.parse_args()
    torch.manual_seed(0)
    lengths = SHORTEST + torch.randperm(LONGEST - SHORTEST + 1)[: WARM_UP_STEPS + args.steps]
    batches = [padded_batch(length) for length in lengths.tolist()]
    model = BertForSequenceClassification(BertConfig())
    trainers = {engine: Trainer(engine, model) for engine in args.engines}

    setup = {name: sum(map(x.step, batches[:WARM_UP_STEPS])) for name, x in trainers.items()}
    compiles = tenon.compile_count()
    seconds = dict.fromkeys(trainers, 0.0)
    for batch in batches[WARM_UP_STEPS:]:
        for name, trainer in trainers.items():
            seconds[name] += trainer.step(batch)
    row = {
        "workload": "bert_finetuning",
        "ms": {name: round(1e3 * total / args.steps) for name, total in seconds.items()},
        "setup_s": {name: round(total, 1) for name, total in setup.items()},
        "later_compiles": tenon.compile_count() - compiles,
    }
    error = gradient_error(batches[0])
    print(json.dumps(row | {"gradient_error": error}))
    raise SystemExit(not error <= TOLERANCE)


if __name__ == "__main__":
    main()
