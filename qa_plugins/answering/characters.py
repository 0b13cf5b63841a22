"""A text as an array of code points, and what kind of character each one is."""

import re

import numpy as np

SPACE = r"\s\x00\u200b\ufeff"  # for a character class
_IS_SPACE = np.zeros(0x110000, bool)
_IS_SPACE[[m.start() for m in re.finditer(f"[{SPACE}]", "".join(map(chr, range(0x3001))))]] = True
_IS_SPACE[0xFEFF] = True


def encodable(source: str) -> str:
    """Exports that cut an emoji in half leave a lone surrogate. This keeps every offset."""
    return source if source.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", source)


def code_points(source: str) -> np.ndarray:
    return np.frombuffer(source.encode("utf-32-le", "surrogatepass"), np.uint32)


def is_space(points: np.ndarray) -> np.ndarray:
    return _IS_SPACE[points]
