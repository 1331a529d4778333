"""Hashes that are the same in every process, for cache keys, fingerprints and seeds."""

import hashlib
import json


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def derive_seed(*parts: object) -> int:
    """A 31-bit seed. Hashed, since vLLM gives adjacent seeds overlapping samples."""
    return int(fingerprint(*parts)[:8], 16) >> 1
