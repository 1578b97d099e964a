"""Fuzz every reader with corrupted files: `python -m benchmarks.fuzz [CPU_SECONDS] [SEED]`.

Every case must give a valid scan or an InputError within `CASE_SECONDS` and `CASE_MEGABYTES`. The cases run in a
child process, so that a crash inside a library is reported like any other failure.
"""

import gzip
import io
import multiprocessing
import random
import re
import resource
import signal
import struct
import sys
import tempfile
import time
import traceback
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from boldtile.engine.core.errors import InputError
from boldtile.engine.io.discovery.classification import classify_files
from tests.support import samples
from tests.support.samples import Sample

CASE_SECONDS, CASE_MEGABYTES, CAP_BYTES = 2, 300, 3 * 2**30
"""Limits on the CPU time and peak memory growth of one case, and on the address space of the process."""

_TOKENS = b'|-1|0|1e999|-inf|nan|n/a|999999999|99999999999999999999|1,5|"|\x00|\xff\xfe|\n|\r|\t|;|#|<a>|x|\xc2\xb2'
_NUMBERS = [
    struct.pack(code, value)
    for code, values in {
        "<h": (0, -1, 1, 32767),
        "<i": (0, -1, 2**31 - 1, 10**8),
        "<q": (2**40, -(2**62)),
        "<f": (float("nan"), float("inf"), 1e-38, 3e38),
    }.items()
    for value in values
]
_ASSOCIATED_FILES = {
    "confounds": "trans_x\ttrans_y\ttrans_z\trot_x\trot_y\trot_z\tframewise_displacement\n"
    + "".join(f"0.{t}\t0.{t * t % 7}\t0\t0.00{t % 3}\t0\t0\t0.{t % 4}\n" for t in range(16)),
    "events": "onset\tduration\ttrial_type\n0\t2.5\ta\n4\tn/a\tb\n9\t1\ta\n",
    "scan.json": '{"RepetitionTime": 2.0, "TaskName": "rest"}',
    "points.csv": "name,x,y,z\nA,10,20,30\nB,-30,2,4\nC,5,-60,8\nD,40,0,0\n",
    "names.txt": "# a list\n0 Unknown 0 0 0 0\n1 A 1 2 3 0\n2 B 1 2 3 0\n3 C 1 2 3 0\n4 D 9 9 9 0\n",
    "names.xml": "<atlas><data>" + "".join(f'<label index="{i}">A{i}</label>' for i in range(1, 5)) + "</data></atlas>",
}


def mutate(content: bytes, rng: random.Random) -> bytes:
    """Apply one to three mutations, biased towards the header."""
    data = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        offset = rng.randrange(max(1, min(len(data), rng.choice((360, 700, len(data), len(data))))))
        kind, length = rng.randrange(7), rng.choice((1, 4, 40, 400))
        if kind == 0:
            data[offset : offset + 1] = rng.randbytes(1)
        elif kind == 1:
            offset, number = offset - offset % 2, rng.choice(_NUMBERS)
            data[offset : offset + len(number)] = number
        elif kind == 2:
            del data[offset : offset + rng.choice((length, length, len(data)))]
        elif kind == 3:
            data[offset:offset] = data[offset : offset + length] * rng.choice((1, 200))
        elif tokens := list(re.finditer(rb"[\w.]+", bytes(data))):
            token, replacement = rng.choice(tokens), rng.choice(_TOKENS.split(b"|"))
            keeps_offsets = kind == 4
            length = len(token[0])
            data[token.start() : token.end()] = replacement.ljust(length)[:length] if keeps_offsets else replacement
    return bytes(data)


def _corrupt_file(path: Path, content: bytes, rng: random.Random) -> bytes:
    """Mutate mostly the decompressed content, since the checksum would otherwise reject every case."""
    if rng.random() < 0.2 or path.suffix not in (".gz", ".zip", ".xlsx"):
        return mutate(content, rng)
    if path.suffix == ".gz":
        return gzip.compress(mutate(gzip.decompress(content), rng))
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(buffer := io.BytesIO(), "w") as target:
        entry = rng.choice([name for name in source.namelist() if re.search("sheet|Strings|workbook.xml$|tsv", name)])
        for name in source.namelist():
            target.writestr(name, mutate(source.read(name), rng) if name == entry else source.read(name))
    return buffer.getvalue()


