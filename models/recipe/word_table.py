"""Writes the word table that `entiflow train --words` reads (docs/training.md).

    word_table.py WORDNET_FOLDER TRAINING.jsonl... > words.tsv

The vocabulary is the training captions' words, the encoder's whole words and WordNet's concrete
nouns. Rare words that no dictionary knows are left out, so that the tokenizer corrects them.
"""

import json
import re
import sys
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
ENCODER_ONNX = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 64
TRUSTED_COUNT = 5
ENDINGS = {
    "noun": "s: ses:s xes:x zes:z ches:ch shes:sh men:man ies:y ves:f ves:fe oes:o",
    "verb": "s: ies:y es:e es: ed:e ed: ing:e ing:",
    "adj": "er: est: er:e est:e",
    "adv": "",
}
# Lexicographer files of noun.animal, noun.artifact, noun.food and noun.person, by lexnames(5WN).
ANIMAL, ARTIFACT, FOOD, PERSON = 5, 6, 13, 18
TYPE_BY_HYPERNYM = {
    "person": "people",
    "people": "people",
    "social_group": "people",
    "animal": "animals",
    "clothing": "clothing",
    "footwear": "clothing",
    "color": "colors",
    "body_part": "bodyparts",
    "vehicle": "vehicles",
    "public_transport": "vehicles",
    "musical_instrument": "instruments",
    "location": "scene",
    "room": "scene",
    "building": "scene",
    "way": "scene",
    "geological_formation": "scene",
    "body_of_water": "scene",
}


@dataclass
class Synset:
    supersense: int
    names: list[str]
    hypernyms: list[str]


class WordNet:
    def __init__(self, folder: Path) -> None:
        def rows(name: str) -> list[list[str]]:
            return [line.split() for line in (folder / name).read_text().splitlines() if not line.startswith(" ")]

        self.senses = {pos: {r[0]: r[-int(r[2]) :] for r in rows(f"index.{pos}")} for pos in ENDINGS}
        self.irregular = {pos: {r[0]: r[1] for r in rows(f"{pos}.exc")} for pos in ENDINGS}
        self.uses: Counter[tuple[str, str]] = Counter()
        for key, _, count in rows("cntlist.rev"):
            lemma, sense = key.split("%")
            self.uses[lemma, ["noun", "verb", "adj", "adv", "adj"][int(sense[0]) - 1]] += int(count)
        self.synsets = {}
        for r in rows("data.noun"):
            names = [name.lower() for name in r[4 : 4 + 2 * int(r[3], 16) : 2]]
            hypernyms = [r[i + 1] for i in range(r.index("|")) if r[i] == "@"]
            self.synsets[r[0]] = Synset(int(r[1]), names, hypernyms)

    def lemma(self, word: str, pos: str) -> str | None:
        rules = [rule.split(":") for rule in ENDINGS[pos].split()]
        stems = [word.removesuffix(old) + new for old, new in rules if word.endswith(old) and len(word) > 3]
        if word.endswith("ss"):
            stems = []
        known = [w for w in [self.irregular[pos].get(word, ""), *stems, word] if w in self.senses[pos]]
        if word in known and self.uses[word, pos] > 2 * self.uses[known[0], pos] + 2:
            return word
        return known[0] if known else None

    def classes(self, word: str) -> str:
        """The parts of speech that the word can be, commonest first: n, v, a (adjective), r (adverb)."""
        lemmas = {pos: lemma for pos in ENDINGS if (lemma := self.lemma(word, pos))}
        ranked = sorted(lemmas, key=lambda pos: -self.uses[lemmas[pos], pos])
        return "".join("r" if pos == "adv" else pos[0] for pos in ranked)

    def pictured_sense(self, lemma: str) -> str | None:
        """Captions speak of things, so an early concrete sense beats an abstract first one."""
        senses = self.senses["noun"].get(lemma, [])
        concrete = [s for s in senses[:3] if self.synsets[s].supersense in (ANIMAL, ARTIFACT, FOOD)]
        if senses and (self.synsets[senses[0]].supersense in (8, 15, 17, PERSON, 20) or not concrete):
            return senses[0]
        return concrete[0] if concrete else None

    def ancestors(self, sense: str) -> list[str]:
        found = [sense]
        for known in found:
            found += [h for h in self.synsets[known].hypernyms if h not in found]
        return found


