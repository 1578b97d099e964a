"""File formats. Each module in this package declares a `FORMAT` and is discovered automatically."""

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from boldtile.engine.core.errors import InputError
from boldtile.engine.io.recording import ReadRequest, Recording


@dataclass(frozen=True)
class Format:
    title: str
    suffixes: tuple[str, ...]
    """Lowercase. The format with the longest matching suffix is selected."""
    read: Callable[[Sequence[Path], ReadRequest], Recording]
    """Reads the files of one run."""
    group_runs: Callable[[Sequence[Path]], list[list[Path]]] = lambda paths: [[path] for path in paths]
    """Groups files into runs, for formats with several files per run."""


@cache
def list_formats() -> list[Format]:
    return [importlib.import_module(f"{__name__}.{module.name}").FORMAT for module in pkgutil.iter_modules(__path__)]


def find_format(path: Path) -> Format | None:
    name, formats = path.name.lower(), list_formats()
    matches = [(len(suffix), format) for format in formats for suffix in format.suffixes if name.endswith(suffix)]
    return max(matches, key=lambda match: match[0])[1] if matches else None


def require_format(path: Path) -> Format:
    if format := find_format(path):
        return format
    raise InputError(format_unsupported_message(path))


def format_unsupported_message(path: Path) -> str:
    supported = "; ".join(f"{format.title} ({' '.join(format.suffixes)})" for format in list_formats())
    return f"{path.name} is in no format that boldtile reads as a scan. It reads {supported}."
