"""Pseudo-random keys that depend on ids and a seed alone, not on row order or NumPy's generators."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Keys


def id_keys(ids: Iterable[str], seed: int, purpose: str) -> Keys:
    """Return a 64-bit key for each id. Keys for different purposes are unrelated."""
    prefix, digests = hashlib.blake2b(f"{purpose}:{seed}:".encode(), digest_size=8), bytearray()
    for name in ids:
        digest = prefix.copy()  # twice as fast as starting a new hash
        digest.update(name.encode())
        digests += digest.digest()
    return np.frombuffer(digests, dtype="<u8").astype(np.uint64)


def scramble(keys: Keys) -> Keys:
    """Spread each key's bits over the whole word (SplitMix64's finaliser). Numba can compile it too."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def fingerprint(*parts: str | NDArray[Any]) -> str:
    """Return a short digest that tells one set of data from another."""
    digest = hashlib.sha256()
    for part in parts:
        content = part.encode() if isinstance(part, str) else np.ascontiguousarray(part).data
        digest.update(hashlib.sha256(content).digest())
    return digest.hexdigest()[:16]