def write_corpus(directory: Path) -> list[tuple[Sample, list[Path]]]:
    """Write valid samples; return each with the files to corrupt."""
    data, corpus = samples.make_series(4, 16), []
    for format in samples.WRITERS:
        sample = samples.write_sample(format, directory / format, data)
        corpus.append((sample, sorted((directory / format).iterdir())[:5]))
    for name, text in _ASSOCIATED_FILES.items():
        sample = samples.write_sample("nii" if name.startswith("names") else "tsv", directory / name, data)
        (path := directory / name / name).write_text(text)
        option = {"points": "atlas", "names": "labels", "scan": None}.get(path.stem, name)
        sample.options |= {option: path, "tr": 2} if option else {}
        sample.options |= {"max_fd": 0.25} if name == "confounds" else {}
        corpus.append((sample, [path]))
    return corpus


def run_case(corpus: list[tuple[Sample, list[Path]]], case_id: int) -> str:
    """Return `read` or `rejected`; raise on any other outcome. `case_id` seeds the mutation."""
    rng = random.Random(case_id)
    sample, files = corpus[case_id % len(corpus)]
    original = (path := rng.choice(files)).read_bytes()
    path.write_bytes(_corrupt_file(path, original, rng))
    try:
        classify_files(files)
        scan = sample.load(clean=rng.choice(("none", "standard")))
    except InputError as error:
        assert "not enough memory" not in str(error), "allocation exceeded CAP_BYTES"
        assert len(str(error)) < 6000, "the error message is too long"
        return "rejected"
    finally:
        path.write_bytes(original)
    assert np.isfinite(scan.data).all() and scan.data.shape == (len(set(scan.names)), len(scan.censored))
    assert scan.motion is None or np.isfinite(scan.motion).all()
    return "read"


def _get_peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _run_worker(corpus: list[tuple[Sample, list[Path]]], first_id: int, seconds: float, pipe: Any) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))
    for case_id in range(first_id, sys.maxsize):
        if time.process_time() > seconds:
            return
        signal.setitimer(signal.ITIMER_PROF, CASE_SECONDS)  # SIGPROF terminates the process
        before = _get_peak_megabytes()
        try:
            outcome = run_case(corpus, case_id)
        except Exception:
            outcome = " ".join(traceback.format_exc().splitlines()[-5:])
        growth = _get_peak_megabytes() - before
        pipe.send(outcome if growth < CASE_MEGABYTES else f"took {growth:.0f} MB")


def iter_outcomes(directory: Path, first_id: int, seconds: float) -> Iterator[tuple[int, str, str]]:
    """Yield each case's id, sample and outcome, restarting the worker if a case terminates it."""
    case_id = first_id
    while (budget := seconds - sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])) > 0:
        corpus = write_corpus(directory)
        for sample, _ in corpus:
            sample.load(clean="standard")  # also loads the libraries, for the fork to inherit
        receiver, sender = multiprocessing.Pipe(duplex=False)
        worker = multiprocessing.get_context("fork").Process(target=_run_worker, args=(corpus, case_id, budget, sender))
        worker.start()
        sender.close()
        while worker.exitcode is None:
            try:
                outcome = receiver.recv()
            except EOFError:
                worker.join()
                if not worker.exitcode:
                    return
                outcome = "too slow" if worker.exitcode == -signal.SIGPROF else f"crashed ({worker.exitcode})"
            yield case_id, corpus[case_id % len(corpus)][1][0].parent.name, outcome
            case_id += 1


def main(seconds: float = 300, seed: float = 0) -> int:
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as temporary:
        for case_id, sample, outcome in iter_outcomes(Path(temporary), int(seed) * 10**7, seconds):
            tally[outcome if outcome in ("read", "rejected") else "failed"] += 1
            if outcome not in ("read", "rejected"):
                print(f"case {case_id} ({sample}): {outcome}", flush=True)
    print(f"{tally.total():,} cases: {tally['read']:,} read, {tally['rejected']:,} rejected, {tally['failed']} failed")
    return int(tally["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main(*map(float, sys.argv[1:])))
