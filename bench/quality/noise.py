"""Seeded padding that leaves what a text asks as it is. The sentences are model-written."""

import random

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


def padded(text: str, filler: tuple[str, ...], rng: random.Random) -> str:
    """The text as one sentence among three of the filler."""
    sentences = rng.sample(filler, 3)
    sentences.insert(rng.randrange(4), text if text.endswith((".", "?", "!")) else f"{text}.")
    return " ".join(sentences)
