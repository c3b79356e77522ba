"""Parses the captions of a scene table in JSON Lines with SceneGraphParser, for benches/facts.rs to time."""

import json
import sys

import sng_parser


def main(path: str) -> None:
    parser = sng_parser.Parser("spacy", model="en_core_web_sm")
    with open(path, encoding="utf-8") as lines:
        for line in lines:
            for caption in json.loads(line)["captions"]:
                print(parser.parse(caption)["relations"])


if __name__ == "__main__":
    main(*sys.argv[1:])
