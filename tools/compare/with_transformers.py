#!/usr/bin/env python3
"""Compares examples/gpt2.tfc or llama.tfc with transformers: a prompt's logits, and 50 tokens of greedy decoding."""

from pathlib import Path

import numpy as np
import torch
from harness import Verdict, command_line, run_script
from transformers import AutoModelForCausalLM

PROMPT = [464, 1266, 835, 284, 2193, 257, 649, 3303, 318]
MODELS = {
    "gpt2": "from gpt2 import continuation, load_model\nnew_model = lambda: load_model(args[2])",
    "llama": "from llama import continuation, load_model\nnew_model = lambda: load_model(args[2], 64, f32)",
}
SCRIPT = """
model, prompt = new_model(), x["prompt"]
start = time()
y["logits"] = model(prompt)
synchronize()
print(f"first call, with compilation: {time() - start:.2f} s")
model = new_model()
start = time()
y["tokens"] = array(continuation(model, prompt.tolist(), 50))
print(f"50 tokens: {time() - start:.2f} s")
"""


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("folder", type=Path, help="holds the model's config.json and model.safetensors")
    options = parser.parse_args()
    model = AutoModelForCausalLM.from_pretrained(options.folder, dtype=torch.float32)
    script = MODELS[model.config.model_type] + SCRIPT
    got = run_script(options, script, {"prompt": np.array(PROMPT)}, str(options.folder.resolve()))

    tokens = list(PROMPT)
    with torch.no_grad():
        for _ in range(50):
            logits = model(torch.tensor([tokens])).logits[0]
            tokens.append(int(logits[-1].argmax()))
    verdict = Verdict(1e-3)
    # The Llama gives only those after the last token.
    ours = np.atleast_2d(got["logits"])
    verdict.compare("logits", ours, logits[len(PROMPT) - len(ours) : len(PROMPT)])
    verdict.compare("tokens", got["tokens"], tokens[len(PROMPT) :])
    verdict.exit()


if __name__ == "__main__":
    main()
