"""Compares our token ids with those of the `tokenizers` package, and exits with 1 on any difference.

Needs the packages tokenizers and huggingface_hub, and the driver built from bench/tokenize.cpp.
With --unicode, differences on characters added or changed since Unicode 3.2 are only counted.
"""

import argparse
import json
import random
import subprocess
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODELS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "sentence-transformers/all-mpnet-base-v2",
    "FacebookAI/roberta-base",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "FacebookAI/xlm-roberta-base",
]
UNKNOWN_TOKENS = {"[UNK]", "<unk>"}
BATCH = 2000


class Comparison:
    def __init__(self, model: str, driver: Path) -> None:
        path = model if Path(model).is_file() else hf_hub_download(model, "tokenizer.json")
        self.command = [str(driver.resolve()), path]
        self.reference = Tokenizer.from_file(path)
        self.reference.no_truncation()
        self.reference.no_padding()
        self.reference.encode_special_tokens = True
        added = self.reference.get_added_tokens_decoder()
        self.added = [token.content for token in added.values()]
        self.control = {
            i for i, token in added.items() if token.special and token.content not in UNKNOWN_TOKENS
        }
        self.frame_controls = self.count_controls(self.reference.encode("").ids)

    def count_controls(self, ids: list[int]) -> int:
        return sum(i in self.control for i in ids)

    def expected(self, texts: list[str]) -> Iterator[list[int]]:
        for start in range(0, len(texts), BATCH):
            for encoding in self.reference.encode_batch_fast(texts[start : start + BATCH]):
                yield encoding.ids

    def differences(self, name: str, texts: list[str]) -> list[str]:
        lines = "".join(json.dumps(text) + "\n" for text in texts)
        run = subprocess.run(self.command, input=lines, capture_output=True, text=True, check=False)
        if run.returncode != 0:
            sys.exit(f"the driver failed with status {run.returncode}: {run.stderr.strip()}")
        different = []
        typed_controls = 0
        for text, line, expected in zip(texts, run.stdout.splitlines(), self.expected(texts), strict=True):
            ours = json.loads(line)
            # The original lets a text reach a control token through the model's vocabulary. We must not.
            if self.count_controls(expected) > self.frame_controls:
                typed_controls += 1
                right = self.count_controls(ours) == self.frame_controls
            else:
                right = ours == expected
            if not right:
                different.append(text)
        print(f"  {name}: {len(different)} differ, {typed_controls} keep a control token as text")
        print(f"    {run.stderr.strip()}")
        for text in different[:3]:
            print(f"    {text[:100]!a}")
        return different


def data_texts(folder: Path) -> list[str]:
    texts: set[str] = set()
    for path in folder.rglob("*.jsonl"):
        with path.open(encoding="utf-8") as lines:
            for row in map(json.loads, lines):
                if "text" in row:
                    texts.add(row["text"])
                texts.update(message["content"] for message in row.get("messages", []))
    if not texts:
        sys.exit(f"{folder}: no texts in any .jsonl file")
    return sorted(texts)


def random_texts(characters: list[str], added: list[str], count: int) -> list[str]:
    """Mixes every general category evenly with what tokenizers treat specially."""
    categories: dict[str, list[str]] = {}
    for character in characters:
        categories.setdefault(unicodedata.category(character), []).append(character)
    words = ["the", "ing", "'s", "'LL", "123", "aaaaaaa", "000000", "......", "##"]
    pools = [
        list(categories.values()),
        [[chr(code) for code in range(0x250)], [chr(code) for code in range(0x300, 0x340)]],
        [list(" \t\r\n\u00a0\u180e\u200d\u3000\u2581"), [" ", "  ", "\r\n"]],
        # Added tokens are rare, since a text that reaches a control token cannot be compared id by id.
        [words] * 30 + [added or words],
    ]
    rng = random.Random(1)
    return [
        "".join(rng.choice(rng.choice(rng.choice(pools))) for _ in range(rng.randrange(24)))
        for _ in range(count)
    ]


def is_settled(character: str) -> bool:
    """Whether all versions of Unicode agree on it. The libraries on the two sides carry several versions."""
    return unicodedata.category(character) == unicodedata.ucd_3_2_0.category(character) != "Cn"


def compare_unicode(comparison: Comparison) -> bool:
    characters = [chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code <= 0xDFFF]
    # Beside a letter, a digit and a contraction, since each rule of splitting shows in only some of them.
    probes = {f"a{c}b 1{c}'s": c for c in characters}
    different = {probes[text] for text in comparison.differences("code points", list(probes))}
    unexplained = sorted(filter(is_settled, different))
    print(f"    of those, unchanged since Unicode 3.2: {unexplained!a}")
    texts = random_texts([c for c in characters if c not in different], comparison.added, 100_000)
    return not comparison.differences("random texts", texts) and not unexplained


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with .jsonl files at any depth")
    parser.add_argument("driver", type=Path, help="the program built from bench/tokenize.cpp")
    parser.add_argument("--model", action="append", help="a model id or a tokenizer.json; may be repeated")
    parser.add_argument("--unicode", action="store_true", help="also try every code point, and random texts")
    args = parser.parse_args()
    texts = data_texts(args.data)
    same = True
    for model in args.model or MODELS:
        print(model, flush=True)
        comparison = Comparison(model, args.driver)
        same &= not comparison.differences("data", texts)
        if args.unicode:
            same &= compare_unicode(comparison)
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
