"""The report content of a run: one search of one scan."""

from pathlib import Path

from boldtile.components.figures import marks
from boldtile.components.report_content.model import ContentOptions, ReportContent
from boldtile.components.report_content.run import exports
from boldtile.components.report_content.run.findings import Findings
from boldtile.components.report_content.run.slides import build_slides
from boldtile.engine.core.model import Result, Scan
from boldtile.engine.core.simulation_labels import are_simulated
from boldtile.engine.evaluation import state_connectivity
from boldtile.engine.evaluation.task import responses
from boldtile.engine.evaluation.task.statistics import describe_task_test, get_task_statistics
from boldtile.engine.export.answer import summarise_result
from boldtile.engine.storage import serialization


def build_content(directory: Path, options: ContentOptions) -> ReportContent:
    return build_run_content(*serialization.load_run(directory), options.selected)


def build_run_content(scan: Scan, result: Result, selected: tuple[int, ...] = ()) -> ReportContent:
    findings, task = Findings(scan, result, selected), get_task_statistics(scan, result)
    steps = [*result.steps, *([describe_task_test(task)] if task and not result.task else [])]
    steps += [state_connectivity.STEP] * bool(marks.get_states(result))
    steps += [responses.STEP] * bool(task and exports.list_responding(findings))
    return ReportContent(
        "Brain regions that act together",
        scan.name,
        summarise_result(scan, result),
        build_slides(findings),
        exports.list_figures(findings),
        exports.list_tables(findings),
        exports.list_downloads(findings),
        steps,
        result.notes,
        are_simulated(scan.steps),
    )
