"""Keep a command's earlier results out of its inputs."""

from collections.abc import Sequence
from pathlib import Path

from boldtile.engine.core.errors import InputError
from boldtile.engine.io.discovery.scan_files import is_scan_candidate, list_files_recursively


def exclude_output_directory(paths: Sequence[Path], output_directory: Path) -> list[Path]:
    """Replace each of `paths` that contains `output_directory` with its scans outside that directory."""
    input_paths, resolved_output = [], output_directory.resolve()
    for path in paths:
        if path.resolve() == resolved_output:
            raise InputError("The results would lie among the scans. Choose another directory for --out.")
        if resolved_output.is_relative_to(path.resolve()):
            scan_paths = filter(is_scan_candidate, list_files_recursively(path))
            input_paths += [scan for scan in scan_paths if resolved_output not in scan.resolve().parents]
        else:
            input_paths.append(path)
    return input_paths
