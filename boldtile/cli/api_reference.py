"""Generate `docs/api.md` from the docstrings of the public API, which use numpydoc sections."""

import importlib
import inspect
import re
from annotationlib import Format
from typing import Any

_MODULES = {
    "Reading scans": "scans",
    "Estimators": "estimators",
    "Analyses of several scans": "analyses",
    "Results": "results",
    "Plotting": "plotting",
    "Datasets": "datasets",
}
_SECTION = re.compile(r"^(\w+)\n-+\n", re.MULTILINE)
_ENTRY = re.compile(r"^(\S.*)((?:\n +.*)*)", re.MULTILINE)


def _format_docstring(docstring: str | None, omitted_entries: str = "") -> str:
    introduction, *sections = _SECTION.split(inspect.cleandoc(docstring or ""))
    parts = [introduction.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        lines = []
        for entry in _ENTRY.finditer(body):
            (name, _, kind), description = entry[1].partition(" : "), " ".join(entry[2].split())
            if entry[0] not in omitted_entries:
                lines.append(f"- `{name}`" + f" ({kind})" * bool(kind) + f": {description}" * bool(description))
        parts += [f"{title}:", "\n".join(lines)] * bool(lines)
    return "\n\n".join(parts)


def _format_call(name: str, function: Any) -> str:
    signature = inspect.signature(function, annotation_format=Format.STRING)
    parameters = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    return f"{name}{inspect.Signature(parameters)}"


def _format_members(cls: type) -> list[str]:
    parts = []
    for name, member in vars(cls).items():
        if not name.startswith("_") and isinstance(member, property | classmethod) | inspect.isfunction(member):
            heading = name if isinstance(member, property) else _format_call(name, getattr(cls, name))
            parts += [f"#### `{heading}`", _format_docstring(member.__doc__)] * bool(member.__doc__)
    return parts


def format_api_page() -> list[str]:
    from boldtile._base import COMMON_DOCUMENTATION, BaseBiclustering
    from boldtile.engine.core import errors, model

    parts = ["# API reference", "[Python](python.md) shows these in use. Import every name from `boldtile`."]
    for title, module_name in _MODULES.items():
        module = importlib.import_module(f"boldtile.{module_name}")
        prefix = f"{module_name}." * (module_name in ("plotting", "datasets"))
        parts.append(f"## {title}")
        if module_name == "estimators":
            parts += [_format_docstring(f"All estimators share these.\n\nParameters\n---\n{COMMON_DOCUMENTATION}")]
            parts += _format_members(BaseBiclustering)
        for name in module.__all__:
            member = getattr(module, name)
            heading = name if inspect.isclass(member) else _format_call(prefix + name, member)
            omitted = COMMON_DOCUMENTATION * (module_name == "estimators")
            parts += [f"### `{heading}`", _format_docstring(member.__doc__, omitted)]
            parts += _format_members(member) if inspect.isclass(member) else []
    parts.append("## Data types and errors")
    for cls in (model.Scan, errors.InputError, errors.AmbiguousInputError):
        parts += [f"### `{cls.__name__}`", _format_docstring(cls.__doc__), *_format_members(cls)]
    return parts
