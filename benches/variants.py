"""Trains and scores every system of the thesis and the poster, and writes their tables into the docs.

    variants.py COCO_LABELS.jsonl WORK_FOLDER docs/variants.md

`make variants` runs it. Models and reports stay in WORK_FOLDER, so a second run does only what is missing.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ENTIFLOW, FLICKR = os.environ["ENTIFLOW"], Path(os.environ["FLICKR"])
GOLD = {"flickr": FLICKR / "test.txt", "coco": Path(os.environ["SHARED"]) / "data/coco-labelled/dev.jsonl"}
GOLD["pictured"] = FLICKR / "test-pictures.txt"
PIPELINES = Path(__file__).parents[1] / "pipelines"
# The pipelines that train a scorer.
SCORERS = ["thesis-network", "logistic", "greedy-chains"]
# The printed programs take seconds an image.
FEW = 25
# The thesis's network would take hours over all of Flickr30k.
THESIS_IMAGES = 4000


@dataclass(frozen=True)
class System:
    name: str
    pipeline: str
    scorer: str | None = "thesis-network"
    published: str = ""
    limit: int | None = None
    pictures: bool = False


@dataclass
class Table:
    corpus: str
    columns: dict[str, str]
    systems: list[System]


RELATIONS = {"coref_f1": "coref", "subset_f1": "subset", "null_f1": "null", "b3_f1": "B³"}
RELATIONS |= {"relation_accuracy": "accuracy", "correct_chains": "chains", "correct_images_relations": "images"}
GROUNDING = {"grounding_f1": "F1", "grounding_p": "P", "grounding_r": "R", "grounding_accuracy": "accuracy"}
GROUNDING |= {"correct_mentions_grounding": "mentions", "correct_images_grounding": "images"}
POSTER = {"blanc_f1": "BLANC", "muc_f1": "MUC", "ceaf_e_f1": "CEAF-e"}
POSTER |= {f"count_per_image_{kind}": kind for kind in ("people", "scene", "clothing", "other")}
FLICKR_SHIPPED, COCO_SHIPPED = System("**entiflow**", "flickr30k", None), System("**entiflow**", "coco", None)

TABLES = {
    "flickr-relations": Table(
        "flickr",
        RELATIONS,
        [
            System("Logistic baseline", "logistic", "logistic", "83.39 53.72 96.88 87.24 94.41 60.84 11.87"),
            System("Neural classifiers", "pairwise", published="84.91 60.16 97.19 87.71 94.58 59.84 11.70"),
            System("Relation inference", "relation", published="85.49 61.90 97.27 88.69 95.12 65.99 18.40"),
            System("Relation inference, pronouns by rule", "pronoun-rules"),
            FLICKR_SHIPPED,
            System("Relation inference", "relation", limit=FEW),
            System("Joint", "joint", published="83.86 60.92 97.05 87.74 94.25 65.40 14.87", limit=FEW),
            System("Joint with visual", "joint-with-visual", limit=FEW),
            System(
                "Grounding then relation",
                "grounding-then-relation",
                published="71.98 56.98 95.78 81.62 92.53 58.70 5.90",
                limit=FEW,
            ),
            System("**entiflow**", "flickr30k", None, limit=FEW),
        ],
    ),
    "flickr-grounding": Table(
        "flickr",
        GROUNDING,
        [
            System("Logistic baseline", "logistic", "logistic"),
            System("Neural classifier", "pairwise", published="62.37 73.91 53.95 89.91 46.34 1.57"),
            System("Grounding inference", "grounding", published="64.57 70.09 59.86 89.81 60.36 4.77"),
            FLICKR_SHIPPED,
            System("Grounding inference", "grounding", limit=FEW),
            System("Joint", "joint", published="65.26 72.07 59.62 90.15 62.73 9.17", limit=FEW),
            System("Joint with visual", "joint-with-visual", limit=FEW),
            System(
                "Relation then grounding",
                "relation-then-grounding",
                published="66.12 71.16 61.74 90.19 63.01 10.10",
                limit=FEW,
            ),
            System("**entiflow**", "flickr30k", None, limit=FEW),
        ],
    ),
    "flickr-pixels": Table(
        "pictured",
        GROUNDING,
        [
            System("CCA baseline", "cca", None, "50.38 71.01 39.04 88.08 39.37 0.60", pictures=True),
            System("**entiflow**, without pictures", "flickr30k", None),
            System("**entiflow**, with pictures", "flickr30k", None, pictures=True),
        ],
    ),
    "coco-relations": Table(
        "coco",
        RELATIONS,
        [
            System(
                "Relation inference",
                "relation-then-grounding-star",
                published="85.24 60.09 96.68 87.53 94.37 69.42 20.50",
            ),
            COCO_SHIPPED,
        ],
    ),
    "coco-grounding": Table(
        "coco",
        GROUNDING,
        [
            System("CCA baseline", "cca", None, "52.50 76.13 40.06 89.34 61.01 5.50", pictures=True),
            System("Heuristic", "heuristic", published="78.70 72.47 86.10 93.15 78.63 23.00"),
            System("Neural classifier", "classifier", published="63.37 75.30 54.71 90.70 63.59 7.00"),
            System(
                "Grounding, classifier", "grounding-with-classifier", published="62.09 91.53 46.98 91.56 78.92 16.00"
            ),
            System("Grounding, heuristic", "grounding-with-heuristic", published="79.59 87.14 73.25 94.48 79.08 18.50"),
            System("Grounding, average", "grounding-with-average", published="74.25 91.99 62.25 93.65 80.63 17.50"),
            System(
                "Relation then grounding",
                "relation-then-grounding-with-average",
                published="60.08 91.59 44.70 91.26 74.94 19.50",
            ),
            System(
                "Relation then grounding\\*",
                "relation-then-grounding-star",
                published="81.32 88.43 75.26 94.91 82.29 27.50",
            ),
            COCO_SHIPPED,
        ],
    ),
    "poster": Table(
        "flickr",
        POSTER,
        [
            System("Perceptron and greedy chains", "greedy-chains", "greedy-chains", "89.5 - - 80.1 55.5 50.6 46.6"),
            FLICKR_SHIPPED,
        ],
    ),
}


def train(work: Path, labels: str, scorer: str) -> None:
    if not (work / f"{scorer}.model").exists():
        ids = FLICKR / "train.txt"
        if scorer == "thesis-network":
            part = ids.read_text().split()[:THESIS_IMAGES]
            ids = FLICKR / "train-part.txt"
            ids.write_text("\n".join(part))
        gold = [str(ids), labels]
        subprocess.run([ENTIFLOW, "train", *gold, "--pipeline", scorer, "-o", work / f"{scorer}.model"], check=True)


def report_path(work: Path, corpus: str, system: System) -> Path:
    return work / f"{corpus}-{system.pipeline}-{system.scorer}-{system.limit}-{system.pictures}.json"


def evaluate(work: Path, corpus: str, system: System) -> None:
    report = report_path(work, corpus, system)
    if report.exists():
        return
    pipeline = report.with_suffix(".toml")
    settings = (PIPELINES / f"{system.pipeline}.toml").read_text()
    pipeline.write_text(settings.replace("[inference]", '[inference]\nsolver = "highs"'))
    command = [ENTIFLOW, "eval", str(GOLD[corpus]), "--json", "--pipeline", str(pipeline)]
    command += ["--model", str(work / f"{system.scorer}.model")] if system.scorer else []
    command += ["--limit", str(system.limit)] if system.limit else []
    command += ["--images", os.environ["PICTURES"], "--cache", str(work.with_name("seen"))] if system.pictures else []
    report.write_bytes(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def row(system: System, report: dict[str, Any], columns: list[str]) -> list[str]:
    low, high = report["intervals"][columns[0]]
    cells = [f"{report[column]:.1f}" for column in columns]
    cells[0] += f" ± {(high - low) / 2:.1f}"
    for index, published in enumerate(system.published.split()):
        cells[index] += "" if published == "-" else f" *({float(published):.1f})*"
    unproved = report["inference"]["problems"]["unproved"]
    return [system.name, f"`{system.pipeline}`", f"{report['images']}" + f", {unproved} †" * bool(unproved), *cells]


def markdown(work: Path, table: Table) -> str:
    rows = [["system", "pipeline", "n", *table.columns.values()], ["---"] * (3 + len(table.columns))]
    for system in table.systems:
        rows.append(row(system, json.loads(report_path(work, table.corpus, system).read_text()), list(table.columns)))
    return "".join(f"| {' | '.join(cells)} |\n" for cells in rows)


def main(labels: str, work_folder: str, page: str) -> None:
    work = Path(work_folder)
    work.mkdir(exist_ok=True)
    runs = {report_path(work, t.corpus, system): (t.corpus, system) for t in TABLES.values() for system in t.systems}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda scorer: train(work, labels, scorer), SCORERS))
        list(pool.map(lambda run: evaluate(work, *run), runs.values()))
    between_marks = r"(<!-- table ([a-z-]+) -->\n).*?(<!-- end -->)"
    text = re.sub(
        between_marks, lambda m: m[1] + markdown(work, TABLES[m[2]]) + m[3], Path(page).read_text(), flags=re.S
    )
    Path(page).write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
