// From a file to a forecast: read it, settle what is unclear, and store it once the user agrees.
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { color, drawOverTime, pens } from "shared/charts.js";
import { counted, number } from "shared/text.js";
import { DAY, clockOf, seconds, stepOf } from "shared/time.js";
import { focusOn } from "./address.js";
import { Downloads, drawForecast, fetchAhead, nextDay } from "./ahead.js";
import { get, pathOf, send, unless } from "./api.js";
import { OPTIONS, Option, inFieldWords, questionsIn } from "./options.js";
import { ReadOnly } from "./sending.js";
import { caution, existing, store } from "./storing.js";
import { Chart, Field, Link, Problem, html } from "./ui.js";

const FIRST_DAYS = 7;
const LISTED = 10;

/** As near as the service's rules for an id allow. */
const asId = (text) => text.replace(/[^\p{L}\p{N}_ .:@+()-]+/gu, "-").replace(/^[^\p{L}\p{N}_]+/u, "").slice(0, 128).trim();

/** `as` is the series to fill, if the user came from one. */
export const loadImport = async ({ as }) => ({ target: as && (await get(pathOf(as)).catch(unless(404))) });

export function Import({ target, access }) {
  const [chosen, setChosen] = useState({ count: 0 });
  const [isStoring, setStoring] = useState(false);
  const choose = (event) => setChosen({ file: event.target.files[0], count: chosen.count + 1 });
  return html`<div id="import" class="stack">
    <div class="heading">
      <h1>Import a file</h1>
      <p class="muted">A meter's download, as CSV, Excel, Parquet, NEM12 or Green Button. Nothing is stored until you agree.</p>
      ${!access.mayWrite && html`<${ReadOnly} access=${access} />`}
    </div>
    ${access.mayWrite && html`<section class="card"><${Field} label="File" type="file" disabled=${isStoring} onChange=${choose} /></section>`}
    ${chosen.file && html`<${Steps} key=${chosen.count} file=${chosen.file} ...${{ target, access, isStoring, setStoring }} />`}
  </div>`;
}

function Steps({ file, isStoring, ...rest }) {
  const [options, setOptions] = useState({});
  const [questions, setQuestions] = useState({});
  const [read, setRead] = useState({});
  const [result, setResult] = useState();
  const answer = (name, value) => setOptions((old) => ({ ...old, [name]: value || null }));

  useEffect(() => {
    let isWanted = true;
    send("POST", "inspect", options, file).then((table) => {
      if (!isWanted) return;
      if (table.needs_timezone && !options.timezone) return answer("timezone", rest.target?.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone);
      setRead({ options, table });
    }, ({ message }) => {
      if (!isWanted) return;
      setRead({ options, problem: inFieldWords(message) });
      setQuestions((old) => ({ ...old, ...questionsIn(message) }));
    });
    return () => (isWanted = false);
  }, [options]);

  if (result) return html`<${Result} ...${result} />`;
  const { table, problem } = read;
  const isReading = read.options !== options;
  const asked = [...new Set([...Object.keys(questions), "timezone"])];
  const option = (name) => html`<${Option} key=${name} name=${name} value=${options[name] ?? ""} names=${questions[name]} answer=${answer} />`;
  return html`
    <section class="card">
      <div class="row"><h2>How it was read</h2><span class="muted" role="status">${isReading && "Reading…"}</span></div>
      <${Problem} of=${problem} />
      <fieldset class="stack" disabled=${isStoring}>
        <div class="fields">${asked.map(option)}</div>
        <details>
          <summary>Read it differently</summary>
          <div class="fields">${Object.keys(OPTIONS).filter((name) => !asked.includes(name)).map(option)}</div>
        </details>
      </fieldset>
      ${table && html`<${Preview} table=${table} timezone=${read.options.timezone} />`}
    </section>
    ${table && html`<${Agreement} key=${table.series.length === 1} ...${{ file, table, isReading, isStoring, ...rest }} options=${read.options} onDone=${setResult} />`}`;
}

function Preview({ table, timezone }) {
  const { series, notes, rejected, rejected_count } = table;
  const clockFor = (one) => clockOf(timezone ?? one.timezone ?? "UTC");
  const draw = (chart) => {
    const [{ readings }, step] = [series[0], stepOf(series[0].step)];
    const rows = readings.slice(0, (FIRST_DAYS * DAY) / step).map(({ timestamp, load }) => ({ time: seconds(timestamp), load }));
    const line = pens(step).line(rows, "load", "load", { color: color("ink"), width: 1.4 });
    return drawOverTime(chart, { rows, clock: clockFor(series[0]), step }, [line], { showlegend: false });
  };
  const found = (one) => {
    const [from, to] = [0, -1].map((at) => clockFor(one).local(seconds(one.readings.at(at).timestamp)));
    return html`<li>
      <strong>${series.length > 1 && `${one.name}: `}${counted(one.readings.length, "reading")}</strong>, ${one.step} apart,${" "}
      from ${from} to ${to}, with ${one.missing ? number(one.missing) : "none"} missing.
    </li>`;
  };
  return html`
    <ul id="notes" class="notes">${notes.map((note) => html`<li>${inFieldWords(note)}</li>`)}</ul>
    ${rejected_count > 0 && html`<div class="alert">
      <p>${counted(rejected_count, "row")} could not be read, and will be left out.</p>
      <ul class="notes">${rejected.map(({ line, reason }) => html`<li>Line ${line}: ${inFieldWords(reason)}</li>`)}</ul>
    </div>`}
    <ul id="found" class="notes">${series.slice(0, LISTED).map(found)}</ul>
    ${series.length > LISTED && html`<p class="muted">And ${number(series.length - LISTED)} more.</p>`}
    <h3>The first days${series.length > 1 && ` of ${series[0].name}`}</h3>
    <${Chart} id="first-days" label="The first days of the file" of=${table} draw=${draw} />`;
}

