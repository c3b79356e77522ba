"""Writes the word table that `entiflow train --words` reads (docs/training.md).

    word_table.py WORDNET_FOLDER DICTIONARY TRAINING.jsonl... > words.tsv

The vocabulary is the training captions' words, the encoder's whole words and WordNet's concrete
nouns and compounds. Rare words that no dictionary knows are left out, so that the tokenizer corrects them.
After the table come the dictionary's words that the tokenizer would otherwise take for misspellings.
"""

import json
import re
import string
import sys
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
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
# Lexicographer files of noun.animal, noun.artifact, noun.food, noun.person and noun.plant, by lexnames(5WN).
ANIMAL, ARTIFACT, FOOD, PERSON, PLANT = 5, 6, 13, 18, 20
LISTS = Path(__file__).parents[2] / "src/text/lists"
MOST_HYPERNYMS = 14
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
        self.labelled_types: dict[str, str] = {}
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
        if self.labelled_types.get(lemma) == "other":
            # Where pictures have them, "speakers" are no people.
            senses = [s for s in senses if self.synsets[s].supersense != PERSON] or senses
        concrete = [s for s in senses[:3] if self.synsets[s].supersense in (ANIMAL, ARTIFACT, FOOD)]
        if senses and (self.synsets[senses[0]].supersense in (8, 15, 17, PERSON, 20) or not concrete):
            return senses[0]
        return concrete[0] if concrete else None

    def ancestors(self, sense: str) -> list[str]:
        found = [sense]
        for known in found:
            found += [h for h in self.synsets[known].hypernyms if h not in found]
        return found

    def is_kind_of(self, entry: str, last_word: str) -> bool:
        """A "coffee_table" is a kind of its last word, and a "hot_dog" is not."""
        head = self.lemma(last_word, "noun") or last_word
        sense = self.pictured_sense(entry)
        usual = self.pictured_sense(head)
        if not sense or not usual:
            return False
        is_same_sort = self.synsets[sense].supersense == self.synsets[usual].supersense
        return is_same_sort or any(head in self.synsets[s].names for s in self.ancestors(sense))


@dataclass
class Corpus:
    words: Counter[str] = field(default_factory=Counter)
    word_pairs: Counter[str] = field(default_factory=Counter)
    # By a mention's last word, in scenes whose boxes have categories.
    types: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def add(self, table: str) -> None:
        for scene in map(json.loads, Path(table).read_text("utf-8").splitlines()):
            for caption in scene["captions"]:
                plain = unicodedata.normalize("NFKD", caption["text"].lower().replace("\u2019", "'"))
                words = re.findall(
                    r"\w+n't|[a-z0-9]+(?:-[a-z0-9]+)*|'s\b|[^\s]", plain.encode("ascii", "ignore").decode()
                )
                self.words.update(words)
                self.word_pairs.update(map("_".join, pairwise(words)))
            if any(region.get("category") for region in scene["regions"]):
                for mention in (m for m in scene["mentions"] if m["entity_index"] is not None):
                    last = mention["phrase"].lower().split()[-1].removesuffix("s")
                    self.types[last][scene["entities"][mention["entity_index"]]["type"]] += 1


def listed(file: str) -> dict[str, set[str]]:
    lists: defaultdict[str, set[str]] = defaultdict(set)
    for line in (LISTS / file).read_text().splitlines():
        if not line.startswith("#") and ":" in line:
            name, members = line.split(":")
            lists[name] |= {word.strip() for word in re.split("[,|]", members)} - {""}
    return lists


def single_words(counts: Counter[str], wordnet: WordNet, tokenizer: Tokenizer) -> set[str]:
    candidates = {*counts, *(w for w in tokenizer.get_vocab() if re.fullmatch("[a-z]{3,}", w))}
    for lemma, senses in wordnet.senses["noun"].items():
        if re.fullmatch("[a-z]{3,12}", lemma) and wordnet.synsets[senses[0]].supersense in (ARTIFACT, FOOD):
            candidates.add(lemma)
        if re.fullmatch("[a-z]{3,9}", lemma) and wordnet.synsets[senses[0]].supersense == ANIMAL:
            candidates.add(lemma)
    words = {w for w in candidates if counts[w] >= TRUSTED_COUNT or wordnet.classes(w)}
    on_lists = [*listed("words.txt").values(), *listed("categories.txt").values()]
    words |= {part for members in on_lists for member in members for part in member.split() if "." not in part}
    return words | {base for w in words if (base := wordnet.lemma(w, "noun"))}


