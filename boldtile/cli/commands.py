"""The `boldtile` command. Each command imports what it needs itself, so that the others start quickly."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from boldtile._version import __version__
from boldtile.cli.options import add_scan_options, format_flag, parse_assignments, show_progress
from boldtile.engine.core.errors import AmbiguousInputError, InputError
from boldtile.engine.core.parallel import limit_library_threads
from boldtile.engine.io.options import ScanOptions

if TYPE_CHECKING:
    from boldtile.engine.accounts.registry import Accounts
    from boldtile.engine.analyses.common.execution import OutputOptions
    from boldtile.engine.core.model import Note

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
users = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Manage the accounts of a lab's server.")
app.add_typer(users, name="user")

Scans = Annotated[list[Path], typer.Argument(metavar="SCAN...", help="Images or tables, or directories or zips.")]
Runs = Annotated[list[Path], typer.Argument(metavar="SCAN", help="An image or a table. Several are joined as runs.")]
Inputs = Annotated[
    list[Path], typer.Argument(metavar="INPUT", help="Time series or connectivity matrices, or a table of features.")
]
ResultDirectory = Annotated[Path, typer.Argument(metavar="DIR", help="A result directory.")]
Participants = Annotated[Path | None, typer.Option(metavar="FILE", help="A table with a line for each subject.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The output directory.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a different result in --out. Other files stay.")]
Algorithm = Annotated[str, typer.Option(metavar="NAME", help="See `boldtile algorithms`.")]
Preset = Annotated[str, typer.Option(metavar="default|study", help="`study` takes the published settings.")]
Values = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting. May be repeated.")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="The same seed gives the same result.")]
Surrogates = Annotated[int, typer.Option(metavar="N", min=0, help="For the tests against chance; 0 skips them.")]
Contrasts = Annotated[
    list[str] | None,
    typer.Option("--contrast", metavar="EXPRESSION", help='Conditions to compare: "2bk_* - 0bk_*". May be repeated.'),
]
WorkspaceDir = Annotated[Path | None, typer.Option(metavar="DIR", help="Where scans, runs and accounts are stored.")]


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"boldtile {__version__}")
        raise typer.Exit


@app.callback()
def boldtile(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Find which brain regions act together, and when."""


def _print_notes(notes: Iterable[Note], *lines: str) -> None:
    print(*(f"{'Warning' if note.level == 'warning' else 'Note'}: {note.text}" for note in notes), *lines, sep="\n")


def _print_summary(notes: Iterable[str], verdict: Iterable[str], out: Path) -> None:
    print(*(f"Note: {note}" for note in notes), *verdict, f"The result is in {out}", sep="\n")


@contextmanager
def _open_output(directory: Path, overwrite: bool) -> Iterator[OutputOptions]:
    """Show progress, and leave no partial result in --out if the command is interrupted."""
    from boldtile.engine.analyses.common.execution import OutputOptions
    from boldtile.engine.analyses.output.signals import abort_transactions_on_termination

    with abort_transactions_on_termination(), show_progress() as progress:
        yield OutputOptions(directory, progress, overwrite)


def _set_workspace(workspace: Path | None) -> None:
    """Set BOLDTILE_WORKSPACE, which child processes inherit."""
    if directory := workspace or os.environ.get("BOLDTILE_WORKSPACE"):
        os.environ["BOLDTILE_WORKSPACE"] = str(Path(directory).expanduser().resolve())


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="Any address but loopback requires accounts.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8050,
    workspace: WorkspaceDir = None,
) -> None:
    """Start the dashboard."""
    from boldtile.engine.core.config import is_loopback

    _set_workspace(workspace)
    shared = not is_loopback(host) or any(os.environ.get(f"BOLDTILE_{name}") for name in ("PROXY", "PREFIX"))
    os.environ["BOLDTILE_ACCOUNTS"] = "true" if shared else os.environ.get("BOLDTILE_ACCOUNTS") or "false"
    from boldtile.cli.serve import serve

    serve(host, port)


@app.command()
@add_scan_options
def extract(scan: Runs, out: Annotated[Path, typer.Option(metavar="FILE.tsv")], options: ScanOptions) -> None:
    """Write a scan's region time series as a table."""
    from boldtile.engine.analyses.run import workflow

    with show_progress() as progress:
        loaded = workflow.extract_series(scan, options, out, progress)
    _print_notes(loaded.notes, f"{len(loaded.regions):,} regions x {loaded.n_volumes:,} volumes are in {out}")


