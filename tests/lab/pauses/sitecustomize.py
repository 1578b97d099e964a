"""On a server's PYTHONPATH, this pauses a job at a breakpoint while a file of that name exists in $PAUSES."""

import os
import re
import sys
import time
from pathlib import Path

BREAKPOINTS = {
    "open": ("run", re.compile(r"/run/\w+/scan\.npz$")),  # after the search, before the significance test
    "os.rename": ("write", re.compile(r"\.partial/\.result\.npz\.\w+\.partial$")),
}


def pause_at_breakpoint(event, arguments):
    if event in BREAKPOINTS and BREAKPOINTS[event][1].search(str(arguments[0])):
        flag_path = Path(os.environ["PAUSES"], BREAKPOINTS[event][0])
        if flag_path.exists():
            flag_path.with_suffix(f".{os.getpid()}").touch()
        while flag_path.exists():
            time.sleep(0.02)


sys.addaudithook(pause_at_breakpoint)
