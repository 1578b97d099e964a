"""Remove an analysis' dependency on the scans that it excluded, so that deleting one does not delete the analysis."""

from dataclasses import replace

from boldtile.engine.storage import atomic_files
from boldtile.engine.workspace.store import Item, Workspace


def _find_used_scan_ids(analysis: Item, scan_ids: list[str]) -> set[str]:
    if analysis.kind == "cohort":
        return set(atomic_files.read_header(analysis.directory / "cohort.npz")["scans"])
    members = atomic_files.read_record(analysis.directory)["settings"]["scans"]
    return {scan_ids[member["number"]] for member in members}


def detach_excluded_scans(workspace: Workspace, analysis: Item) -> Item:
    """Move the unused scans of a group or cohort `analysis` from `parents` to `excluded_scans`; return the new item.

    Call it after creating the analysis. It also migrates one stored by version 0.2, which has no `excluded_scans`.
    """
    if analysis.kind not in ("group", "cohort") or "excluded_scans" in analysis.meta:
        return analysis
    with workspace.get_lock("items"):
        current = workspace.find_item(analysis.key)
        if current is None or "excluded_scans" in current.meta:
            return current or analysis
        scan_keys = [key for key in current.meta["parents"] if key.split("/")[1] == "scan"]
        scan_ids = current.list_parent_ids("scan")
        used_ids = _find_used_scan_ids(current, scan_ids) if scan_ids else set()
        excluded_keys = {index: key for index, key in enumerate(scan_keys) if scan_ids[index] not in used_ids}
        for index in excluded_keys:  # version 0.2 kept a copy of every readable scan
            (current.directory / "inputs" / f"{index}.npz").unlink(missing_ok=True)
        parents = [key for key in current.meta["parents"] if key not in excluded_keys.values()]
        meta = current.meta | {"parents": parents, "excluded_scans": list(excluded_keys.values())}
        atomic_files.write_json(current.directory / "meta.json", meta)
    return replace(current, meta=meta)