@app.command()
@add_scan_options
def run(
    scan: Runs,
    out: Out,
    options: ScanOptions,
    algorithm: Algorithm = "auto",
    preset: Preset = "default",
    values: Values = None,
    seed: Seed = 0,
    surrogates: Surrogates = 99,
    keep: Annotated[
        str, typer.Option(metavar="N|all", help="How many distinct biclusters; `all` filters none.")
    ] = "50",
    contrasts: Contrasts = None,
    overwrite: Overwrite = False,
) -> None:
    """Bicluster a scan, and test what is found against chance."""
    from boldtile.engine.analyses.common.pipeline import RunSettings
    from boldtile.engine.analyses.run import workflow
    from boldtile.engine.export.answer import summarise_result

    if keep != "all" and not keep.isdecimal():
        raise InputError(f"--keep takes a number or `all`, not {keep!r}.")
    max_count = None if keep == "all" else int(keep)
    settings = RunSettings(
        algorithm, preset, parse_assignments(values), seed, surrogates, max_count, (*(contrasts or ()),)
    )
    with _open_output(out, overwrite) as output:
        loaded, result = workflow.run_files(scan, options, settings, output)
    location = f"{len(result.biclusters):,} of {result.n_found:,} biclusters are in {out / 'result.json'}"
    _print_notes(result.notes, summarise_result(loaded, result), location)


@app.command()
@add_scan_options
def score(
    scan: Annotated[Path, typer.Argument(help="An image or a table.")],
    biclusters: Annotated[Path, typer.Argument(help="JSON: a list of biclusters, as in result.json.")],
    out: Out,
    options: ScanOptions,
    contrasts: Contrasts = None,
    overwrite: Overwrite = False,
) -> None:
    """Compute the metrics of biclusters found elsewhere."""
    from boldtile.engine.analyses.run import workflow

    with _open_output(out, overwrite) as output:
        result = workflow.score_biclusters(scan, options, biclusters, output, tuple(contrasts or ()))
    _print_notes(result.notes, f"The metrics of {result.n_found:,} biclusters are in {out / 'result.json'}")


