"""Format p-values for text and tables."""


def format_p_value(p: float | None) -> str:
    return "–" if p is None or p != p else f"{p:.2g}" if p >= 0.001 else "< 0.001"


def format_p(p: float) -> str:
    return f"p {'= ' * (p >= 0.001)}{format_p_value(p)}"
