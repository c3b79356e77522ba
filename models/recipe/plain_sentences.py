"""Writes short sentences with a finite verb, and their scene graphs. Captions seldom have one, and users often do.

plain_sentences.py COUNT > graphs.csv
"""

import csv
import random
import sys

SUBJECTS = """man:men woman:women child:children boy:boys girl:girls dog:dogs cat:cats horse:horses bird:birds cow:cows
    player:players skier:skiers zebra:zebras elephant:elephants giraffe:giraffes bear:bears duck:ducks kid:kids
    worker:workers baby:babies person:people puppy:puppies goat:goats dancer:dancers sheep:sheep monkey:monkeys"""
VERBS = """run walk sleep jump play swim stand sit wait rest smile laugh dance sing eat drink fly graze bark wave talk
    read work race fight climb fall pose skate ski surf cook paint shout yawn stretch kneel dive roll drive
    look cheer"""
ADJECTIVES = ["brown", "black", "white", "small", "young", "old", "large", "happy", "wet", "tall"]
PLACES = ["in:park", "on:beach", "near:fence", "by:river", "under:tree", "on:grass", "behind:house", "in:snow"]
COUNTS = {"two": "2", "three": "3", "four": "4", "five": "5", "the": "", "some": "", "several": "", "": ""}


def clause(draw: random.Random) -> tuple[str, list[str]]:
    singular, plural = draw.choice(SUBJECTS.split()).split(":")
    verb = draw.choice(VERBS.split())
    if draw.random() < 0.5:
        opener, noun = draw.choice(["a", "the"]), singular
        form = verb[:-1] + "ies" if verb == "fly" else verb + ("es" if verb.endswith("ch") else "s")
    else:
        opener, noun, form = draw.choice(list(COUNTS)), plural, verb
    facts = [f"({noun}, is, {COUNTS[opener]})"] if COUNTS.get(opener) else []
    words = [opener]
    if draw.random() < 0.35:
        words.append(draw.choice(ADJECTIVES))
        facts.append(f"({noun}, is, {words[-1]})")
    words += [noun, form]
    if draw.random() < 0.25:
        preposition, place = draw.choice(PLACES).split(":")
        return " ".join([*words, preposition, "the", place]), [*facts, f"({noun}, {verb} {preposition}, {place})"]
    return " ".join(words), [*facts, f"({noun}, is, {form})"]


def main(count: str) -> None:
    draw = random.Random(1)
    out = csv.writer(sys.stdout)
    out.writerow(["caption", "scene_graph"])
    for _ in range(int(count)):
        text, facts = clause(draw)
        out.writerow([text.strip().capitalize() + ".", ", ".join(facts)])


if __name__ == "__main__":
    main(*sys.argv[1:])