function Agreement({ file, table: { series, needs_timezone }, options, target, access, isReading, isStoring, setStoring, onDone }) {
  const [{ done, warning, problem }, setState] = useState({});
  const [isOne, prefix] = [series.length === 1, access.prefixes?.[0] ?? ""];
  const total = series.reduce((sum, { readings }) => sum + readings.length, 0);
  const own = asId(series[0].name === "default" ? file.name.replace(/\.\w+$/, "") : series[0].name);
  const suggested = useRef(target?.id ?? (isOne ? (own.startsWith(prefix) ? own : prefix + own) : prefix)).current;
  useEffect(() => setState({}), [series]);
  useEffect(() => {
    const ask = (event) => isStoring && event.preventDefault();
    addEventListener("beforeunload", ask);
    return () => removeEventListener("beforeunload", ask);
  }, [isStoring]);

  async function submit(event) {
    event.preventDefault();
    if (isStoring || isReading) return;
    const values = Object.fromEntries(new FormData(event.target));
    const targets = series.map((one) => ({ ...one, id: isOne ? values.name.trim() : values.name + asId(one.name) }));
    setStoring(true);
    try {
      if (new Set(targets.map(({ id }) => id)).size < targets.length) throw new Error("Two of the file's series would get the same name. Import them one at a time.");
      const known = await existing(targets);
      const doubt = caution(known, needs_timezone && options.timezone);
      if (doubt && doubt !== warning) return setState({ warning: doubt });
      setState({ done: 0 });
      const settings = { timezone: options.timezone, country: values.country.trim(), measure: options.measure };
      const outcome = await store(targets, known, settings, (count) => setState({ done: count }));
      const info = await get(pathOf(targets[0].id));
      const first = { info, clock: clockOf(info.timezone ?? "UTC"), step: stepOf(info.step) };
      const day = info.last_timestamp && nextDay(first);
      onDone({ outcome, count: targets.length, series: first, day, ahead: await fetchAhead(info, day?.date) });
    } catch (error) {
      setState({ problem: error.message });
    } finally {
      setStoring(false);
    }
  }

  return html`<form class="card" onSubmit=${submit}>
    <h2>Store it</h2>
    <div class="fields">
      <${Field} label=${isOne ? "Name of the series" : "Start each name with"} name="name" required=${isOne} maxlength="128"
        defaultValue=${suggested} readonly=${isStoring} onInput=${() => setState({})} />
      <${Field} label="Country" name="country" maxlength="16" readonly=${isStoring} hint="Optional, for public holidays: FR, or DE-BY." />
    </div>
    <${Problem} of=${problem ?? warning} />
    <div class="actions">
      <button class="primary" aria-disabled=${isStoring || isReading}>${warning ? "Add" : "Import"} ${counted(total, "reading")}</button>
      ${done != null && html`<progress max=${total} value=${done} aria-label="Readings stored" /><span class="muted">${number(done)} stored</span>`}
    </div>
  </form>`;
}

function Result({ outcome, count, series, day, ahead }) {
  const heading = useRef();
  useLayoutEffect(() => focusOn(heading.current), []);
  const { info, clock } = series;
  const { applied, duplicates, corrected, expired, rejected } = outcome;
  const others = [[duplicates, "there already"], [corrected, "corrected"], [expired, "too old to keep"], [rejected.length, "refused"]];
  const peak = ahead?.days[0].peak;
  return html`<section id="imported" class="card">
    <h2 ref=${heading}>Imported ${count > 1 ? `${number(count)} series` : info.id}</h2>
    <p>${[counted(applied, "new reading"), ...others.filter(([some]) => some).map(([some, fate]) => `${number(some)} ${fate}`)].join(", ")}.</p>
    ${rejected.length > 0 && html`<ul class="notes alert">${rejected.slice(0, LISTED).map((reason) => html`<li>${reason}</li>`)}</ul>`}
    ${ahead && html`
      <h3>The forecast ${count > 1 && `of ${info.id} `}for ${day.isTomorrow ? "tomorrow" : day.date}</h3>
      <p>
        ${!day.isTomorrow && `The readings end on ${clock.date(seconds(info.last_timestamp))}, and a forecast reaches eight days past them, so this is the day after. `}
        It peaks at about ${number(peak.load)}, on ${clock.brief(peak.time)}.${" "}
        ${info.status === "warming_up" ? "With under a week of readings, it is rough." : info.status_reason}
      </p>
      <${Chart} id="tomorrow" label="The forecast for ${day.date}" of=${ahead} draw=${(chart) => drawForecast(chart, series, ahead)} />
      <${Downloads} series=${series} />`}
    <p><${Link} to=${count > 1 ? {} : { series: info.id }}>${count > 1 ? "See the fleet" : `Open ${info.id}`}<//></p>
  </section>`;
}
