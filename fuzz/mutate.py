"""Mutations that keep an input's structure, so that it gets past the outer checks."""

import json
import random
import re
from contextlib import suppress

import atheris

SEPARATOR = b"\n--part--\n"

_NUMBERS = [0, -1, 1, 2, 3, 4, 255, 256, 65536, 2**31, 2**32, 2**63, 10**30, 0.5, 1e-45, 1e39, 1e308]
_NUMBERS += [float("nan"), float("inf"), -float("inf")]
_ODD_VALUES = [None, True, "", "a", "\0", "\ud800", "../a", [], {}, [[]], [0], *_NUMBERS]


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Change one part: a value of its JSON, a number of its text, or its bytes."""
    rng, parts = random.Random(seed), data.split(SEPARATOR)
    index = rng.randrange(len(parts)) if rng.random() < 0.5 else 0
    change = rng.choice([_json_value, _json_value, _number, _same_length, _same_length, _any_bytes])
    parts[index] = change(parts[index], rng)
    return SEPARATOR.join(parts)[:max_size]


def _any_bytes(part: bytes, rng: random.Random) -> bytes:
    return atheris.Mutate(part, len(part) + 64)


def _same_length(part: bytes, rng: random.Random) -> bytes:
    start = rng.randrange(rng.choice([min(len(part), 64), len(part)]) + 1)
    window = part[start : start + rng.choice([4, 16, 256])]
    changed = atheris.Mutate(window, len(window)) if window else b""
    return part[:start] + changed + part[start + len(changed) :]


def _number(part: bytes, rng: random.Random) -> bytes:
    if not (numbers := list(re.finditer(rb"[0-9.]+", part))):
        return _same_length(part, rng)
    start, end = rng.choice(numbers).span()
    return part[:start] + str(rng.choice(_NUMBERS)).encode() + part[end:]


def _json_value(part: bytes, rng: random.Random) -> bytes:
    with suppress(ValueError, RecursionError):
        root = [json.loads(part)]
        owner, key = root, 0
        while isinstance(child := owner[key], dict | list) and child and rng.random() < 0.85:
            owner, key = child, rng.choice(list(child) if isinstance(child, dict) else range(len(child)))
        if owner is not root and rng.random() < 0.2:
            del owner[key]
        else:
            owner[key] = rng.choice([*_ODD_VALUES, [child, child]])
        return json.dumps(root[0]).encode()
    return _same_length(part, rng)
