"""Strings, as characters along the last axis."""

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import CHAR, Array


def to_strings(characters: Array, encoding: str) -> Array:
    """Joins the last axis. The encodings "none" and "bytes" leave it undecoded."""
    length = characters.shape[-1]
    joined = np.ascontiguousarray(characters).view(f"S{length}")[..., 0]
    if encoding in ("none", "None", "bytes"):
        return joined
    return np.asarray(np.char.decode(joined, encoding), f"U{length}")


def are_strings(given: object, values: Array, encoding: str | None) -> bool:
    """Whether each value is a whole string, and not one character."""
    if values.dtype.kind == "U":
        return isinstance(given, str) or encoding is not None or values.itemsize > 4
    return values.dtype.kind in "OT" or (values.dtype.kind == "S" and values.itemsize > 1)


def to_bytes(strings: Array, encoding: str | None) -> Array:
    """Encodes what is not yet bytes. A masked string is empty."""
    if isinstance(strings, np.ma.MaskedArray):
        strings = strings.filled("")
    if strings.dtype.kind in "OT":
        strings = np.array(strings.tolist()) if strings.size else strings.astype("S1")
    if strings.dtype.kind not in "SU":
        raise TypeError(f"{strings.dtype} does not convert to characters")
    if strings.dtype.kind == "S":
        return strings
    return np.asarray(np.char.encode(strings, encoding or "utf-8"), "S")


def to_characters(strings: Array, length: int) -> Array:
    """Adds a last axis, and pads with NULs."""
    longest = int(np.char.str_len(strings).max(initial=0))
    if longest > length:
        raise ValueError(f"a string of {longest} bytes does not fit {length} characters")
    padded = np.array(strings, f"S{max(length, 1)}", order="C")
    return padded[..., np.newaxis].view(CHAR)[..., :length]


def chartostring(b: ArrayLike, encoding: str = "utf-8") -> Array:
    """Joins the characters along the last axis. The encodings "none" and "bytes" give bytes."""
    characters = np.ma.filled(np.asanyarray(b), b"")
    if characters.dtype.kind not in "SU":
        raise ValueError(f"characters are needed, not {characters.dtype}")
    return to_strings(characters.astype(CHAR), encoding)


def stringtochar(a: ArrayLike, encoding: str = "utf-8", n_strlen: int | None = None) -> Array:
    """Strings as characters along a new last axis: `n_strlen` of them, or as many as they need."""
    given = np.asanyarray(a)
    strings = to_bytes(given, None if encoding in ("none", "None", "bytes") else encoding)
    room = given.itemsize // 4 if given.dtype.kind == "U" else 0
    return to_characters(strings, n_strlen or max(room, strings.itemsize))


def stringtoarr(string: str | bytes, NUMCHARS: int, dtype: str = "S") -> Array:
    """One string as `NUMCHARS` characters, padded with NULs. `dtype` is "S" or "U"."""
    if dtype not in ("S", "U"):
        raise ValueError(f"dtype is 'S' or 'U', not {dtype!r}")
    if dtype == "S":
        return to_characters(to_bytes(np.array(string), None), NUMCHARS)
    characters = np.zeros(NUMCHARS, "U1")
    characters[: len(string)] = list(string.decode() if isinstance(string, bytes) else string)
    return characters
