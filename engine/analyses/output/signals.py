"""Remove staged results when a command is interrupted."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from boldtile.engine.analyses.output.transaction import OutputTransaction

_STOP_SIGNAL = signal.SIGUSR1


def _wait_for_termination(signal_numbers: set[signal.Signals]) -> None:
    if (number := signal.sigwait({*signal_numbers, _STOP_SIGNAL})) == _STOP_SIGNAL:
        return
    try:
        OutputTransaction.abort_all()
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
        signal.raise_signal(number)


@contextmanager
def abort_transactions_on_termination() -> Iterator[None]:
    """On SIGINT, SIGTERM or SIGHUP, abort all output transactions, then terminate by that signal.

    A thread receives the signal, because a Python handler would not run until the current kernel returns.
    Enter this before any other thread starts: threads inherit the signal mask.
    """
    candidates = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    signal_numbers = {number for number in candidates if signal.getsignal(number) == signal.SIG_DFL}
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*signal_numbers, _STOP_SIGNAL})
    thread = threading.Thread(target=_wait_for_termination, args=[signal_numbers], daemon=True)
    thread.start()
    try:
        yield
    finally:
        signal.pthread_kill(thread.ident or 0, _STOP_SIGNAL)
        thread.join()
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