def compounds(words: set[str], corpus: Corpus, wordnet: WordNet) -> dict[str, str]:
    """Two-word nouns, each with the WordNet entry that says what it is: "fire_place" is a "fireplace"."""
    lists = listed("words.txt")
    may_be_nouns = {"young", "mass", "small", "top", "back", "frame"}
    describing = {word for name, members in lists.items() if name not in may_be_nouns for word in members}

    def is_noun(first: str, last: str, entry: str) -> bool:
        sense = wordnet.pictured_sense(entry)
        if not sense or first not in words or last not in words or first in describing:
            return False
        is_seen = corpus.word_pairs[f"{first}_{last}"] + corpus.word_pairs[f"{first}_{last}s"] > 1
        supersense = wordnet.synsets[sense].supersense
        if wordnet.classes(first)[:1] == "a" or first in lists["young"] and supersense != ARTIFACT:
            # "A young man" and "a wild flower" are only descriptions.
            return supersense in (ARTIFACT, FOOD) and (is_seen or not wordnet.is_kind_of(entry, last))
        return supersense in (ARTIFACT, FOOD) or is_seen and supersense in (ANIMAL, PERSON, PLANT, 15, 17)

    found = {}
    for entry in wordnet.senses["noun"]:
        if re.fullmatch("[a-z]+_[a-z]+", entry) and is_noun(entry.split("_")[0], entry.split("_")[1], entry):
            found[entry] = entry
        elif entry.isalpha() and corpus.words[entry] >= TRUSTED_COUNT:
            splits = ((entry[:at], entry[at:]) for at in range(3, len(entry) - 2))
            for first, last in splits:
                if min(corpus.words[first], corpus.words[last]) > 1 and is_noun(first, last, entry):
                    found.setdefault(f"{first}_{last}", entry)
    return {name: entry for name, entry in found.items() if "n" in wordnet.classes(name.split("_")[1])}


def near_misses(dictionary: str, known: set[str], counts: Counter[str]) -> list[str]:
    """The dictionary's words that the table lacks, and that are one slip away from a word in use."""
    real = {word for word in Path(dictionary).read_text("utf-8").split() if re.fullmatch("[a-z]{4,20}", word)}
    slips = set()
    for word in (word for word in known if counts[word] > 1):
        for before, after in ((word[:at], word[at:]) for at in range(len(word) + 1)):
            slips |= {before + after[1:], before + after[1:2] + after[:1] + after[2:]}
            slips |= {before + letter + rest for letter in string.ascii_lowercase for rest in (after, after[1:])}
    return sorted(real & slips - known)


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


def hypernyms(entry: str, wordnet: WordNet, known: set[str], counts: Counter[str]) -> list[str]:
    """Synonyms first. Far from the word itself, only those that captions use."""
    sense = wordnet.pictured_sense(entry)
    return [
        name
        for depth, wider in enumerate(wordnet.ancestors(sense) if sense else [])
        for name in wordnet.synsets[wider].names
        if name in known and wordnet.pictured_sense(name) == wider
        if depth < 2 or counts[name] + counts[name + "s"] > 1
    ]


def main(wordnet_folder: str, dictionary: str, *tables: str) -> None:
    wordnet = WordNet(Path(wordnet_folder))
    corpus = Corpus()
    for table in tables:
        corpus.add(table)
    wordnet.labelled_types = {w: votes.most_common(1)[0][0] for w, votes in corpus.types.items() if votes.total() > 2}
    tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json"))
    singles = single_words(corpus.words, wordnet, tokenizer)
    entries = compounds(singles, corpus, wordnet)
    counts = corpus.words + Counter({c: corpus.word_pairs[c] + corpus.word_pairs[c + "s"] for c in entries})
    known = singles | set(entries)
    words = sorted(known, key=lambda w: (-counts[w], w))
    texts = [word.replace("_", " ") if word in entries else word for word in words]
    vectors = embed(texts, np.array([np.log1p(counts[w]) ** 2 + 0.05 for w in words]), tokenizer)
    for word, text, vector in zip(words, texts, vectors, strict=True):
        entry = entries.get(word) or wordnet.lemma(word, "noun") or word
        sense = wordnet.pictured_sense(entry)
        firsts = [wordnet.synsets[s].names[0] for s in (wordnet.ancestors(sense) if sense else [])]
        kind = next((TYPE_BY_HYPERNYM[name] for name in firsts if name in TYPE_BY_HYPERNYM), "other")
        wider = hypernyms(entry, wordnet, known, counts)
        lemma, classes = entry, wordnet.classes(word)
        if word in entries:
            lemma, classes = text, "n"
            head = wordnet.lemma(word.split("_")[1], "noun") or word.split("_")[1]
            # The lexicon tells a kind of its last word from a thing of its own by this.
            wider = [head] * wordnet.is_kind_of(entry, head) + [name for name in wider if name != head]
        wider = [name for name in wider if name != (word if word in entries else entry)][:MOST_HYPERNYMS]
        supersense = wordnet.synsets[sense].supersense if sense else 0
        facts = [text, counts[word], lemma, classes, supersense, kind, " ".join(wider)]
        print(*facts, " ".join(f"{x:.4f}" for x in vector), sep="\t")
    print(*near_misses(dictionary, singles, counts), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
