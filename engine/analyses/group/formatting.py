"""Format a group result as sentences. Each function takes the content of `result.json`, or a part of it."""

from collections.abc import Mapping
from typing import Any

from boldtile.engine.analyses.common.p_values import format_p
from boldtile.engine.core.formatting import format_count
from boldtile.engine.evaluation.verdicts import ALPHA

Document = Mapping[str, Any]

BASELINES = {"connectivity": "steady connectivity", "motion": "motion alone"}
MEASURES = {"rate": "rate", "duration": "mean duration", "share": "share of the scan"}


def get_units(result: Document) -> dict[str, str]:
    rate, duration = ("per minute", "s") if result["in_seconds"] else ("per 100 volumes", "volumes")
    return {"rate": rate, "duration": duration, "share": "%"}


def get_overall_tone(result: Document) -> str:
    verdicts = {module["verdict"] for module in result["modules"]}
    return next((verdict for verdict in ("finding", "coupled") if verdict in verdicts), "chance")


def format_recurrence(result: Document) -> str:
    modules, scans = result["modules"], f"{len(result['scans']):,} scans"
    if not modules:
        return f"No group of regions recurs across these {scans}."
    verdicts = [module["verdict"] for module in modules]
    if finding_count := verdicts.count("finding"):
        best = modules[verdicts.index("finding")]
        size = f"{len(best['rows'])} regions, in {len(best['scans']):,} of {scans}"
        if finding_count == 1:
            return f"1 module recurs beyond chance: {size}."
        return f"{finding_count} modules recur beyond chance. The strongest has {size}."
    if "untested" in verdicts:
        module_count = format_count(len(modules), "module")
        return f"{module_count} in {scans}, not tested against chance, so none is a finding yet."
    if n_coupled := verdicts.count("coupled"):
        return f"No module goes beyond steady connectivity, which explains the {n_coupled} that these {scans} share."
    return f"No module recurs beyond chance in these {scans}: unrelated biclusters overlap as much."


def format_activity(module: Document) -> str:
    """Return what the module's regions do. Results of earlier versions lack the key `quiet`."""
    return "go quiet" if module.get("quiet") else "act together"


def format_quiet_modules(result: Document) -> list[str]:
    """Return a sentence on the significant modules that are only an amplitude drop, or an empty list."""
    numbers = [str(k) for k, module in enumerate(result["modules"], 1) if module["significant"] and module.get("quiet")]
    label = f"module{'s' * (len(numbers) > 1)} {', '.join(numbers)}"
    return [f"In {label} the regions go quiet, which does not show a signal that they share."] * bool(numbers)


def format_condition(module: Document, with_p: bool = True) -> str:
    """Return "" unless the module is significantly associated with a task condition."""
    if not (task := module["task"]) or task["p"] > ALPHA:
        return ""
    share, expected = (task[key][task["condition"]] for key in ("share", "expected"))
    p = f" ({format_p(task['p'])})" * with_p
    return f"{share:.0%} of its time is during {task['condition']}, against {expected:.0%} by chance{p}."


def format_classification(result: Document) -> str:
    metrics, (first, second) = result["classification"], result["design"]["predict"]["levels"]
    verb = "tell" if metrics["p"] <= ALPHA else "do not tell"
    baselines = ", ".join(f"{label} {metrics['baselines'][name]['auc']:.2f}" for name, label in BASELINES.items())
    low, high = metrics["interval"]
    return (
        f"Modules {verb} {first} from {second}: AUC {metrics['auc']:.2f} (95% interval {low:.2f} to {high:.2f}, "
        f"{format_p(metrics['p'])}); {baselines}."
    )


def compare_baselines(metrics: Document) -> str:
    """Compare the modules with each baseline, by the interval of the difference in AUC."""
    leads = {label: metrics["baselines"][name]["lead"] for name, label in BASELINES.items()}
    comparisons = [
        f"{'better than' if low > 0 else 'worse than' if high < 0 else 'not clearly different from'} {label}"
        for label, (low, high) in leads.items()
    ]
    if all(low <= 0 <= high for low, high in leads.values()):
        return f"Modules are not clearly different from {' or from '.join(leads)}."
    return f"Modules are {comparisons[0]}, and {comparisons[1]}."


def get_variables(result: Document) -> dict[str, Document]:
    """Return the tested variables by column name."""
    design = result["design"]
    return {variable["column"]: variable for variable in filter(None, [design["predict"], *design["scores"]])}


def select_statistics(result: Document, column: str) -> list[Document]:
    return [row for row in result["statistics"] if row["variable"] == column and row["r"] is not None]


def find_strongest(result: Document, column: str) -> Document | None:
    return max(select_statistics(result, column), key=lambda statistic: abs(statistic["r"]), default=None)


def format_relation(result: Document, statistic: Document) -> str:
    """Describe `statistic`, a variable's strongest, without numbers or a full stop."""
    column, module = statistic["variable"], f"Module {statistic['module'] + 1}"
    levels, is_positive = get_variables(result)[column]["levels"], statistic["r"] > 0
    if statistic["p_corrected"] > ALPHA:
        return f"No module {'differs by' if levels else 'goes with'} {column} beyond chance"
    phrase = "appears more often" if statistic["measure"] == "rate" else "fills more of the scan"
    if levels:
        return f"{module} {phrase} in “{levels[not is_positive]}” than in “{levels[is_positive]}”"
    return f"{module} {phrase} where {column} is {'higher' if is_positive else 'lower'}"


def format_correlation(statistic: Document) -> str:
    prefix = "the closest: " * (statistic["p_corrected"] > ALPHA)
    return f"{prefix}r = {statistic['r']:.2f}, corrected {format_p(statistic['p_corrected'])}"


def format_association(result: Document, column: str) -> str:
    if (statistic := find_strongest(result, column)) is None:
        return f"Modules could not be related to {column}: too few scans have it, or it does not vary."
    return f"{format_relation(result, statistic)} ({format_correlation(statistic)})."


def format_summary(result: Document) -> list[str]:
    lines = [format_recurrence(result), *format_quiet_modules(result)]
    lines += [f"Module {k}: {text}" for k, text in enumerate(map(format_condition, result["modules"]), 1) if text][:3]
    lines += [format_association(result, column) for column in get_variables(result) if result["modules"]]
    return lines + ([format_classification(result)] if result["classification"] else [])
