// Follows the user's jobs: in each page's panel, and in the top bar.
(() => {
  const { request, element } = boldtile;
  const panels = new Map(); // by the id of their `job` store: { id, state, result }
  const ENDED = ["done", "failed", "cancelled", "died"];
  const GONE = { state: "cancelled", message: "This job is no longer here." };
  let timer;
  let round = 0;
  let since = 0;

  const set = (id, data) => dash_clientside.set_props(id, { data });

  function row(id, onDismiss) {
    const button = element("button", { type: "button", className: "text-button" });
    const bar = element("progress", { max: 1, ariaLabel: "Progress" });
    const made = element("div", { className: "job" }, element("span"), button, bar);
    made.dataset.id = id;
    button.onclick = async () => {
      if (ENDED.includes(made.dataset.state)) onDismiss?.();
      await request(`/api/jobs/${id}`, { method: "DELETE" }).catch(() => {});
      hurry();
    };
    return made;
  }

  function fill(made, job, text) {
    const [label, button, bar] = made.children;
    made.dataset.state = job.state;
    if (label.textContent !== text) label.textContent = text;
    button.textContent = ENDED.includes(job.state) ? "Dismiss" : "Cancel";
    bar.hidden = ENDED.includes(job.state);
    if (job.fraction == null) bar.removeAttribute("value");
    else bar.value = job.fraction;
  }

  function drawPanel(store, id, job) {
    const view = document.getElementById(`${store}-view`);
    if (!view) return;
    if (job.state === "done") return view.replaceChildren();
    if (view.firstChild?.dataset.id !== id) view.replaceChildren(row(id, () => view.replaceChildren()));
    fill(view.firstChild, job, job.message);
  }

  function updatePanel(store, panel, job) {
    if (panel.page !== location.pathname) return panels.delete(store); // it resumes when that page opens again
    drawPanel(store, panel.id, job);
    const result = JSON.stringify(job.result ?? null);
    if (job.result && result !== panel.result) set(`${store}-result`, { ...job.result, job: panel.id });
    if (job.state !== panel.state) set(`${store}-status`, { id: panel.id, state: job.state, message: job.message });
    Object.assign(panel, { result, state: job.state });
    if (ENDED.includes(job.state)) {
      panels.delete(store);
      sessionStorage.removeItem(store);
    }
  }

  /** The jobs that no panel shows. */
  function drawList(jobs, followed) {
    const holder = document.getElementById("job-list");
    if (!holder) return;
    const shown = Object.keys(jobs).filter((id) => !followed.includes(id) && jobs[id].state !== "done");
    if (!shown.length) return holder.replaceChildren();
    if (!holder.firstChild) {
      holder.append(element("details", {}, element("summary"), element("div", { className: "card" })));
    }
    const [summary, list] = holder.firstChild.children;
    const dead = shown.filter((id) => jobs[id].state === "died").length;
    const count = dead || shown.length;
    summary.textContent = `${count} ${count === 1 ? "job" : "jobs"} ${dead ? "died" : "under way"}`;
    summary.className = dead ? "error" : "";
    for (const made of [...list.children]) if (!shown.includes(made.dataset.id)) made.remove();
    for (const id of shown) {
      const made = [...list.children].find((each) => each.dataset.id === id) ?? list.appendChild(row(id));
      fill(made, jobs[id], `${jobs[id].title}: ${jobs[id].message}`);
    }
  }

  async function poll() {
    const mine = ++round;
    const asked = [...panels];
    const followed = asked.map(([, panel]) => panel.id);
    let busy = true;
    try {
      const jobs = await request(`/api/jobs?${followed.map((id) => `id=${id}`).join("&")}`);
      if (mine !== round) return;
      for (const [store, panel] of asked) updatePanel(store, panel, jobs[panel.id] ?? GONE);
      drawList(jobs, followed);
      busy = Object.values(jobs).some((job) => !ENDED.includes(job.state)) || !document.getElementById("job-list");
    } catch {
      if (mine !== round) return;
      since = 0;
      for (const [store, { id }] of asked) drawPanel(store, id, { state: "running", message: "Waiting for the server" });
    }
    // Often at first, when most jobs end, and then more calmly.
    if (busy) timer = setTimeout(poll, Math.min(500, 40 + (Date.now() - since) / 20));
  }

  function hurry() {
    clearTimeout(timer);
    since = Date.now();
    poll();
  }

  dash_clientside.jobs = {
    follow(submitted, store) {
      const id = submitted ?? sessionStorage.getItem(store);
      if (!id) return;
      sessionStorage.setItem(store, id);
      panels.set(store, { id, page: location.pathname });
      if (submitted) set("job-launch", id);
      hurry();
    },
  };
  addEventListener("load", () => setTimeout(poll, 1000));
  addEventListener("focus", hurry);
})();
