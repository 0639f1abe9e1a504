// The changes that the page can make to a series. `open` describes one for the dialog: its `title`,
// its `fields`, the `verb` on its button, and `apply`, which may return the function that undoes it.
import { describeEvent } from "shared/text.js";
import { laterDate, seconds, stamp } from "shared/time.js";
import { get, now, send } from "./api.js";
import { Field, ZONES, html } from "./ui.js";

const stamps = ({ start, end }) => ({ start: stamp(start), end: stamp(end) });
const dates = ({ clock }, { start, end }) => `from ${clock.local(start)} to ${clock.local(end)}`;

/** Fields for an interval on the series' clock, and the function that reads them. */
function interval({ info, clock }, given) {
  const text = (name) => clock.local(given[name]).replace(" ", "T");
  const field = (name, label, hint) =>
    html`<${Field} label=${label} name=${name} type="datetime-local" defaultValue=${text(name)} min="1970-01-02T00:00" max="8999-01-01T00:00" required hint=${hint} />`;
  // A time that was left as it is keeps its pass of the autumn's repeated hour.
  const time = (values, name) => (values[name] === text(name) ? given[name] : clock.instant(values[name]));
  return [
    html`<div class="pair">${field("start", "From", `In ${info.timezone ?? "UTC"}.`)}${field("end", "Until", "Up to, but not including.")}</div>`,
    (values) => ({ start: time(values, "start"), end: time(values, "end") }),
  ];
}

/** The readings that an event is about. Most go on until they are seen to end. */
async function spanOf({ info, path, events, step }, event) {
  const [start, detected] = [event.onset, event.detected].map(seconds);
  const latest = Math.max(seconds(info.last_timestamp), detected) + step;
  if (event.reason === "spike") return { start, end: Math.max(detected, start + step) };
  if (event.reason === "stuck") {
    const { readings } = await get(`${path}/history`, { start: event.detected, limit: 10_000 }).catch(() => ({ readings: [] }));
    const moved = readings.find(({ load }) => load !== readings[0].load);
    return { start, end: moved ? seconds(moved.timestamp) : readings.length ? seconds(readings.at(-1).timestamp) + step : detected + step };
  }
  const back = events.find(({ reason, onset }) => reason === event.reason && onset > event.detected);
  return { start, end: back ? seconds(back.onset) : latest };
}

async function exclude(series, event) {
  const { info, path, step, periods } = series;
  const last = info.last_timestamp ? seconds(info.last_timestamp) : Math.floor(now() / step) * step;
  const [fields, read] = interval(series, event ? await spanOf(series, event) : { start: last, end: last + step });
  const add = (span, reason) => send("POST", `${path}/exclusions`, {}, { ...stamps(span), reason });
  return {
    title: "Exclude readings", verb: "Exclude",
    fields: html`
      <p>The series becomes as if these readings had never come. They stay in its history, and can be included again.</p>
      ${fields}
      <${Field} label="Reason" name="reason" maxlength="200" defaultValue=${event ? describeEvent(event).split(":")[0] : ""} />`,
    async apply(values) {
      const span = read(values);
      await add(span, values.reason);
      return async () => {
        await send("DELETE", `${path}/exclusions`, stamps(span));
        const overlapped = periods.filter(({ kind, start, end }) => kind === "Excluded" && start < span.end && end > span.start);
        for (const earlier of overlapped) await add(earlier, earlier.reason);
      };
    },
  };
}

const include = (series, period) => ({
  title: "Include readings again", verb: "Include",
  fields: html`<p>The series will learn from its readings ${dates(series, period)} again.</p>`,
  apply: async () => void (await send("DELETE", `${series.path}/exclusions`, stamps(period))),
});

