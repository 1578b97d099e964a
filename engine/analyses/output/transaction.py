"""Write a result directory as a transaction: it ends with the complete old result or the complete new one.

    OUTPUT/.boldtile.partial/new/           the new result, while it is computed
    OUTPUT/.boldtile.partial/old/           the old result, during the commit
    OUTPUT/.boldtile.partial/journal.json   the new result's file names; exists only during the commit

Files are moved, not the directory, which may be a mount point or the working directory, or hold the user's own files.
All old files leave before the first new one arrives, so a reader never sees a mixture. If the process is killed
during the commit, the next transaction on the directory rolls it back.
"""

import shutil
import threading
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import ClassVar, Self

from filelock import FileLock, Timeout

from boldtile.engine.analyses.output import contents
from boldtile.engine.analyses.output.contents import RECORD_FILE, hash_inputs, list_files, list_result_files
from boldtile.engine.core.errors import InputError
from boldtile.engine.storage import atomic_files

_REMEDY = "Choose another directory, or add --overwrite."


def _move_file(name: str, source_directory: Path, target_directory: Path) -> None:
    (target_directory / name).parent.mkdir(exist_ok=True)
    (source_directory / name).replace(target_directory / name)
    if "/" in name:
        with suppress(OSError):  # the subdirectory has other files
            (source_directory / name).parent.rmdir()


def _order_record_last(names: Iterable[str]) -> list[str]:
    """Readers open the record first, so it must exist only beside a complete result."""
    return sorted(names, key=lambda name: (name == RECORD_FILE, name == "result.json", name))


class OutputTransaction:
    """Context manager that commits `staging_directory` to `directory` if its block succeeds.

    Parameters
    ----------
    directory : Path
        The value of `--out`. Unless `overwrite` is set it must be absent, empty (hidden files do not count), or hold
        an analysis with the same kind, settings and inputs.
    kind : str
        The `kind` of the record that the block writes.
    overwrite : bool
        Replace any earlier result. Files that boldtile did not write are never deleted or replaced.
    input_paths : sequence of Path or None
        Files that the command reads; none may be part of the result that is replaced.
    """

    _active: ClassVar[set[OutputTransaction]] = set()
    _commit_lock: ClassVar[threading.RLock] = threading.RLock()

    def __init__(
        self, directory: Path, kind: str, overwrite: bool = False, input_paths: Sequence[Path | None] = ()
    ) -> None:
        self.directory, self._kind, self._input_paths = directory, kind, input_paths
        self._may_replace = overwrite
        self._work_directory = directory / ".boldtile.partial"
        self.staging_directory, self._backup_directory = self._work_directory / "new", self._work_directory / "old"
        self._journal_path = self._work_directory / "journal.json"
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        if self.directory.exists() and not self.directory.is_dir():
            raise InputError(f"--out {self.directory} is a file. Give a directory.")
        with self._commit_lock, ExitStack() as cleanup:
            for path in reversed([self.directory, *self.directory.parents]):
                if not path.exists():
                    cleanup.callback(self._remove_if_empty, path)
            self._work_directory.mkdir(parents=True, exist_ok=True)
            try:
                cleanup.enter_context(FileLock(self._work_directory / "lock", blocking=False, thread_local=False))
            except Timeout:
                raise InputError(f"Another boldtile command is writing to --out {self.directory}.") from None
            cleanup.callback(self._discard_work_directory)
            self._roll_back()
            for path in (self.staging_directory, self._backup_directory):
                shutil.rmtree(path, ignore_errors=True)
                path.mkdir()
            self._check_directory()
            self._cleanup = cleanup.pop_all()
            self._active.add(self)
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._commit_lock, self._cleanup:
            self._active.discard(self)
            if error_type is None:
                self._commit()

    @classmethod
    def abort_all(cls) -> None:
        """Wait for any commit, then discard all staged results. The caller must end the process afterwards."""
        cls._commit_lock.acquire()
        for transaction in cls._active:
            transaction._cleanup.close()

    def _check_directory(self) -> None:
        result_paths = {(self.directory / name).resolve() for name in list_result_files(self.directory)}
        for path in filter(None, self._input_paths):
            if path.resolve() in result_paths:
                raise InputError(f"The input {path} is part of the result in --out. Choose another directory.")
        if self._may_replace or not any(self.directory.glob("[!.]*")):
            self._may_replace = True
        elif (record := contents.find_record(self.directory)) is None:
            raise InputError(f"--out {self.directory} is not empty. {_REMEDY}")
        elif record.get("kind") != self._kind:
            raise InputError(f"--out {self.directory} holds a result of `boldtile {record.get('kind')}`. {_REMEDY}")

    def check_same_analysis(self) -> None:
        """Raise InputError if the commit would replace a different analysis.

        The commit checks this too. Call it once the record and the inputs are staged, to fail before the computation.
        """
        if self._may_replace:
            return
        staged_inputs = hash_inputs(self.staging_directory, list_files(self.staging_directory))
        if hash_inputs(self.directory, list_result_files(self.directory)) != staged_inputs:
            raise InputError(f"--out {self.directory} holds a result for other inputs or scan options. {_REMEDY}")
        old_record, new_record = map(atomic_files.read_record, (self.directory, self.staging_directory))
        if old_record.get("settings") != new_record["settings"]:
            raise InputError(f"--out {self.directory} holds a result for other settings or inputs. {_REMEDY}")
        self._may_replace = True

    def _commit(self) -> None:
        self.check_same_analysis()
        old_names, new_names = list_result_files(self.directory), list_files(self.staging_directory)
        for name in sorted(new_names - old_names):
            path = self.directory / name
            if path.exists(follow_symlinks=False) or (path.parent != self.directory and path.parent.is_symlink()):
                raise InputError(f"boldtile did not write {path} and does not replace it. Move it, or change --out.")
        record = atomic_files.read_record(self.staging_directory)
        atomic_files.write_json(self.staging_directory / RECORD_FILE, record | {"files": sorted(new_names)})
        atomic_files.write_json(self._journal_path, sorted(new_names))
        for name in reversed(_order_record_last(old_names)):
            _move_file(name, self.directory, self._backup_directory)
        for name in _order_record_last(new_names):
            _move_file(name, self.staging_directory, self.directory)
        self._journal_path.unlink()

    def _roll_back(self) -> None:
        """Undo an incomplete commit. It can be repeated if it is interrupted itself."""
        if not self._journal_path.exists():
            return
        moved_names = set(atomic_files.read_json(self._journal_path)) - list_files(self.staging_directory)
        for name in reversed(_order_record_last(moved_names & list_files(self.directory))):
            _move_file(name, self.directory, self.staging_directory)
        for name in _order_record_last(list_files(self._backup_directory)):
            _move_file(name, self._backup_directory, self.directory)
        self._journal_path.unlink()

    def _discard_work_directory(self) -> None:
        self._roll_back()
        with suppress(FileNotFoundError):  # renamed first, so that threads that still write to it cannot add files
            self.staging_directory.replace(self._backup_directory / "discarded")
        shutil.rmtree(self._work_directory, ignore_errors=True)

    @staticmethod
    def _remove_if_empty(directory: Path) -> None:
        with suppress(OSError):
            directory.rmdir()
