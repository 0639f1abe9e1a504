// The live page: asks the API every few seconds, and shows one series. Its id is the URL's hash.
"use strict";

const REFRESH_MS = 5000;
const LISTED = 200;
const STATUSES = { ok: ["Ready", "good"], warming_up: ["Warming up", "fair"], degraded: ["Degraded", "poor"] };

let days = isNarrow() ? 1 : 3;
let round = 0;
let timer;
let drawn;

class Unauthorised extends Error {}

async function api(path, query = {}) {
  const key = sessionStorage.getItem("key");
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, {
    headers: key ? { Authorization: `Bearer ${key}` } : {},
    signal: AbortSignal.timeout(30_000),
  }).catch(() => {
    throw new Error("The service does not answer. This page keeps trying.");
  });
  if (response.status === 401) throw new Unauthorised();
  const body = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(body.detail ?? `The service answered ${response.status}.`);
  return body;
}

const seconds = (stamp) => Date.parse(stamp) / 1000;
const stamp = (time) => new Date(1000 * Math.max(time, 0)).toISOString();
const chosenId = () => new URLSearchParams(location.hash.slice(1)).get("series");
const choose = (series) => (location.hash = new URLSearchParams({ series }));

function number(value) {
  const digits = Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 };
  return value == null ? "–" : value.toLocaleString("en", digits);
}

function ago(age) {
  const [unit, size] = age < 2 * HOUR ? ["minute", 60] : age < 2 * DAY ? ["hour", HOUR] : ["day", DAY];
  return age < 60 ? "just now" : new Intl.RelativeTimeFormat("en").format(-Math.floor(age / size), unit);
}

function show(view) {
  for (const id of ["locked", "empty", "series"]) byId(id).hidden = id !== view;
}

function write(texts) {
  for (const [id, text] of Object.entries(texts)) {
    if (byId(id).textContent !== text) byId(id).textContent = text; // keeps a selection alive
  }
}

function showPicker({ series, total }, chosen) {
  const ids = [...new Set([...series.map(({ id }) => id), chosen ?? []].flat())];
  const picker = byId("picker");
  if (ids.join() !== [...picker.options].map(({ value }) => value).join()) {
    picker.replaceChildren(...ids.map((id) => new Option(id, id)));
  }
  if (picker.value !== chosen) picker.value = chosen;
  picker.hidden = !ids.length;
  byId("finder").hidden = total <= LISTED;
  byId("finder").placeholder = `Id of any of ${number(total)}`;
}

function showEmpty(id) {
  const url = new URL(".", location.href).href.slice(0, -1);
  const reading = { series: id ?? "meter-1", timestamp: `${stamp(Date.now() / 1000).slice(0, 13)}:00:00Z`, load: 42.5 };
  const key = sessionStorage.getItem("key") ? `  -H "Authorization: Bearer $BONE_API_KEY" \\\n` : "";
  write({
    "send-one": `curl ${url}/update \\\n${key}  -H 'Content-Type: application/json' \\\n  -d '${JSON.stringify(reading)}'`,
    "send-file": `bone import meter.csv --url ${url}`,
  });
  show("empty");
}

async function fetchSeries(info) {
  const path = `series/${encodeURIComponent(info.id)}`;
  const last = seconds(info.last_timestamp);
  const horizon = days === 1 ? "12h" : days === 3 ? "24h" : "48h";
  const [{ readings }, { events }, forecast] = await Promise.all([
    api(`${path}/history`, { start: stamp(last - days * DAY), limit: 10_000 }),
    api(`${path}/events`, { start: stamp(last - 90 * DAY) }),
    api("forecast", { series: info.id, horizon, quantiles: "0.05,0.25,0.75,0.95" }),
  ]);
  return {
    warnings: forecast.warnings,
    readings: readings.map((reading) => ({ ...reading, time: seconds(reading.timestamp) })),
    events: events.map((event) => ({ ...event, onset: seconds(event.onset), detected: seconds(event.detected) })),
    points: forecast.points.map(({ timestamp, load, quantiles }) => ({
      time: seconds(timestamp), load,
      q05: quantiles["0.05"], q25: quantiles["0.25"], q75: quantiles["0.75"], q95: quantiles["0.95"],
    })),
  };
}

