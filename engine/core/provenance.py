"""Identify the engine's source code, for cache keys and run ids."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def hash_source() -> str:
    """Hash the engine's source files, so that results cached by another version are not reused."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