@app.command()
@add_scan_options
def compare(
    scans: Scans,
    out: Out,
    options: ScanOptions,
    algorithms: Annotated[
        str,
        typer.Option(metavar="A,B", help="Default: the study's and `episodes`; with events, the state algorithms too."),
    ] = "",
    preset: Annotated[str, typer.Option(metavar="default|study|sweep", help="`sweep` is the study's own.")] = "default",
    values: Annotated[list[str] | None, typer.Option("--set", metavar="[ALGORITHM.]KEY=VALUE")] = None,
    sweep: Annotated[list[str] | None, typer.Option(metavar="[ALGORITHM.]KEY=A,B", help="Try each value.")] = None,
    seed: Seed = 0,
    surrogates: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="0 skips the tests. Default: 99, or 19 for 5 scans or more.")
    ] = None,
    every_bicluster: Annotated[
        bool, typer.Option("--every-bicluster", help="List them all, even past a million.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Compare algorithms on one scan or many."""
    from boldtile.engine.analyses.compare.plan import make_plan
    from boldtile.engine.analyses.compare.summary import list_sentences
    from boldtile.engine.analyses.compare.workflow import compare_files

    swept = {key: value.split(",") for key, value in parse_assignments(sweep).items()}
    plan = make_plan(algorithms.replace(",", " ").split(), preset, parse_assignments(values) | swept, seed, surrogates)
    with _open_output(out, overwrite) as output:
        summary = compare_files(scans, options, plan, output, every_bicluster)
    _print_summary(summary["notes"], list_sentences(summary), out)


@app.command()
@add_scan_options
def group(
    scans: Scans,
    out: Out,
    options: ScanOptions,
    participants: Participants = None,
    predict: Annotated[str | None, typer.Option(metavar="COLUMN", help="Two groups to tell apart.")] = None,
    score: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="To relate modules to.")] = None,
    covariate: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="To allow for.")] = None,
    hold_out: Annotated[str | None, typer.Option(metavar="COLUMN", help="Test on one site at a time.")] = None,
    algorithm: Algorithm = "episodes",
    preset: Preset = "default",
    values: Values = None,
    seed: Seed = 0,
    surrogates: Annotated[int | None, typer.Option(metavar="N", min=0, help="For the tests; 0 skips them.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Find modules that recur across scans, and classify by them."""
    from boldtile.engine.analyses.group import workflow
    from boldtile.engine.analyses.group.settings import GroupSettings

    settings = GroupSettings(
        algorithm=algorithm,
        preset=preset,
        values=parse_assignments(values),
        seed=seed,
        surrogates=GroupSettings.surrogates if surrogates is None else surrogates,
        predict=predict,
        scores=tuple(score or ()),
        covariates=tuple(covariate or ()),
        hold_out=hold_out,
    )
    with _open_output(out, overwrite) as output:
        result = workflow.analyse_files(scans, options, settings, participants, output)
    _print_summary(result["notes"], result["summary"], out)


@app.command()
@add_scan_options
def cohort(
    inputs: Inputs,
    out: Out,
    options: ScanOptions,
    participants: Participants = None,
    controls: Annotated[str | None, typer.Option(metavar="COLUMN=VALUE", help="Who the controls are.")] = None,
    score: Annotated[str | None, typer.Option(metavar="COLUMN", help="A clinical score to relate to.")] = None,
    preset: Preset = "default",
    values: Values = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Look for subtypes in a cohort, by co-clustering subjects and connections."""
    from boldtile.engine.analyses.cohort import workflow
    from boldtile.engine.analyses.cohort.settings import CohortSettings

    settings = CohortSettings(preset, parse_assignments(values), seed, controls, score)
    with _open_output(out, overwrite) as output:
        result = workflow.analyse_files(inputs, options, settings, participants, output)
    _print_summary(result["notes"], result["verdict"]["lines"], out)


@app.command()
@add_scan_options
def assign(
    directory: ResultDirectory,
    inputs: Inputs,
    out: Annotated[Path, typer.Option(metavar="FILE.tsv")],
    options: ScanOptions,
    participants: Participants = None,
) -> None:
    """Assign new subjects to the subtypes of a fitted cohort."""
    from boldtile.engine.analyses.cohort import workflow

    with show_progress() as progress:
        result = workflow.assign_files(directory, inputs, options, participants, out, progress)
    _print_summary(result["notes"], [], out)


@app.command()
def report(directory: ResultDirectory, out: Annotated[Path, typer.Option(metavar="FILE.html")]) -> None:
    """Write an analysis' report: one HTML file that opens offline."""
    from boldtile.components.export.report import render_report
    from boldtile.engine.analyses.output.contents import check_output_file
    from boldtile.engine.storage.atomic_files import write_bytes

    check_output_file(out)
    page = render_report(directory)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(out, page.encode())
    _print_summary([], [], out)


@app.command()
def replay(directory: ResultDirectory, out: Out, overwrite: Overwrite = False) -> None:
    """Repeat an analysis from its record."""
    from boldtile.engine.analyses.replay import replay_analysis

    with _open_output(out, overwrite) as output:
        changed = replay_analysis(directory, output)
    _print_summary((f"{change}, so the result may differ." for change in changed), [], out)


@app.command()
def algorithms(name: Annotated[str | None, typer.Argument(help="Show this one's settings.")] = None) -> None:
    """List the algorithms, or one's settings."""
    from boldtile.cli import reference

    print(reference.format_algorithm(name) if name else reference.format_overview())


@app.command()
def prepare(behind: Annotated[bool, typer.Option(hidden=True)] = False) -> None:
    """Compile the numba kernels now, so that no later command waits for it."""
    from boldtile.cli.prepare import prepare

    os.nice(10 if behind else 0)
    with show_progress() as progress:
        prepare(progress, 1 if behind else None)


@app.command()
def worker(
    workspace: WorkspaceDir = None, jobs: Annotated[int, typer.Option(min=1, help="How many at once.")] = 1
) -> None:
    """Execute a server's jobs on this machine. Needs BOLDTILE_BROKER and the shared workspace."""
    from importlib.util import find_spec

    from boldtile.engine.core.config import get_config

    _set_workspace(workspace)
    if not (get_config().broker and find_spec("celery")):
        raise InputError("A worker needs BOLDTILE_BROKER, a Redis URL, and boldtile installed with its `celery` extra.")
    from boldtile.components.background.worker import run_remote_worker

    run_remote_worker(jobs)


def _open_accounts(workspace: Path | None) -> Accounts:
    from boldtile.engine.accounts.registry import Accounts
    from boldtile.engine.workspace.store import Workspace

    _set_workspace(workspace)
    return Accounts(Workspace())


def _print_archives(accounts: Accounts, user_name: str) -> None:
    from boldtile.engine.accounts.archives import list_archives

    for name in (archive.user for archive in list_archives(accounts.workspace, user_name)):
        print(f"Earlier data of {user_name} are archived as {name}.")
        print(f"  To restore them: boldtile user restore {name}")
        print(f"  To delete them:  boldtile user remove {name} --delete-data")


def _read_password() -> str:
    if sys.stdin.isatty():
        return typer.prompt("Password", hide_input=True, confirmation_prompt=True)
    return sys.stdin.readline().rstrip("\r\n")


@users.command("add")
def add_user(
    name: str,
    admin: Annotated[bool, typer.Option("--admin", help="May see the Admin page, as the first account does.")] = False,
    workspace: WorkspaceDir = None,
) -> None:
    """Add an account. The password is asked for, or read from standard input."""
    accounts = _open_accounts(workspace)
    accounts.add(name.lower(), _read_password(), admin)
    _print_archives(accounts, name.lower())


@users.command("passwd")
def change_password(name: str, workspace: WorkspaceDir = None) -> None:
    """Set a new password, which signs the user out everywhere."""
    _open_accounts(workspace).set_password(name.lower(), _read_password())


@users.command("remove")
def remove_user(
    name: str,
    delete_data: Annotated[bool, typer.Option("--delete-data", help="Delete their scans and results too.")] = False,
    workspace: WorkspaceDir = None,
) -> None:
    """Remove an account, and end its sessions, jobs, links and shares. Its data are archived."""
    from boldtile.engine.accounts.archives import get_user_name
    from boldtile.engine.deletion.summary import count_items

    accounts = _open_accounts(workspace)
    if deleted_items := accounts.remove(name.lower(), delete_data):
        user_name = get_user_name(name.lower())
        owned_counts = count_items(item for item in deleted_items if get_user_name(item.owner) == user_name)
        print(f"Deleted: {', '.join(owned_counts)}.")
        if foreign_counts := count_items(item for item in deleted_items if get_user_name(item.owner) != user_name):
            print(f"Deleted from other users, who made them from those data: {', '.join(foreign_counts)}.")
    _print_archives(accounts, name.lower())


@users.command("restore")
def restore_user_data(
    name: Annotated[str, typer.Argument(help="A user name, or an archive from `user list --removed`.")],
    workspace: WorkspaceDir = None,
) -> None:
    """Give a removed account's archived data to the current account of that name."""
    if remaining := _open_accounts(workspace).restore_data(name.lower()):
        print(f"{len(remaining):,} items stay in {remaining[0].owner}: the account has items with their ids.")


@users.command("list")
def list_users(
    removed: Annotated[bool, typer.Option("--removed", help="List the archives of removed accounts instead.")] = False,
    workspace: WorkspaceDir = None,
) -> None:
    """List the accounts."""
    from boldtile.engine.accounts.archives import list_archives

    accounts = _open_accounts(workspace)
    if removed:
        lines = [archive.user for archive in list_archives(accounts.workspace)]
    else:
        lines = [account.name + "\tadministrator" * account.administrator for account in accounts.load_all().values()]
    for line in lines:
        print(line)


def _format_error(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error.filename or 'The file'} cannot be used: {error.strerror}."
    if isinstance(error, AmbiguousInputError) and error.option and format_flag(error.option) not in str(error):
        values = "|".join(str(value) for value in error.choices if not isinstance(value, bool))
        return f"{error} Answer with {format_flag(error.option)} {values}".rstrip() + "."
    return str(error) or "There is not enough memory for this."


def _tune_process() -> None:
    limit_library_threads()
    # Imports make many objects and no garbage: looking for it, then and at exit, is a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python would not notice Ctrl-C until a kernel returns


def main(arguments: list[str] | None = None) -> None:
    _tune_process()
    try:
        app(arguments, prog_name="boldtile")
    except (InputError, OSError, MemoryError) as error:
        print(f"boldtile: {_format_error(error)}", file=sys.stderr)
        sys.exit(2)
