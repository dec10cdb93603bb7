#!/usr/bin/env python3
"""Compares examples/resnet.tfc with timm: the input that each makes of a picture, and the logits."""

import json
from pathlib import Path

import numpy as np
import timm
import torch
from harness import Verdict, command_line, run_script
from PIL import Image
from safetensors.torch import load_file

SCRIPT = """
from resnet import load_model, preprocess
model = load_model(args[2])
for name, picture in x.items():
    y[f"{name} input"] = preprocess(picture)
    y[f"{name} logits"] = model(y[f"{name} input"][None])[0]
"""


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("folder", type=Path, help="holds config.json and model.safetensors of timm/resnet18.a1_in1k")
    parser.add_argument("pictures", type=Path, nargs="+", help="in any format that Pillow reads")
    options = parser.parse_args()
    pictures = {path.name: Image.open(path).convert("RGB") for path in options.pictures}
    pixels = {name: np.array(picture) for name, picture in pictures.items()}
    got = run_script(options, SCRIPT, pixels, str(options.folder.resolve()))

    config = json.loads((options.folder / "config.json").read_text())
    model = timm.create_model(config["architecture"]).eval()
    model.load_state_dict(load_file(options.folder / "model.safetensors"))
    preprocess = timm.data.create_transform(**timm.data.resolve_data_config(pretrained_cfg=config["pretrained_cfg"]))
    verdict = Verdict(1e-3)
    for name, picture in pictures.items():
        x = preprocess(picture)
        with torch.no_grad():
            logits = model(x[None])[0]
        print(f"{name}: class {got[f'{name} logits'].argmax()}, and for timm {logits.argmax()}")
        verdict.compare(f"{name} input", got[f"{name} input"], x)
        verdict.compare(f"{name} logits", got[f"{name} logits"], logits)
    verdict.exit()


if __name__ == "__main__":
    main()
