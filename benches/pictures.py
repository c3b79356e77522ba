"""Pictures a second beside the transformers library and, on a GPU, CUDA's decisions beside the CPU's.

    pictures.py ENTIFLOW SCENES.jsonl PICTURES [--device cuda:0] [--random-weights]

It needs torch, torchvision and transformers. `make bench-pictures` installs them and runs it on the CPU.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from itertools import combinations, cycle, islice
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from transformers import OwlViTConfig, OwlViTForObjectDetection, OwlViTProcessor

VISION = "google/owlvit-base-patch32"
CORES = len(os.sched_getaffinity(0))
Row = dict[str, Any]


@dataclass
class Bench:
    entiflow: str
    scenes: list[Row]
    pictures: Path
    vision: str
    work: Path

    def annotate(self, images: int, device: str, pictures: bool, settings: str = "") -> float:
        """Annotates the scenes, repeated under new ids, and returns the seconds taken."""
        rows = (row | {"image_id": number} for number, row in enumerate(islice(cycle(self.scenes), images)))
        (self.work / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        (self.work / "run.toml").write_text(f"{settings}\npictures.vision = {json.dumps(self.vision)}")
        command = [self.entiflow, "annotate", "in.jsonl", "-o", "out", "--overwrite", "--pipeline", "run.toml"]
        command += ["--device", device, *(["--images", str(self.pictures)] if pictures else [])]
        started = time.perf_counter()
        subprocess.run(command, cwd=self.work, check=True, stderr=subprocess.PIPE)
        seconds = time.perf_counter() - started
        assert json.loads((self.work / "out/_run/report.json").read_text())["picture_faults"] == 0
        return seconds

    def rate(self, images: int, device: str, pictures: bool, settings: str = "") -> float:
        """Images a second, without the time that loading the models takes."""
        loading = self.annotate(1, device, pictures, settings)
        return (images - 1) / (self.annotate(images, device, pictures, settings) - loading)

    def rows(self) -> list[Row]:
        command = [self.entiflow, "export", "out", "--format", "jsonl", "-o", "out.jsonl", "--overwrite"]
        subprocess.run(command, cwd=self.work, check=True, stderr=subprocess.PIPE)
        return [json.loads(line) for line in (self.work / "out.jsonl").read_text().split("\n") if line]

    def agreement(self, images: int, device: str, pictures: bool) -> str:
        sides = []
        for each in ("cpu", device):
            self.annotate(images, each, pictures)
            sides.append([decision for row in self.rows() for decision in decisions(row)])
        same = sum(own == other for own, other in zip(*sides, strict=True))
        return f"{100 * same / len(sides[0]):.3f}% of {len(sides[0]):,} decisions are the CPU's"

    def peer_rate(self, rows: list[Row], device: str) -> float:
        """transformers on the same pictures and phrases: in half precision and batches on a GPU."""
        on_gpu = device != "cpu"
        kind, size = (torch.float16, 32) if on_gpu else (torch.float32, 2)
        torch.set_num_threads(CORES)
        processor = OwlViTProcessor.from_pretrained(self.vision)
        model = OwlViTForObjectDetection.from_pretrained(self.vision, dtype=kind).to(device).eval()

        def prepare(batch: list[Row]) -> dict[str, torch.Tensor]:
            pictures = [Image.open(self.pictures / row["file_name"]).convert("RGB") for row in batch]
            phrases = [sorted({mention["phrase"].lower() for mention in row["mentions"]}) for row in batch]
            inputs = processor(text=phrases, images=pictures, truncation=True, return_tensors="pt")
            return dict(inputs) | {"pixel_values": inputs["pixel_values"].to(kind)}

        batches = torch.utils.data.DataLoader(rows, size, collate_fn=prepare, num_workers=(CORES - 1) * on_gpu)
        times = []
        with torch.inference_mode():
            for inputs in batches:
                outputs = model(**{name: tensor.to(device) for name, tensor in inputs.items()})
                outputs.logits.cpu()
                times.append(time.perf_counter())
        return (len(rows) - size) / (times[-1] - times[0])


def decisions(row: Row) -> list[Any]:
    """Every pair of mentions' relation, and every mention's link to every box."""
    entities = [mention["entity_index"] for mention in row["mentions"]]
    subsets = {(one["source"], one["target"]) for one in row["relations"] if one["kind"] == "subset"}
    boxes = [{link["region_index"] for link in entity["links"]} for entity in row["entities"]]
    pairs = [(a is not None and a == b, (a, b) in subsets, (b, a) in subsets) for a, b in combinations(entities, 2)]
    return pairs + [e is not None and region in boxes[e] for e in entities for region in range(len(row["regions"]))]


def with_random_weights(vision: str, folder: Path) -> str:
    """The same architecture, from a folder that has all of the model but its weights."""
    torch.manual_seed(1)
    OwlViTForObjectDetection(OwlViTConfig.from_pretrained(vision)).save_pretrained(folder)
    for name in ("merges.txt", "vocab.json", "preprocessor_config.json", "tokenizer_config.json"):
        (folder / name).write_bytes((Path(vision) / name).read_bytes())
    return str(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("entiflow", "scenes", "pictures"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--vision", default=VISION, help="a name on the hub, or a folder")
    parser.add_argument("--random-weights", action="store_true", help="for a machine that cannot get the real ones")
    options = parser.parse_args()
    device, on_gpu = options.device, options.device != "cpu"
    scenes = [json.loads(line) for line in options.scenes.read_text().split("\n") if line]
    scenes = [{key: row[key] for key in row.keys() - {"entities", "relations"}} for row in scenes if row["regions"]]
    with tempfile.TemporaryDirectory() as work:
        vision = str(Path(options.vision).resolve()) if Path(options.vision).is_dir() else options.vision
        vision = with_random_weights(vision, Path(work) / "vision") if options.random_weights else vision
        bench = Bench(str(options.entiflow), scenes, options.pictures, vision, Path(work))
        ours = bench.rate(16_000 if on_gpu else 24, device, True)
        peer = bench.peer_rate(bench.rows()[:1920], device)
        print(
            f"pictures a second on {device}: {ours:.2f}, transformers {peer:.2f}, ratio {ours / peer:.2f}", flush=True
        )
        if on_gpu:
            print("with pictures:", bench.agreement(min(len(scenes), 100), device, True), flush=True)
            print("text only:", bench.agreement(len(scenes), device, False), flush=True)
            for each in ("cpu", device):
                print(f"text only on {each}: {bench.rate(60_000, each, False):,.0f} images a second", flush=True)


if __name__ == "__main__":
    main()
