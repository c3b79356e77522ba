"""Saves a shallow OWL-ViT of random weights, whose tokens are single letters: FOLDER"""

import json
import sys
from pathlib import Path

import torch
from transformers import CLIPTokenizer, OwlViTConfig, OwlViTForObjectDetection, OwlViTImageProcessor, OwlViTProcessor

folder = Path(sys.argv[1])
# CLIP's order: the 188 printable bytes, stand-ins for the 68 others, and then all of them at a word's end.
letters = [chr(code) for code in [*range(33, 127), *range(161, 173), *range(174, 256), *range(256, 324)]]
tokens = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
(folder / "vocab.json").write_text(json.dumps({token: number for number, token in enumerate(tokens)}))
(folder / "merges.txt").write_text("#version: 0.2\n")
tokenizer = CLIPTokenizer.from_pretrained(folder, pad_token="!", model_max_length=16)
OwlViTProcessor(image_processor=OwlViTImageProcessor(), tokenizer=tokenizer).save_pretrained(folder)

text = {"num_hidden_layers": 2, "vocab_size": len(tokens), "bos_token_id": 512, "eos_token_id": 513}
model = OwlViTForObjectDetection(OwlViTConfig(text_config=text, vision_config={"num_hidden_layers": 2}))
torch.manual_seed(1)
# A new model's biases are zeros and its norms ones, which would hide a mistake in reading them.
for name, weights in model.named_parameters():
    torch.nn.init.normal_(weights, mean=float("norm" in name and name.endswith("weight")), std=0.03)
model.save_pretrained(folder)
