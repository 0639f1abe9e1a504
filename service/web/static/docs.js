// The API's page: each route of openapi.json, with a form that sends it a request.
import { byId, element } from "./shared/dom.js";

let schemas;

/** A JSON schema as the outline of a value, such as `{ load?: number }`. */
function outline(schema, indent = "", within = []) {
  const { $ref, anyOf, oneOf, properties, items, additionalProperties, required = [] } = schema;
  if ($ref) return within.includes($ref) ? "…" : outline(schemas[$ref.split("/").pop()], indent, [...within, $ref]);
  if (anyOf ?? oneOf) return (anyOf ?? oneOf).map((one) => outline(one, indent, within)).join(" | ");
  if (items) return `[${outline(items, indent, within)}, …]`;
  if (properties) {
    const field = ([name, one]) =>
      `${indent}  ${name}${required.includes(name) ? "" : "?"}: ${outline(one, `${indent}  `, within)}\n`;
    return `{\n${Object.entries(properties).map(field).join("")}${indent}}`;
  }
  if (additionalProperties?.type) return `{ name: ${outline(additionalProperties, indent, within)}, … }`;
  return schema.enum?.map((value) => JSON.stringify(value)).join(" | ") ?? schema.type ?? "any";
}

/** It may scroll, so the keyboard must reach it. */
const block = (text) => Object.assign(element("pre", "", text), { tabIndex: 0 });

const shapes = (title, content = {}) =>
  Object.entries(content).flatMap(([type, { schema = {} }]) => [element("h2", "", `${title}: ${type}`), block(outline(schema))]);

function input(tag, name, hint, required = false) {
  const field = Object.assign(element(tag, ""), { name, required });
  return element("label", "stack", element("span", "", element("code", "", name), " ", element("span", "muted", hint)), field);
}

async function send(path, method, form) {
  const { body, ...given } = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  const query = new URLSearchParams(given);
  const url = path.slice(1).replace(/{(\w+)}/g, (_, name) => (query.delete(name), encodeURIComponent(given[name])));
  const headers = { "Content-Type": /^\s*[[{]/.test(body) ? "application/json" : "text/csv" };
  if (byId("key").value) headers.Authorization = `Bearer ${byId("key").value}`;
  const reply = await fetch(`${url}?${query}`, { method, headers, body });
  const isJson = /[/+]json/.test(reply.headers.get("Content-Type")) && reply.status !== 204;
  return `${reply.status} ${reply.statusText}\n${isJson ? JSON.stringify(await reply.json(), null, 2) : await reply.text()}`;
}

function route(path, method, { summary, description = "", parameters = [], requestBody, responses }) {
  const answer = Object.assign(block(""), { hidden: true, role: "status" });
  const form = element("form", "stack",
    element("p", "", description),
    ...parameters.map((one) => input("input", one.name, one.description ?? outline(one.schema), one.required)),
    ...(requestBody ? [...shapes("Body", requestBody.content), input("textarea", "body", "")] : []),
    element("p", "", element("button", "primary", "Send")),
    answer,
    ...shapes("Reply", responses[200]?.content),
  );
  form.onsubmit = async (event) => {
    event.preventDefault();
    answer.replaceChildren(await send(path, method, form).catch(String));
    answer.hidden = false;
  };
  const title = element("summary", "", element("code", "", `${method} ${path}`), " ", element("span", "muted", summary));
  return element("details", "card route", title, form);
}

fetch("openapi.json").then((reply) => reply.json()).then(({ paths, components }) => {
  schemas = components.schemas;
  for (const [path, operations] of Object.entries(paths))
    for (const [method, operation] of Object.entries(operations)) byId("routes").append(route(path, method.toUpperCase(), operation));
});
