// The fleet view: what needs attention, and the list of series. It makes two requests, for any fleet.
"use strict";

const LISTED = 50;
const WORST = 5;
const WORST_OF_ONE = 500;

const lastHeard = (one) => (one.last_timestamp ? ["Last reading ", age(one.last_timestamp)] : ["No reading yet"]);
const lastEvent = ({ event }) => (event ? [`${describeEvent(event)}, `, age(event.detected)] : ["Since corrected"]);
const CONDITIONS = {
  limit_at_risk: {
    name: "Limits at risk", tone: "poor",
    why: (one) => [`${percent(one.limit_probability)} likely to pass its limit in the next 24 hours. Its last reading is from `, age(one.last_timestamp)],
  },
  regime_change: { name: "Regime changes", tone: "fair", why: lastEvent },
  data_fault: { name: "Data faults", tone: "poor", why: lastEvent },
  degraded: { name: "Degraded", tone: "poor", why: (one) => [one.status_reason] },
  stale: { name: "Silent", tone: "poor", why: lastHeard },
};

/** Fetch what the view shows, and return the function that shows it. */
async function loadFleet({ search, after, only }) {
  const [list, { conditions }] = await Promise.all([
    api("series", { search, after, limit: LISTED }),
    api("attention", { limit: only ? WORST_OF_ONE : WORST }),
  ]);
  if (!list.total) return () => showEmpty();
  return () => {
    document.title = "Fleet · BONE";
    write({ "fleet-size": `${number(list.total)} series. Events are those of the last 24 hours.` });
    byId("attention").hidden = Boolean(search || after);
    showAttention(conditions, only);
    showList(list, search, after);
    show("fleet");
  };
}

function seriesItem(one, why) {
  return element("li", "",
    link({ series: one.id }, one.id),
    statusPill(one),
    element("span", "why", ...(one.status === "corrupt" ? ["Its stored state cannot be read."] : why(one))),
    element("span", "muted about", one.description),
  );
}

function showAttention(conditions, only) {
  const tile = ({ condition, count }) =>
    element("div", count ? CONDITIONS[condition].tone : "",
      element("dt", "", CONDITIONS[condition].name), element("dd", "", number(count)));
  const card = ({ condition, count, series }) => {
    const { name, tone, why } = CONDITIONS[condition];
    const rest = only
      ? [element("span", "muted", `The worst ${number(series.length)} of ${number(count)}. `, link({}, "All conditions"))]
      : count > series.length ? [link({ only: condition }, `See more of the ${number(count)}`)] : [];
    return element("section", `card verdict ${tone}`,
      element("div", "row", element("h2", "", name), ...rest),
      element("ul", "list", ...series.map((one) => seriesItem(one, why))));
  };
  const shown = conditions.filter(({ condition, count }) => (only ? condition === only : count));
  const calm = element("section", "card verdict good", element("h2", "", "Nothing needs attention"));
  write({ counts: conditions.map(tile), conditions: shown.length ? shown.map(card) : calm });
}

function showList({ series, next }, search, after) {
  const none = element("li", "muted", search ? `No id or description contains “${search}”.` : "None.");
  write({
    "list-title": search ? `Series that match “${search}”` : "All series",
    list: series.length ? series.map((one) => seriesItem(one, lastHeard)) : none,
    pages: [after && link({ search }, "First page"), next && link({ search, after: next }, "Next page")].filter(Boolean),
  });
}

/** The example has a series of its own: a made-up reading would fix the grid of a real one. */
function showEmpty(info) {
  const url = new URL(".", location.href).href.slice(0, -1);
  const reading = { series: "made-up-example", timestamp: `${stamp(now()).slice(0, 13)}:00:00Z`, load: 42.5 };
  const key = sessionStorage.getItem("key") ? `  -H "Authorization: Bearer $BONE_API_KEY" \\\n` : "";
  const target = info ? ` --as '${info.id.replaceAll("'", "'\\''")}'` : "";
  const lack = info?.first_timestamp ? "has only excluded readings" : "has no readings yet";
  write({
    "empty-title": info ? `${info.id} ${lack}` : "No readings yet",
    "send-one": `curl ${url}/update \\\n${key}  -H 'Content-Type: application/json' \\\n  -d '${JSON.stringify(reading)}'`,
    "send-file": `bone import meter.csv --url ${url}${target}`,
  });
  show("empty");
}
