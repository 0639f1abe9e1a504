// Draws the report's charts. charts.js has the parts that the live page shares.
"use strict";

const data = JSON.parse(byId("data").textContent);
const local = localClock(data.zone);
const first = data.times[0];
const last = data.times.at(-1);
let weekEnd = last;

function drawWeek() {
  const length = (isNarrow() ? 3 : 7) * DAY;
  weekEnd = Math.min(last, Math.max(weekEnd, first + length));
  const rows = [...data.times.keys()].filter(
    (row) => data.times[row] >= weekEnd - length && data.times[row] <= weekEnd,
  );
  const readings = rows.map((row) => ({
    time: data.times[row],
    load: data.actual[row],
    forecast: data.forecast[row],
    q05: data.q05[row],
    q95: data.q95[row],
    changepoint_probability: data.changepoint_probability[row],
  }));
  drawLoad(byId("week"), { readings, events: data.events, step: data.step, local });
  byId("earlier").disabled = weekEnd - length <= first;
  byId("later").disabled = weekEnd >= last;
}

function show(time) {
  weekEnd = time + (isNarrow() ? 1.5 : 3.5) * DAY;
  drawWeek();
  byId("week").parentElement.scrollIntoView({ behavior: "smooth", block: "nearest" });
}

function drawWhole() {
  const days = Map.groupBy(data.times.keys(), (row) => Math.floor((data.times[row] - first) / DAY));
  const readings = [...days].map(([day, rows]) => ({
    time: first + day * DAY,
    load: rows.reduce((sum, row) => sum + data.actual[row], 0) / rows.length,
    changepoint_probability: Math.max(...rows.map((row) => data.changepoint_probability[row])),
  }));
  const chart = byId("whole");
  drawLoad(chart, { readings, events: data.events, step: DAY, local });
  chart.removeAllListeners("plotly_click");
  chart.on("plotly_click", ({ points }) => show(Date.parse(`${points[0].x.slice(0, 10)}T12:00Z`) / 1000));
}

function drawErrors(id, { keys, error, rival }, xaxis, rivalName = data.rival) {
  const line = (name, y, color) => ({
    name, x: keys, y, mode: "lines+markers", line: { color, width: 2 }, marker: { size: 4 },
  });
  const traces = [line("BONE", error, color("accent")), line(rivalName, rival, color("muted"))];
  draw(byId(id), traces, { xaxis, yaxis: { rangemode: "tozero" } });
}

function drawCoverage(xaxis) {
  const { keys, coverage } = data.months;
  const aim = { color: color("muted"), width: 1, dash: "dash" };
  draw(
    byId("coverage"),
    [{ name: "inside", x: keys, y: coverage, mode: "lines+markers", line: { color: color("accent") } }],
    {
      xaxis,
      yaxis: { range: [Math.min(70, ...coverage) - 2, 101], ticksuffix: " %", hoverformat: ".1f" },
      shapes: [{ type: "line", xref: "paper", x0: 0, x1: 1, y0: 90, y1: 90, line: aim }],
      showlegend: false,
    },
  );
}

function drawResponse({ temperature, load, days }) {
  const traces = [
    { name: "days", x: days.temperature, y: days.load, mode: "markers", hoverinfo: "skip", marker: { color: tint("muted", 0.35), size: 4 } },
    { name: "learnt response", x: temperature, y: load, mode: "lines", line: { color: color("accent"), width: 2.2 } },
  ];
  draw(byId("response"), traces, { xaxis: { type: "linear", hoverformat: ".1f" } });
}

function drawAll() {
  const apart = Math.ceil(data.months.keys.length / (isNarrow() ? 3 : 5));
  const months = { type: "category", dtick: apart > 6 ? 12 * Math.ceil(apart / 12) : apart, tickangle: 0 };
  drawWeek();
  drawWhole();
  drawErrors("hours", data.hours, { type: "linear", dtick: 6, ticksuffix: ":00" });
  drawErrors("months", data.months, months);
  drawCoverage(months);
  if (data.leads) drawErrors("leads", data.leads, { type: "linear", dtick: 48, ticksuffix: " h" }, "same time, earlier week");
  if (data.response) drawResponse(data.response);
}

function move(weeks) {
  weekEnd += weeks * (isNarrow() ? 3 : 7) * DAY;
  drawWeek();
}

byId("earlier").onclick = () => move(-1);
byId("later").onclick = () => move(1);
byId("worst").onclick = () => show(data.worst - DAY / 2);
listEvents(byId("events"), data.events, local, (event) => show(event.detected));
onThemeChange(drawAll);
drawAll();
