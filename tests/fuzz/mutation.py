"""Seeded mutations of a valid file. PATTERNCC_FUZZ=20 runs twenty times as many examples."""

import os
import re
from contextlib import contextmanager

from hypothesis import HealthCheck, Phase, given, note, settings
from hypothesis import strategies as st

BOUNDARY_NUMBERS = [str(2**bits + offset) for bits in (0, 4, 7, 15, 16, 31) for offset in (-1, 0)]
BOUNDARY_NUMBERS += ["2", "-1", "255", "1000", "-32768", "0.0", "0.1", "0.5", "1,5", "1e-9", "1e30"]
BOUNDARY_NUMBERS += ["1e400", "9" * 30, "٣", "²", "nan", "inf"]
PUNCTUATION_TOKENS = [
    *"()[]{}<>=,.:;#%\"'\\|-*/ \t\n\x0c\u2028é",
    "..",
    ":=",
    "(*",
    "\n\n",
    "''",
    '""',
    "[]",
]
_TOKEN = re.compile(r'"[^"\n]*"|[0-9]+(?:\.[0-9]+)?|[^\W\d]+|\s+|.', re.DOTALL)


def make_fuzz_test(example_count):
    """Return a decorator that runs a test `example_count` times, each with a seeded `rng`.

    Hypothesis's own draws would favour the first lines of a file.
    """
    apply_settings = settings(
        max_examples=example_count * int(os.environ.get("PATTERNCC_FUZZ", 1)),
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: apply_settings(given(rng=st.randoms(use_true_random=True))(test))


def mutate_text(rng, text, comment_prefix="#"):
    """Return `text` with one to three mutations, most of which leave it almost valid."""
    lines = [line for line in text.split("\n") if line and not line.startswith(comment_prefix)]
    words = [token for token in _TOKEN.findall("\n".join(lines)) if not token.isspace()]
    for _ in range(rng.choice([1, 1, 2, 3])):
        index = rng.randrange(len(lines))
        variate = rng.random()
        if variate < 0.1:
            lines[index] = ""
        elif variate < 0.2:
            lines.insert(index, rng.choice(lines))
        else:
            lines[index] = _mutate_line(rng, lines[index], words)
        note(f"line {index + 1}: {lines[index]!r}")
    return "\n".join(lines) + "\n"


def _mutate_line(rng, line, words):
    tokens = _TOKEN.findall(line) or [""]
    number_indices = [index for index, token in enumerate(tokens) if token[:1].isdigit()]
    if number_indices and rng.random() < 0.5:
        tokens[rng.choice(number_indices)] = rng.choice(BOUNDARY_NUMBERS)
    else:
        index = rng.randrange(len(tokens))
        similar_words = [
            word for word in words if _classify_token(word) == _classify_token(tokens[index])
        ] or words
        punctuation = rng.choice(PUNCTUATION_TOKENS)
        tokens[index] = rng.choice(
            ["", punctuation, tokens[index] + punctuation, *rng.choices(similar_words, k=3)]
        )
    return "".join(tokens)


def _classify_token(token):
    return token[:1].isalpha(), token[:1].isdigit(), token[:1] == '"'


@contextmanager
def allow_actionable_errors(*error_types):
    """Suppress an error of `error_types` that has a short message, and a location or a hint."""
    try:
        yield
    except error_types as error:
        assert error.cause and (error.place or error.remedy), str(error)
        assert len(str(error)) < 2000
