"""Seeded ways to make a text messier without changing what it asks. The phrases are model-written."""

import random
import re

KEYBOARD_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
GREETINGS = (
    "Hi",
    "Hello",
    "Hey there",
    "Hi team",
    "Good morning",
    "Good afternoon",
    "Dear support",
    "Dear Sir or Madam",
    "Hello again",
    "Hiya",
    "Hi, hope you're well",
    "Hello, sorry to bother you",
)
CLOSINGS = (
    "Thanks",
    "Thank you",
    "Many thanks",
    "Thanks in advance",
    "Best regards",
    "Kind regards",
    "Cheers",
    "Sincerely",
    "All the best",
    "Much appreciated",
)
NAMES = ("Sam", "Priya", "Tom Becker", "Maria Lopez", "Wei", "J. Okafor", "Anna K", "Dmitri", "Fatima Noor")
FOOTERS = ("Sent from my phone", "Operations, Northwind Ltd", "+1 555 0142")
# Two lists, so that padded queries share no sentence with padded examples.
EXAMPLE_FILLER = (
    "I have been meaning to bring this up for a while.",
    "It came to mind earlier and I did not get around to it.",
    "There is no particular reason behind it.",
    "I will try to keep this as brief as I can.",
    "Things have been fairly ordinary on my end.",
    "A friend and I were talking about it in passing.",
    "I hope that I have put it clearly enough.",
    "That is more or less the whole story.",
)
QUERY_FILLER = (
    "This might be a slightly odd thing to raise.",
    "I was not sure at first where to begin.",
    "Nothing much else is going on around here.",
    "It has been at the back of my head lately.",
    "Anyway, I figured it was worth a mention.",
    "Somebody suggested that I simply write it out.",
    "Apologies if this rambles a little.",
    "I suppose that covers everything.",
)


def neighbouring_key(letter: str, rng: random.Random) -> str:
    row = next(row for row in KEYBOARD_ROWS if letter.lower() in row)
    at = row.index(letter.lower())
    return rng.choice([row[other] for other in (at - 1, at + 1) if 0 <= other < len(row)])


def with_typo(text: str, rng: random.Random) -> str:
    """Drops, adds, replaces or swaps a letter, in a word of three or more letters if there is one."""
    words = list(re.finditer("[A-Za-z]{3,}", text)) or list(re.finditer("[A-Za-z]+", text))
    if not words:
        return text
    word = rng.choice(words)
    at = rng.randrange(word.start(), word.end())
    before, letter, after = text[:at], text[at], text[at + 1 :]
    slip = neighbouring_key(letter, rng)
    typos = [before + after, before + letter + slip + after, before + slip + after]
    if at + 1 < word.end() and after[0] != letter:
        typos.append(before + after[0] + letter + after[1:])
    return rng.choice([typo for typo in typos if typo])


def with_greeting(text: str, rng: random.Random) -> str:
    """A greeting before and a signature after: as a letter, on one line, or with no punctuation between."""
    greeting, closing, name = rng.choice(GREETINGS), rng.choice(CLOSINGS), rng.choice(NAMES)
    footer = f"\n{rng.choice(FOOTERS)}" if rng.random() < 0.3 else ""
    stop = "" if text.endswith((".", "?", "!")) else "."
    return rng.choice(
        [
            f"{greeting},\n\n{text}\n\n{closing},\n{name}{footer}",
            f"{greeting}{rng.choice(',.!')} {text}{stop} {closing}, {name}",
            f"{greeting.replace(',', '').lower()} {text} {closing.lower()} {name.lower()}",
        ]
    )


def padded(text: str, filler: tuple[str, ...], rng: random.Random) -> str:
    """The text as one sentence among three of the filler."""
    sentences = rng.sample(filler, 3)
    sentences.insert(rng.randrange(4), text if text.endswith((".", "?", "!")) else f"{text}.")
    return " ".join(sentences)
