"""Writes a folder with all that chat.py needs: a program, a tokenizer and a prompt's template."""

import argparse
import json
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import tenon

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--weight-type", default="int8", choices=["bf16", "int8", "int4"])
args = parser.parse_args()
args.folder.mkdir(parents=True, exist_ok=True)

tokenizer = AutoTokenizer.from_pretrained(args.model)
tokenizer.backend_tokenizer.save(str(args.folder / "tokenizer.json"))
turn = [{"role": "user", "content": "{question}"}]
template = tokenizer.apply_chat_template(turn, add_generation_prompt=True, tokenize=False)
settings = {"template": template, "end": tokenizer.eos_token_id}
(args.folder / "chat.json").write_text(json.dumps(settings))

model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32).eval()
tenon.export_generator(model, weight_type=args.weight_type).save(args.folder / "lm.tenon")
