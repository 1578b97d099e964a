"""An HTTP client that sends the same requests as the pages, for load and failure tests."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import requests

LAUNCH_PROPERTY = "job-launch.data"
PatternMatcher = Callable[[dict[str, Any]], Sequence[tuple[dict[str, Any], Any]]]
"""Maps a pattern-matching id to its matching (id, value) pairs."""


def _format_property_id(id: Any, property: str) -> str:
    return f"{json.dumps(id, sort_keys=True, separators=(',', ':')) if isinstance(id, dict) else id}.{property}"


def build_callback_request(
    dependency: Mapping[str, Any], get_value: Callable[[str], Any], match_ids: PatternMatcher, input_index: int
) -> Any:
    """Return the body that Dash posts when input `input_index` of a `/_dash-dependencies` entry changes."""

    def fill_property(id: str, property: str) -> Any:
        if not id.startswith("{"):
            return {"id": id, "property": property, "value": get_value(_format_property_id(id, property))}
        entries = [{"id": entry, "property": property, "value": value} for entry, value in match_ids(json.loads(id))]
        return entries if '["ALL"]' in id else entries[0]

    is_multi_output = dependency["output"].startswith("..")
    names = [] if dependency.get("no_output") else dependency["output"].strip(".").split("...")
    outputs = [fill_property(*name.rsplit(".", 1)) for name in names]
    inputs, state = (
        [fill_property(entry["id"], entry["property"]) for entry in dependency[key]] for key in ("inputs", "state")
    )
    changed = inputs[input_index] if isinstance(inputs[input_index], list) else [inputs[input_index]]
    return {
        "output": dependency["output"],
        "outputs": outputs if is_multi_output or not outputs else outputs[0],
        "inputs": inputs,
        "state": state,
        "changedPropIds": [_format_property_id(entry["id"], entry["property"]) for entry in changed[:1]],
    }


class Client:
    """`latencies` has the duration of each request, in seconds."""

    def __init__(self, url: str, name: str = "", password: str = "") -> None:
        self.url, self.session = url, requests.Session()
        self.session.trust_env = False
        if name:
            self.session.post(f"{url}/login", {"name": name, "password": password}, timeout=120).raise_for_status()
        self.latencies: list[float] = []
        self.callbacks = self.send_request("GET", "/_dash-dependencies")

    def send_request(self, method: str, path: str, **kwargs: Any) -> Any:
        start = time.perf_counter()
        # The server may close an idle connection just as it is reused; a browser would retry automatically.
        response = self.session.request(method, self.url + path, timeout=120, headers={"Connection": "close"}, **kwargs)
        self.latencies.append(time.perf_counter() - start)
        if not response.ok:
            raise requests.HTTPError(f"{response.status_code}: {response.text}")
        return response.json() if response.headers.get("Content-Type") == "application/json" else response.content

    def trigger_callback(
        self, trigger: str, values: Mapping[str, Any], forms: Mapping[str, Mapping[str, Any]] = {}
    ) -> Any:
        """Change `trigger`, such as `explore-run.n_clicks`, and return the callback's updates by component id."""
        fields = [({"form": form, "name": name}, value) for form in forms for name, value in forms[form].items()]
        for dependency in self.callbacks:
            names = [_format_property_id(entry["id"], entry["property"]) for entry in dependency["inputs"]]
            if trigger in names and not dependency.get("clientside_function"):
                body = build_callback_request(dependency, values.get, lambda _: fields, names.index(trigger))
                reply = self.send_request("POST", "/_dash-update-component", json=body) or {}
                if toast := reply.get("sideUpdate", {}).get("toasts"):
                    raise requests.HTTPError(toast["sendNotifications"][0]["message"])
                return reply.get("response", {}) | reply.get("sideUpdate", {})
        raise LookupError(trigger)

    def submit_job(self, trigger: str, values: Mapping[str, Any], forms: Mapping[str, Mapping[str, Any]] = {}) -> str:
        """Trigger a callback that submits a job, and return the job's id."""
        updates = self.trigger_callback(trigger, values, forms)
        (job_id,) = (props["data"] for id, props in updates.items() if id.endswith("-job"))
        self.trigger_callback(LAUNCH_PROPERTY, {LAUNCH_PROPERTY: job_id})
        return job_id

    def get_job_status(self, job_id: str) -> dict[str, Any]:
        return self.send_request("GET", f"/api/jobs?id={job_id}")[job_id]

    def wait_for_job(self, job_id: str, timeout_seconds: float = 300) -> dict[str, Any]:
        """Poll `job_id` at the page's rate and return its final status; raise TimeoutError after `timeout_seconds`."""
        start = time.monotonic()
        while (status := self.get_job_status(job_id))["state"] in ("queued", "running"):
            if (elapsed := time.monotonic() - start) > timeout_seconds:
                raise TimeoutError(f"job {job_id} did not finish within {timeout_seconds} s: {status}")
            time.sleep(min(0.5, 0.04 + elapsed / 20))
        return status

    def wait_for_result(self, job_id: str) -> dict[str, Any]:
        if (status := self.wait_for_job(job_id))["state"] != "done":
            raise RuntimeError(status["message"])
        return status["result"]

    def create_upload(self, name: str, content: bytes) -> str:
        return self.send_request("POST", "/api/uploads", json=[{"path": name, "size": len(content)}])["id"]

    def send_remaining_bytes(self, upload_id: str, content: bytes) -> None:
        """Send the part of `content` that the server has not received."""
        (offset,) = self.send_request("GET", f"/api/uploads/{upload_id}")["received"]
        self.send_request("PUT", f"/api/uploads/{upload_id}/0/{offset}", data=content[offset:])

    def add_scan(self, name: str, content: bytes, upload_id: str = "") -> str:
        """Upload a file, or resume `upload_id`, and return the scan's id."""
        upload_id = upload_id or self.create_upload(name, content)
        self.send_remaining_bytes(upload_id, content)
        return self.wait_for_result(self.submit_job("scans-upload.data", {"scans-upload.data": upload_id}))["scans"][0]

    def start_run(self, scan: str, algorithm: str, values: Mapping[str, Any] = {}, **run_options: Any) -> str:
        """`run_options` are `surrogates`, `seed` and `keep`."""
        state = {"explore-opened.data": {"scan": scan}, "explore-algorithm.value": algorithm}
        forms = {"explore": run_options, f"explore-{algorithm}-default": values}
        return self.submit_job("explore-run.n_clicks", state | {"explore-preset.value": "default"}, forms)

    def start_comparison(self, scans: Sequence[str], names: Sequence[str], preset: str, surrogates: int) -> str:
        fields = {"source": "library", "scans": scans, "algorithms": names, "preset": preset, "surrogates": surrogates}
        state = {f"compare-{key}.value": value for key, value in fields.items()}
        return self.submit_job("compare-start.n_clicks", state)
