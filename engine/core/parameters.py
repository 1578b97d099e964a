"""Parameter declarations, from which validation, `--set`, forms, the reference page and methods text derive."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import NoneType
from typing import Any, Literal, Self, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from boldtile.engine.core.errors import InputError

PRESETS = ("default", "study")


def make_field(
    default: Any,
    title: str,
    help: str,
    *,
    low: float | None = None,
    high: float | None = None,
    study: Any = ...,
    advanced: bool = False,
) -> Any:
    """Declare a field of `Parameters`. `study` is its value as published, if not the default.

    The annotation gives the type: bool, int, float, str or a Literal, each optionally `| None` for "automatic".
    """
    extra = {"low": low, "high": high, "study": default if study is ... else study, "advanced": advanced}
    return Field(default, title=title, description=help, ge=low, le=high, json_schema_extra=extra)


@dataclass(frozen=True)
class Declaration:
    """The metadata of one parameter, for forms and documentation."""

    name: str
    title: str
    help: str
    type: type
    choices: tuple[Any, ...]
    optional: bool
    default: Any
    study: Any
    low: float | None
    high: float | None
    advanced: bool

    @property
    def allowed_values(self) -> str:
        """A description of the valid values."""
        if self.choices:
            text = "one of " + ", ".join(map(str, self.choices))
        else:
            text = {bool: "true or false", int: "a whole number", float: "a number"}.get(self.type, "text")
        if self.low is not None:
            text += f" from {self.low:,}" + (" up" if self.high is None else f" to {self.high:,}")
        return text + (", or auto" if self.optional else "")


def _build_declaration(name: str, field: FieldInfo) -> Declaration:
    annotation: Any = field.annotation
    members = get_args(annotation) if get_origin(annotation) is Union else (annotation,)
    kind = members[0]
    choices = get_args(kind) if get_origin(kind) is Literal else ()
    extra: Any = field.json_schema_extra
    value_type, optional = type(choices[0]) if choices else kind, NoneType in members
    title, help = field.title or name, field.description or ""
    return Declaration(name, title, help, value_type, choices, optional, field.default, **extra)


class Parameters(BaseModel):
    """Base class of every parameter group."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def get_declarations(cls) -> list[Declaration]:
        return [_build_declaration(name, field) for name, field in cls.model_fields.items()]

    @classmethod
    def resolve(cls, values: Mapping[str, Any] | None = None, preset: str = "default") -> Self:
        """Return `preset` overridden by `values`, which may be strings as typed on the command line."""
        if preset not in PRESETS:
            raise InputError(f"There is no preset {preset!r}. Choose one of {', '.join(PRESETS)}.")
        declared = {declaration.name: declaration for declaration in cls.get_declarations()}
        resolved = {name: getattr(declaration, preset) for name, declaration in declared.items()}
        for name, value in (values or {}).items():
            if name not in declared:
                raise InputError(f"There is no setting {name!r} here. The settings are: {', '.join(declared)}.")
            resolved[name] = None if declared[name].optional and value in ("", "auto") else value
        try:
            return cls(**resolved)
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            raise InputError(f"{name} must be {declared[name].allowed_values}, not {resolved[name]!r}.") from None
