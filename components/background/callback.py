"""The Dash background callback. Every job is executed by its body."""

from dash import Input, Output, callback

from boldtile.engine.core.errors import format_error_message
from boldtile.engine.jobs.worker import execute_job

LAUNCH = "job-launch"
FINAL_STATE = "job-final-state"


def make_cache_key(user: str, job_id: str) -> str:
    """Dash lets a browser read any key that it was issued, so the key names the user."""
    return f"{user}/{job_id}"


@callback(Output(FINAL_STATE, "data"), Input(LAUNCH, "data"), background=True, prevent_initial_call=True)
def run_job(job_id: str) -> str:
    """Return the job's final state. No exception may escape: Dash would send its traceback to the browser."""
    try:
        return execute_job(job_id).state
    except Exception as error:
        format_error_message(error)
        return "died"
