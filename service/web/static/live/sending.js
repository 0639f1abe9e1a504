// How to get readings in, for a service or a series that has none.
import { stamp } from "shared/time.js";
import { hasKey, now } from "./api.js";
import { Link, html } from "./ui.js";

export const ReadOnly = ({ access }) => html`<p id="read-only" class="muted">
  The key “${access.name}” can only read, so nothing can be changed from here.${" "}
  <button class="small" onClick=${access.changeKey}>Use another key</button>
</p>`;

/** The example has a series of its own: a made-up reading would fix the grid of a real one. */
export function HowToSend({ series, access }) {
  if (!access.mayWrite) return !series && html`<${ReadOnly} access=${access} />`;
  const url = new URL(".", location.href).href.slice(0, -1);
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const reading = { series: `${access.prefixes?.[0] ?? ""}made-up-example`, timestamp: `${stamp(now()).slice(0, 13)}:00:00Z`, load: 42.5 };
  const key = hasKey() ? `  -H "Authorization: Bearer $BONE_API_KEY" \\\n` : "";
  return html`
    <div class="actions"><${Link} to=${{ view: "import", as: series }} name="start" class="button primary">Import a file<//></div>
    <p>Or load your history from a terminal:</p>
    <pre id="send-file">bone import meter.csv --url ${url}${series && ` --as ${quoted(series)}`}</pre>
    <p>A live reading is sent like this one, which is made up and goes to a series of its own:</p>
    <pre id="send-one">${`curl ${url}/update \\\n${key}  -H 'Content-Type: application/json' \\\n  -d ${quoted(JSON.stringify(reading))}`}</pre>
    <p class="muted">To look around first, start the service with <code>bone serve --demo</code>, which adds simulated meters.</p>`;
}
