// Sending the series of a file that the user has agreed to.
import { get, pathOf, send, unless } from "./api.js";

const BATCH = 2000;

/** Those that the service has already, by id. Throws if one has readings at another step. */
export async function existing(targets) {
  const found = new Map();
  for (const { id, step } of targets) {
    const info = await get(pathOf(id)).catch(unless(404));
    if (info?.first_timestamp && info.step !== step) {
      throw new Error(`“${id}” has a step of ${info.step}, and the file's is ${step}. Choose another name, or that step.`);
    }
    if (info) found.set(id, info);
  }
  return found;
}

/** What the user should know before a file joins these series, if anything. `zone` is of its times. */
export function caution(known, zone) {
  const filled = [...known.values()].filter(({ first_timestamp }) => first_timestamp);
  const elsewhere = [...known.values()].find(({ timezone }) => zone && timezone && timezone !== zone);
  return [
    filled.length && `${filled.length > 1 ? `${filled.length} of these have` : `“${filled[0].id}” has`} readings already. The file's will join them, and replace any of the same time. The settings stay.`,
    elsewhere && `“${elsewhere.id}” is in ${elsewhere.timezone}, but the file's times are read in ${zone}.`,
  ].filter(Boolean).join(" ");
}

/** A `known` series keeps the settings that it has. Returns the counts of outcomes, and the reasons for refusals. */
export async function store(targets, known, settings, onProgress) {
  const outcome = { applied: 0, duplicates: 0, corrected: 0, expired: 0, rejected: [] };
  let done = 0;

  async function post(rows) {
    let receipt;
    try {
      receipt = await send("POST", "update", { measure: "interval" }, rows);
    } catch (error) {
      if (error.status === 413 && rows.length > 1) {
        await post(rows.slice(0, rows.length >> 1));
        return post(rows.slice(rows.length >> 1));
      }
      if (!error.rejected) throw error;
      receipt = error;
    }
    for (const name of ["applied", "duplicates", "corrected", "expired"]) outcome[name] += receipt[name];
    outcome.rejected.push(...receipt.rejected.map(({ index, reason }) => `${rows[index].timestamp}: ${reason}`));
    onProgress((done += rows.length));
  }

  for (const { id, step, timezone, readings } of targets) {
    const own = Object.entries({ ...settings, timezone: settings.timezone || timezone }).filter(([name, value]) => value && !known.get(id)?.[name]);
    if (!known.get(id)?.first_timestamp) await send("PUT", pathOf(id), {}, { ...Object.fromEntries(own), step });
    for (let at = 0; at < readings.length; at += BATCH) {
      await post(readings.slice(at, at + BATCH).map((reading) => ({ ...reading, series: id })));
    }
  }
  return outcome;
}
