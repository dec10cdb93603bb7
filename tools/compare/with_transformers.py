#!/usr/bin/env python3
"""Compares examples/gpt2.tfc with transformers: the logits of a prompt, and 50 tokens of greedy decoding."""

from pathlib import Path

import numpy as np
import torch
from harness import Verdict, command_line, run_script
from transformers import GPT2LMHeadModel

PROMPT = [464, 1266, 835, 284, 2193, 257, 649, 3303, 318]
SCRIPT = """
from gpt2 import continuation, load_model
model, prompt = load_model(args[2]), x["prompt"]
start = time()
y["logits"] = model(prompt)
synchronize()
print(f"first call, with compilation: {time() - start:.2f} s")
model = load_model(args[2])
start = time()
y["tokens"] = array(continuation(model, prompt.tolist(), 50))
print(f"50 tokens: {time() - start:.2f} s")
"""


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("folder", type=Path, help="holds config.json and model.safetensors of distilbert/distilgpt2")
    options = parser.parse_args()
    got = run_script(options, SCRIPT, {"prompt": np.array(PROMPT)}, str(options.folder.resolve()))

    model = GPT2LMHeadModel.from_pretrained(options.folder)
    tokens = list(PROMPT)
    with torch.no_grad():
        for _ in range(50):
            logits = model(torch.tensor([tokens])).logits[0]
            tokens.append(int(logits[-1].argmax()))
    verdict = Verdict(1e-3)
    verdict.compare("logits", got["logits"], logits[: len(PROMPT)])
    verdict.compare("tokens", got["tokens"], tokens[len(PROMPT) :])
    verdict.exit()


if __name__ == "__main__":
    main()
