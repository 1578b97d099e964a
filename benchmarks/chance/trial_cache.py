"""A disk cache of trial results, so that an interrupted benchmark can resume."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from boldtile.engine.core.config import CACHE
from boldtile.engine.core.provenance import hash_source


class TrialCache:
    """One line of JSON for each finished trial. A change to the engine or to these benchmarks starts a new file."""

    def __init__(self, name: str) -> None:
        sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
        digest = hashlib.sha256(hash_source().encode() + sources).hexdigest()[:12]
        self.path = CACHE / "benchmarks" / f"{name}-{digest}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.results = dict(map(json.loads, self.path.read_text().splitlines())) if self.path.exists() else {}

    def run_trial(self, trial: Callable[..., Any], *arguments: Any) -> Any:
        key = " ".join(map(str, (trial.__name__, *arguments)))
        if key not in self.results:
            self.results[key] = trial(*arguments)
            with self.path.open("a") as file:
                file.write(json.dumps([key, self.results[key]]) + "\n")
        return self.results[key]
