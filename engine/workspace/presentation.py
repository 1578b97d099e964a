"""A user's customisation of an analysis' slides, stored per user as a `presentation` item."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from boldtile.engine.core.errors import InputError
from boldtile.engine.workspace.store import Item, UserWorkspace

MAX_SLIDES = 500
MAX_NOTE_LENGTH = 400
_SlideKey = Annotated[str, Field(max_length=200)]


class Arrangement(BaseModel):
    """Only the user's overrides, by slide key, so that the rest follows the analysis as significance results arrive."""

    model_config = ConfigDict(extra="forbid", strict=True)

    order: list[_SlideKey] = Field(default=[], max_length=MAX_SLIDES)
    shown: dict[_SlideKey, bool] = Field(default={}, max_length=MAX_SLIDES)
    notes: dict[_SlideKey, Annotated[str, Field(max_length=MAX_NOTE_LENGTH)]] = Field(default={}, max_length=MAX_SLIDES)
    chosen: list[Annotated[int, Field(ge=0, lt=2**31)]] = Field(default=[], max_length=MAX_SLIDES)
    """Indices of the biclusters that were selected on the analysis' page."""
    names: bool = False

    @classmethod
    def parse(cls, value: Any) -> Self:
        try:
            return cls.model_validate(value)
        except ValidationError:
            limits = f"{MAX_SLIDES} slides, and {MAX_NOTE_LENGTH} characters per note"
            raise InputError(f"These slides cannot be saved. The limits are {limits}.") from None


def _get_presentation_id(analysis: Item) -> str:
    return f"{analysis.kind}-{analysis.id}"


def load_arrangement(space: UserWorkspace, analysis: Item) -> Arrangement:
    item = space.find_item("presentation", _get_presentation_id(analysis))
    return Arrangement.parse(item.meta["arrangement"]) if item else Arrangement()


def save_arrangement(space: UserWorkspace, analysis: Item, arrangement: Arrangement) -> str:
    """Return the id of the `presentation` item, which is deleted with `analysis`."""
    id, meta = _get_presentation_id(analysis), {"arrangement": arrangement.model_dump()}
    if not space.find_item("presentation", id):
        with space.create_item("presentation", id, analysis.name, [(analysis.kind, analysis.id)], meta):
            pass
    return space.update_item("presentation", id, **meta).id
