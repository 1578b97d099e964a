"""Text formatting shared by notes and error messages."""

import re
from collections.abc import Iterable


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_list(names: Iterable[object], limit: int = 60) -> str:
    items = [truncate_text(str(name)) for name in names]
    return ", ".join(items[:limit]) + (f" and {len(items) - limit:,} more" if len(items) > limit else "")


def truncate_text(text: str, length: int = 80) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def strip_cli_flags(text: str) -> str:
    """Remove the parenthesised command-line flags from `text`, for display in the web app."""
    return re.sub(r" \(--[^)]*\)", "", text)
