"""`boldtile prepare`: compile the kernels and compute the example."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from filelock import FileLock

from boldtile.engine import algorithms
from boldtile.engine.core.config import CACHE
from boldtile.engine.core.jit import COMPILING
from boldtile.engine.core.model import Biclusters
from boldtile.engine.core.parallel import Progress, get_thread_count
from boldtile.engine.tasks import examples, precompilation


def _prepare_first_page() -> None:
    from boldtile.components.brain import geometry

    examples.ensure_example(examples.get_template())
    geometry.prepare()


def _compile_matching() -> None:
    from boldtile.engine.evaluation import matching

    biclusters = Biclusters.from_lists([[0, 1]], [[0, 1]])
    matching.compute_recovery(biclusters, biclusters)
    matching.compute_clustering_error(biclusters, biclusters)


def _compile_cohort_kernels() -> None:
    from boldtile.engine.analyses.cohort import analysis

    analysis.precompile_cohort_kernels()


def prepare(progress: Progress, processes: int | None = None) -> None:
    """Use processes, because compilation holds the GIL. What the first page needs is compiled first."""
    with FileLock(CACHE / "prepare.lock"):
        if precompilation.is_compiled():
            return
        with ProcessPoolExecutor(processes or min(4, get_thread_count()), multiprocessing.get_context("spawn")) as pool:
            futures = [
                pool.submit(_prepare_first_page),
                *(pool.submit(precompilation.precompile_kernels, name) for name in algorithms.list_names()[::-1]),
                pool.submit(_compile_matching),
                pool.submit(_compile_cohort_kernels),
            ]
            for index, future in enumerate(futures):
                progress(COMPILING, index / len(futures))
                future.result()
        precompilation.mark_compiled()
