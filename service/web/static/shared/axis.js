// An axis of real time with the labels of a local clock. Plotly's own knows no zones, and would put
// both passes of the autumn's repeated hour on one spot.
import { DAY, HOUR, seconds, stamp } from "shared/time.js";

const LABEL_WIDTH = 62;
const MONTH = 30.5 * DAY;
const SPACINGS = [
  ...[1, 2, 3, 6, 12].map((hours) => hours * HOUR),
  ...[1, 2, 3, 4, 7, 10, 14].map((days) => days * DAY),
  ...[1, 2, 3, 6, 12, 24, 60, 120, 600].map((months) => months * MONTH),
];
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

/** What is left of a chart's width beside the labels of its load. */
export const plotWidth = (chart) => chart.clientWidth - 60;

/** Round times on a wall clock, from one date to another. */
function* marks(first, last, spacing) {
  if (spacing < MONTH) {
    for (let wall = seconds(first); wall < seconds(last) + DAY; wall += spacing) yield stamp(wall);
  } else {
    for (let month = 0, wall; (wall = Date.UTC(parseInt(first), month) / 1000) <= seconds(last); month += spacing / MONTH) yield stamp(wall);
  }
}

export function timeAxis(chart, clock, from, to) {
  const spacing = SPACINGS.find((one) => (one / (to - from)) * plotWidth(chart) >= LABEL_WIDTH) ?? SPACINGS.at(-1);
  const ticks = [...marks(clock.date(from), clock.date(to), spacing)]
    .map((text) => ({ text, time: clock.instant(text) }))
    .filter(({ time }, n, all) => time >= from && time <= to && time !== all[n + 1]?.time);
  const dated = ticks.filter(({ text }) => text.includes("T00:"));
  const label = (tick) => {
    const [year, month, day, hour] = tick.text.split(/[-T:]/);
    const date = `${spacing < MONTH ? `${Number(day)} ` : ""}${MONTHS[month - 1]}`;
    if (hour !== "00") return dated.length || tick !== ticks[0] ? `${hour}:00` : `${hour}:00<br>${date}`;
    return dated.find(({ text }) => text.startsWith(year)) === tick ? `${date}<br>${year}` : date;
  };
  const margin = (to - from) / 100 || HOUR;
  return {
    type: "linear", range: [from - margin, to + margin], tickangle: 0, ticks: "outside",
    tickvals: ticks.map(({ time }) => time), ticktext: ticks.map(label),
    ticklabeloverflow: "allow", unifiedhovertitle: { text: " " },
  };
}