function showSeries(info, data) {
  const { readings, points, events } = data;
  const last = seconds(info.last_timestamp);
  const next = points.find(({ time }) => time >= last + HOUR);
  const [status, tone] = STATUSES[info.status] ?? [info.status, "poor"];
  const zone = info.timezone ?? "UTC";
  write({
    name: info.id,
    status,
    description: info.description,
    doubts: [info.status_reason, ...data.warnings].filter(Boolean).join(" "),
    about: `Readings: ${number(info.observations)}, ${info.step} apart. Times are in ${zone}.`,
    last: number(readings.at(-1)?.load),
    "last-note": ago(Date.now() / 1000 - last),
    next: number(next?.load),
    "next-note": next ? `band ${number(next.q05)} to ${number(next.q95)}` : "",
    change: percent(info.changepoint_probability, info.changepoint_probability < 0.1 ? 1 : 0),
    coverage: info.coverage == null ? "–" : percent(info.coverage),
    error: number(info.error),
    naive: number(info.naive_error),
  });
  byId("doubts").hidden = !byId("doubts").textContent;
  byId("status").className = `pill ${tone}`;
  byId("change").className = info.changepoint_probability >= 0.5 ? "fair" : "";
  const worst = Math.max(info.error, info.naive_error) || 1;
  byId("error-bar").style.width = `${(100 * info.error) / worst}%`;
  byId("naive-bar").style.width = `${(100 * info.naive_error) / worst}%`;
  document.title = `${info.id} · BONE`;
  show("series");

  const picture = JSON.stringify([zone, color("ink"), data]);
  if (picture === drawn) return; // a redraw would drop the reader's hover
  drawn = picture;
  const local = localClock(zone);
  drawLoad(byId("load"), { ...data, step: points[1].time - points[0].time, local });
  listEvents(byId("events"), events, local);
}

/** Fetch all that the page shows, and return the function that shows it. */
async function load() {
  const list = await api("series", { limit: LISTED });
  const id = chosenId() ?? (list.series.find(({ observations }) => observations) ?? list.series[0])?.id;
  showPicker(list, id);
  const info = id && (await api(`series/${encodeURIComponent(id)}`));
  if (!info?.observations) return () => showEmpty(info?.id);
  const data = await fetchSeries(info);
  return () => showSeries(info, data);
}

function showFailure(error) {
  if (error instanceof Unauthorised) {
    byId("wrong-key").hidden = !sessionStorage.getItem("key");
    byId("picker").hidden = byId("finder").hidden = true;
    sessionStorage.removeItem("key");
    show("locked");
    byId("key").focus();
  } else {
    if (byId("name").textContent !== byId("picker").value) show(null);
    write({ problem: error.message });
    byId("problem").hidden = false;
  }
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++round;
  for (const button of byId("spans").children) button.ariaPressed = Number(button.value) === days;
  const display = await load().catch((error) => () => showFailure(error));
  if (mine !== round) return; // the user has since asked for something else
  byId("problem").hidden = true;
  display();
  if (byId("locked").hidden && !document.hidden) timer = setTimeout(refresh, REFRESH_MS);
}

byId("picker").onchange = ({ target }) => choose(target.value);
byId("finder").onchange = ({ target }) => target.value && choose(target.value.trim());
byId("spans").onclick = ({ target }) => {
  days = Number(target.value) || days;
  refresh();
};
byId("locked").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("key", byId("key").value.trim());
  byId("key").value = "";
  refresh();
};
addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
onThemeChange(refresh);
refresh();
