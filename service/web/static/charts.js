// Charts and lists that the live page and the backtest report share. Times are Unix seconds.
// Users' text goes only into textContent: Plotly would read it as markup.
"use strict";

const HOUR = 3600;
const DAY = 24 * HOUR;
const EVENT_KINDS = { regime_change: "Regime change", data_fault: "Data fault" };
const EVENT_REASONS = {
  level: "New level",
  pattern: "New pattern",
  spike: "Spike",
  stuck: "Stuck meter",
  unit: "Jump of unit",
  sign: "Flipped sign",
  reset: "Model started afresh",
};

const byId = (id) => document.getElementById(id);
const isNarrow = () => matchMedia("(max-width: 720px)").matches;
const color = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}\u202f%`;

function tint(name, alpha) {
  const channels = color(name).match(/\w\w/g).map((hex) => parseInt(hex, 16));
  return `rgba(${channels}, ${alpha})`;
}

function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function onThemeChange(redraw) {
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
}

/** A function from a time to "2025-03-07 10:00" on the zone's clock, which is how Swedes write. */
function localClock(timeZone) {
  const format = new Intl.DateTimeFormat("sv-SE", { timeZone, dateStyle: "short", timeStyle: "short" });
  return (time) => format.format(1000 * time);
}

function draw(chart, traces, layout) {
  const axis = { gridcolor: color("line"), zeroline: false, automargin: true, fixedrange: true, ticklabelstandoff: 5 };
  return Plotly.react(
    chart,
    traces,
    {
      margin: { l: 4, r: 8, t: 8, b: 4 },
      font: { family: getComputedStyle(chart).fontFamily, size: 12, color: color("muted") },
      paper_bgcolor: "rgba(0, 0, 0, 0)",
      plot_bgcolor: "rgba(0, 0, 0, 0)",
      legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", traceorder: "normal" },
      hovermode: "x unified",
      hoverlabel: { bgcolor: color("card"), bordercolor: color("line"), font: { color: color("ink") } },
      dragmode: false,
      ...layout,
      xaxis: { ...axis, showgrid: false, spikethickness: 1, spikecolor: color("muted"), ...layout.xaxis },
      yaxis: { ...axis, hoverformat: ",.4~r", ...layout.yaxis },
      ...(layout.yaxis2 && { yaxis2: { ...axis, ...layout.yaxis2 } }),
    },
    { displayModeBar: false, responsive: true },
  );
}

/** The rows in runs without a gap, so that no line or band is drawn across one. */
function unbroken(rows, step) {
  const runs = [];
  for (const row of rows) {
    const run = runs.at(-1);
    if (run && row.time - run.at(-1).time <= step) run.push(row);
    else runs.push([row]);
  }
  return runs;
}

/**
 * Load with its past forecasts, the fan of coming ones (`points`), and below them the
 * changepoint probability. Events are marked where they were detected.
 */
function drawLoad(chart, { readings, points = [], events, step, local }) {
  const joined = (rows, trace) => {
    const runs = unbroken(rows, step).map(trace);
    return { x: runs.flatMap((run) => [...run.x, null]), y: runs.flatMap((run) => [...run.y, null]) };
  };
  const along = (rows, key) => ({ x: rows.map((row) => local(row.time)), y: rows.map((row) => row[key]) });
  const line = (rows, key, name, style, more) => ({
    ...joined(rows.filter((row) => row[key] != null), (run) => along(run, key)),
    name, mode: "lines", line: style, ...more,
  });
  const band = (rows, low, high, name, alpha, more) => ({
    ...joined(rows.filter((row) => row[low] != null), (run) => {
      const [out, back] = [along(run, low), along(run.toReversed(), high)];
      return { x: [...out.x, ...back.x], y: [...out.y, ...back.y] };
    }),
    name, mode: "none", fill: "toself", fillcolor: tint("accent", alpha), hoverinfo: "skip", ...more,
  });

  const [from, to] = [readings[0]?.time, readings.at(-1)?.time];
  const shown = events.filter((event) => event.detected >= from && event.detected < to + step);
  const markers = Object.entries(EVENT_KINDS).map(([kind, name]) => {
    const own = shown.filter((event) => event.kind === kind);
    const changed = kind === "regime_change";
    return {
      x: own.map((event) => local(event.detected)), y: own.map(() => 1.15), yaxis: "y2",
      text: own.map(describeEvent), hovertemplate: "%{text}<extra></extra>",
      name: name.toLowerCase(), mode: "markers", cliponaxis: false, showlegend: !isNarrow(),
      marker: { color: color(changed ? "change" : "fault"), symbol: changed ? "triangle-down" : "x", size: changed ? 11 : 7 },
    };
  });
  const rule = (time, name) => ({
    type: "line", x0: local(time), x1: local(time), yref: "paper", y0: 0.25, y1: 1,
    line: { color: color(name), width: 1, dash: "dot" },
  });
  const traces = [
    band(readings, "q05", "q95", "90 % band", 0.16, { showlegend: !points.length }),
    band(points, "q05", "q95", "90 % band", 0.16),
    band(points, "q25", "q75", "50 % band", 0.24, { showlegend: !isNarrow() }),
    line(readings, "forecast", "forecast", { color: color("accent"), width: 1.2 }, { showlegend: !points.length }),
    line(points, "load", "forecast", { color: color("accent"), width: 2.2 }),
    line(readings, "load", "actual", { color: color("ink"), width: 1.4 }, {
      legendrank: 1, mode: readings.length < 30 ? "lines+markers" : "lines",
    }),
    line(readings, "changepoint_probability", "changepoint", { color: color("change"), width: 1.4 }, {
      yaxis: "y2", fill: "tozeroy", fillcolor: tint("change", 0.18), showlegend: false,
    }),
    ...markers,
  ];
  return draw(chart, traces.filter((trace) => trace.x.length), {
    showlegend: true,
    xaxis: { type: "date", anchor: "y2", tickangle: 0, hoverformat: step < DAY ? "%a %e %b %Y, %H:%M" : "%a %e %b %Y" },
    yaxis: { domain: [0.25, 1] },
    yaxis2: { domain: [0, 0.16], range: [0, 1.3], tickvals: [0, 1], ticktext: ["0", percent(1)], hoverformat: ".1%" },
    shapes: [
      ...shown.filter((event) => event.kind === "regime_change").map((event) => rule(event.detected, "change")),
      ...(points.length ? [rule(to, "muted")] : []),
    ],
    annotations: [{
      text: "Changepoint probability", xref: "paper", yref: "paper", x: 0, y: 0.16,
      xanchor: "left", yanchor: "bottom", showarrow: false,
    }],
  });
}

function describeEvent({ reason, size }) {
  const sized = !["stuck", "sign"].includes(reason) && Math.abs(size) >= 0.005;
  const change = size > 4 ? `× ${Math.round(1 + size)}` : `${size < 0 ? "−" : "+"}${percent(Math.abs(size))}`;
  return `${EVENT_REASONS[reason] ?? reason}${sized ? `, ${change}` : ""}`;
}

/** Newest first. With `onShow`, each event has a button that calls it. */
function listEvents(list, events, local, onShow) {
  const items = events.toReversed().map((event) => {
    const item = element("li", event.kind, "");
    const times = `Began ${local(event.onset)}, detected ${local(event.detected)}`;
    item.append(
      element("span", "pill", EVENT_KINDS[event.kind]),
      element("strong", "", describeEvent(event)),
      element("span", "muted", `${times}, ${percent(event.probability)} sure`),
    );
    if (onShow) item.appendChild(element("button", "", "Show")).onclick = () => onShow(event);
    return item;
  });
  list.replaceChildren(...(items.length ? items : [element("li", "muted", "None.")]));
}