def count_words(tables: list[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for table in tables:
        for line in Path(table).read_text("utf-8").splitlines():
            for caption in json.loads(line)["captions"]:
                plain = unicodedata.normalize("NFKD", caption["text"].lower()).encode("ascii", "ignore").decode()
                counts.update(re.findall(r"[a-z0-9]+(?:-[a-z0-9]+)*|'s\b|[^\s]", plain))
    return counts


def vocabulary(counts: Counter[str], wordnet: WordNet, tokenizer: Tokenizer) -> list[str]:
    candidates = {*counts, *(w for w in tokenizer.get_vocab() if re.fullmatch("[a-z]{3,}", w))}
    for lemma, senses in wordnet.senses["noun"].items():
        if re.fullmatch("[a-z]{3,9}", lemma) and wordnet.synsets[senses[0]].supersense in (ANIMAL, ARTIFACT, FOOD):
            candidates.add(lemma)
    words = {w for w in candidates if counts[w] >= TRUSTED_COUNT or wordnet.classes(w)}
    words |= {base for w in words if (base := wordnet.lemma(w, "noun"))}
    return sorted(words, key=lambda w: (-counts[w], w))


def embed(words: list[str], weights: NDArray[np.float64], tokenizer: Tokenizer) -> NDArray[np.float64]:
    """Unit vectors along the principal axes of the words that captions use."""
    session = onnxruntime.InferenceSession(hf_hub_download(ENCODER_ONNX, "onnx/model.onnx"))
    tokenizer.no_padding()
    by_length = defaultdict(list)
    for index, encoding in enumerate(tokenizer.encode_batch(words)):
        by_length[len(encoding.ids)].append((index, encoding.ids))
    vectors = np.zeros((len(words), 384))
    for group in by_length.values():
        for start in range(0, len(group), 256):
            rows, pieces = map(np.array, zip(*group[start : start + 256], strict=True))
            feed = {"input_ids": pieces, "attention_mask": pieces * 0 + 1, "token_type_ids": pieces * 0}
            vectors[rows] = session.run(None, feed)[0].mean(axis=1)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors -= np.average(vectors, axis=0, weights=weights)
    _, axes = np.linalg.eigh((vectors * weights[:, None]).T @ vectors)
    reduced = vectors @ axes[:, ::-1][:, :DIMENSIONS]
    return np.asarray(reduced / np.linalg.norm(reduced, axis=1, keepdims=True))


def main(wordnet_folder: str, *tables: str) -> None:
    wordnet, counts = WordNet(Path(wordnet_folder)), count_words(list(tables))
    tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json"))
    words = vocabulary(counts, wordnet, tokenizer)
    vectors = embed(words, np.array([np.log1p(counts[w]) ** 2 + 0.05 for w in words]), tokenizer)
    known = set(words)
    for word, vector in zip(words, vectors, strict=True):
        lemma = wordnet.lemma(word, "noun") or word
        sense = wordnet.pictured_sense(lemma)
        line = wordnet.ancestors(sense) if sense else []
        firsts = [wordnet.synsets[s].names[0] for s in line]
        kind = next((TYPE_BY_HYPERNYM[name] for name in firsts if name in TYPE_BY_HYPERNYM), "other")
        names = [n for s in line for n in wordnet.synsets[s].names if wordnet.pictured_sense(n) == s]
        hypernyms = [n for n in names if n != lemma and n in known and counts[n] + counts[n + "s"] > 1]
        supersense = wordnet.synsets[sense].supersense if sense else 0
        facts = [word, counts[word], lemma, wordnet.classes(word), supersense, kind, " ".join(hypernyms[:12])]
        print(*facts, " ".join(f"{x:.4f}" for x in vector), sep="\t")


if __name__ == "__main__":
    main(*sys.argv[1:])
