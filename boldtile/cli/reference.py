"""Reference text made from the declarations. `python -m boldtile.cli.reference` writes it to the docs."""

from pathlib import Path
from typing import Any

from boldtile.engine import algorithms
from boldtile.engine.algorithms.contract import SearchParameters
from boldtile.engine.core.config import Config
from boldtile.engine.core.parameters import Declaration


def _format_value(value: Any) -> str:
    return "auto" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _format_table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def format_settings(declared: list[Declaration]) -> str:
    rows = [
        [f"`{field.name}`", _format_value(field.default), _format_value(field.study), field.allowed_values, field.help]
        for field in declared
    ]
    return _format_table(["Setting", "Default", "As in the study", "Allowed", "Meaning"], rows)


def format_overview() -> str:
    return _format_table(
        ["Name", "What it finds"],
        [[f"`{name}`", algorithms.get_algorithm(name).help] for name in algorithms.list_names()],
    )


def format_algorithm(name: str, without: tuple[Declaration, ...] = ()) -> str:
    algorithm = algorithms.get_algorithm(name)
    fields = [field for field in algorithm.parameters.get_declarations() if field not in without]
    parts = [f"## {algorithm.title} (`{name}`)", algorithm.help, *([format_settings(fields)] if fields else [])]
    for heading, lines in (
        ("Where it departs from the original:", algorithm.departures),
        ("Cite:", algorithm.references),
    ):
        if lines:
            parts += [heading, "\n".join(f"- {line}" for line in lines)]
    return "\n\n".join(parts)


def generate_pages() -> dict[str, str]:
    """The generated pages of the docs, by file name."""
    from boldtile.cli.api_reference import format_api_page

    common = SearchParameters.get_declarations()
    banner = "<!-- Made from the declarations by `python -m boldtile.cli.reference`. -->"
    algorithm_page = [
        "# Algorithms",
        "Choose one with `--algorithm NAME` and change a setting with `--set KEY=VALUE`. `--preset study` takes the "
        "settings of the 2022 comparison; the defaults are scale-free and meant for real scans. A search that reaches "
        "a cap says so in a note, and its result has `complete: false`. Speed and agreement with the original "
        "programs are in [performance](performance.md).",
        format_overview(),
        "All of them take these settings, unless their own table says otherwise:",
        format_settings(common),
        *(format_algorithm(name, tuple(common)) for name in algorithms.list_names()),
    ]
    variables = [
        [f"`BOLDTILE_{field.name.upper()}`", _format_value(field.default), field.help]
        for field in Config.get_declarations()
    ]
    settings_page = [
        "# Settings of an installation",
        "All come from the environment. [A lab's server](server.md) shows them in use, with backups and upgrades.",
        _format_table(["Variable", "Default", "Meaning"], variables),
    ]
    texts = {"algorithms.md": algorithm_page, "settings.md": settings_page, "api.md": format_api_page()}
    return {name: "\n\n".join([parts[0], banner, *parts[1:]]) + "\n" for name, parts in texts.items()}


if __name__ == "__main__":
    for file_name, text in generate_pages().items():
        (Path(__file__).parents[2] / "docs" / file_name).write_text(text)
