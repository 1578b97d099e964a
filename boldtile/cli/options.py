"""A terminal progress bar, and options made from parameter declarations."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Annotated, Any

import typer

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.parallel import Progress, ignore_progress
from boldtile.engine.core.parameters import Declaration
from boldtile.engine.io.options import ScanOptions


@contextmanager
def show_progress() -> Iterator[Progress]:
    """Show a transient progress bar if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield ignore_progress
        return
    from rich import progress as bars
    from rich.console import Console

    from boldtile.engine.core.jit import COMPILING, monitor_compilation

    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TimeElapsedColumn()
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        main_task, compiling = bar.add_task("Starting", total=None), bar.add_task(COMPILING, total=None, visible=False)

        def show(message: str, fraction: float | None) -> None:
            bar.update(main_task, description=message, completed=fraction or 0)
            bar.tasks[main_task].total = None if fraction is None else 1

        set_visible = partial(bar.update, compiling)
        with monitor_compilation(lambda: set_visible(visible=True), lambda: set_visible(visible=False)):
            yield show


def format_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _make_option(declared: Declaration) -> inspect.Parameter:
    kind = bool if declared.type is bool else str  # `Parameters.resolve` parses and validates the text
    names = format_flag(declared.name) + (f"/{format_flag('no_' + declared.name)}" if declared.default is True else "")
    metavar = "|".join(map(str, declared.choices)) or {int: "N", float: "X", str: "TEXT"}.get(declared.type)
    option = typer.Option(names, help=declared.help, metavar=metavar, show_default=False)
    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(declared.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def add_scan_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `options: ScanOptions` argument by one command-line option for each field."""
    declared = ScanOptions.get_declarations()

    @wraps(command)
    def call_command(**arguments: Any) -> None:
        values = {field.name: value for field in declared if (value := arguments.pop(field.name)) is not None}
        command(options=ScanOptions.resolve(values), **arguments)

    parameters = [field for field in inspect.signature(command).parameters.values() if field.name != "options"]
    call_command.__dict__["__signature__"] = inspect.Signature([*parameters, *map(_make_option, declared)])
    return call_command


def parse_assignments(pairs: list[str] | None) -> dict[str, str]:
    """Parse `KEY=VALUE` strings into a mapping."""
    for pair in pairs or ():
        if "=" not in pair:
            raise InputError(f"Expected KEY=VALUE, not {pair!r}.")
    return {key.strip(): value.strip() for key, value in (pair.split("=", 1) for pair in pairs or ())}
