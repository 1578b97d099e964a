"""The methods paragraph and its references, from the steps of an analysis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from boldtile.engine.core.model import Step


@dataclass(frozen=True)
class Methods:
    paragraph: str
    references: list[str]
    """In the order of their numbers in the paragraph."""

    @classmethod
    def from_steps(cls, steps: Sequence[Step], version: str) -> Self:
        """`version` is the boldtile version that ran `steps`."""
        numbers: dict[str, int] = {}
        sentences = [f"The analysis was done with boldtile {version}."]
        for step in dict.fromkeys(steps):
            cited = sorted({numbers.setdefault(reference, len(numbers) + 1) for reference in step.references})
            with_citations = f"{step.sentence.removesuffix('.')} [{', '.join(map(str, cited))}]."
            sentences.append(with_citations if cited else step.sentence)
        return cls(" ".join(sentences), list(numbers))

    def to_text(self) -> str:
        bibliography = "".join(f"[{number}] {reference}\n" for number, reference in enumerate(self.references, 1))
        return f"{self.paragraph}\n\n{bibliography}"