function calendar(series, event) {
  const { path, clock, periods } = series;
  const midnight = (days) => clock.instant(laterDate(clock.date(now()), days));
  const [fields, read] = interval(series, event ? { start: seconds(event.onset), end: midnight(1) } : { start: midnight(1), end: midnight(2) });
  const names = new Set(["holiday", ...periods.filter(({ kind }) => kind === "Calendar").map(({ name }) => name)]);
  return {
    title: "Add to the calendar", verb: "Add",
    fields: html`
      <${Field} label="Name" name="name" required maxlength="64" choices=${[...names]}
        hint="Events of one name share an effect, which is learnt. “holiday” is a day off." />
      ${fields}
      <${Field} label="Expected load, as a share of the ordinary" name="factor" type="number" step="any" min="0" max="100"
        hint="Optional, such as 0.3. It counts until the effect has been learnt." />`,
    async apply(values) {
      const factor = values.factor === "" ? null : Number(values.factor);
      await send("POST", `${path}/calendar`, {}, { ...stamps(read(values)), name: values.name.trim(), factor });
    },
  };
}

const cancel = (series, period) => ({
  title: "Remove this from the calendar?", verb: "Remove", isDangerous: true,
  fields: html`<p>“${period.name}”, ${dates(series, period)}, will no longer count in the forecast.</p>`,
  apply: async () => void (await send("DELETE", `${series.path}/calendar`, { ...stamps(period), name: period.name })),
});

const SETTINGS = [
  { name: "description", label: "Description", maxlength: 200 },
  { name: "limit", label: "Limit", type: "number", step: "any", hint: "A capacity that the load should stay below." },
  { name: "lower_limit", label: "Lower limit", type: "number", step: "any", hint: "For feed-in, which is negative." },
  { name: "timezone", label: "Time zone", hint: "Such as Europe/Paris." },
  { name: "country", label: "Country", maxlength: 16, hint: "For public holidays, such as FR or DE-BY." },
  { name: "station", label: "Weather station", maxlength: 128, hint: "The id of the station whose weather it takes." },
  { name: "stale_after", label: "Silent after", maxlength: 32, hint: "Such as 36h, for a meter that reports once a day." },
];

async function settings({ info, path }) {
  const { stations } = await get("stations").catch(() => ({ stations: [] }));
  const choices = { timezone: ZONES, station: stations.map(({ id }) => id) };
  return {
    title: "Settings", verb: "Save",
    fields: html`
      ${SETTINGS.map((one) => html`<${Field} ...${one} choices=${choices[one.name]} defaultValue=${`${info[one.name] ?? ""}`} />`)}
      <p class="muted">An empty field takes the service's default.</p>`,
    async apply(values) {
      // Only what was changed is sent, so that someone else's change of the rest stays.
      const changed = SETTINGS.filter(({ name }) => values[name] !== `${info[name] ?? ""}`);
      const put = (value) => send("PUT", path, {}, Object.fromEntries(changed.map((one) => [one.name, value(one)])));
      await put(({ name, type }) => (values[name].trim() === "" ? null : type === "number" ? Number(values[name]) : values[name].trim()));
      return () => put(({ name }) => info[name]);
    },
  };
}

const relearn = ({ path }) => ({
  title: "Rebuild the model", verb: "Rebuild",
  fields: html`<p>The series learns its stored readings afresh. None is lost.</p>`,
  apply: async () => void (await send("PUT", path, { relearn: true })),
});

const remove = ({ info, path }) => ({
  title: `Delete ${info.id}?`, verb: "Delete for good", isDangerous: true, isLast: true,
  fields: html`<p>This removes its readings, its model, its events and its kept forecasts. It cannot be undone.</p>`,
  apply: () => send("DELETE", path),
});

export const EDITS = {
  exclude: { button: "Exclude readings", open: exclude },
  include: { button: "Include again", open: include },
  calendar: { button: "Add to the calendar", open: calendar },
  cancel: { button: "Remove", open: cancel },
  settings: { button: "Settings", open: settings },
  relearn: { button: "Rebuild the model", open: relearn },
  delete: { button: "Delete the series", open: remove },
};
