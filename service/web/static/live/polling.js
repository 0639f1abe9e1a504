// Asking the service every few seconds, and never showing old figures as live.
import { useEffect, useRef, useState } from "preact/hooks";
import { hashOf } from "./address.js";
import { now, permissions } from "./api.js";
import { ago, html, useTick } from "./ui.js";

const REFRESH_MS = 5000;
const OLD_AFTER_MS = 12_000; // two refreshes missed, as when the service hangs
const PATIENCE_MS = 1500;

/**
 * `load(place, previous)` fetches what a `subject` shows: the fleet, or one series. What was `shown`
 * of it stays while the next is fetched. The fleet's also outlasts a visit to a series.
 */
export function usePolling(subject, place, load) {
  const [state, setState] = useState({ shown: {} });
  const [round, setRound] = useState(0);
  const latest = useRef();
  latest.current = state;
  const hash = hashOf(place);

  useEffect(() => {
    let timer, isOver, isBusy;
    async function poll(previous) {
      clearTimeout(timer);
      if (isBusy) return;
      isBusy = true;
      setState((old) => ({ ...old, askedAt: Date.now() }));
      let outcome;
      try {
        const [data, key] = await Promise.all([load(place, previous), permissions()]);
        const shown = { fleet: latest.current.shown.fleet, [subject]: { data, key, hash, at: Date.now() } };
        [outcome, previous] = [{ shown }, data];
      } catch (failure) {
        outcome = { shown: failure.status === 401 ? {} : latest.current.shown, failure, failed: subject };
      }
      if (isOver) return;
      isBusy = false;
      setState(outcome);
      again = () => document.hidden || poll(previous);
      if (outcome.failure?.status !== 401) timer = setTimeout(again, REFRESH_MS);
    }
    let again = () => {};
    const wake = () => again();
    document.addEventListener("visibilitychange", wake);
    poll();
    return () => {
      isOver = true;
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", wake);
    };
  }, [hash, round]);

  return {
    shown: state.shown[subject],
    isCurrent: state.shown[subject]?.hash === hash,
    failure: state.failed === subject ? state.failure : null,
    askedAt: state.askedAt,
    /** Fetch all of it again, as after a change. With `forget`, nothing is shown meanwhile. */
    refresh({ forget } = {}) {
      if (forget) setState({ shown: {} });
      setRound((old) => old + 1);
    },
  };
}

/** Says that the figures are old, and why. The page then turns grey. */
export function Banner({ shown, isCurrent, failure, askedAt }) {
  useTick();
  const isSlow = Date.now() - askedAt > PATIENCE_MS;
  const isOld = Boolean(shown && (failure || (isSlow && (!isCurrent || Date.now() - shown.at > OLD_AFTER_MS))));
  useEffect(() => void document.body.classList.toggle("old", isOld), [isOld]);
  const since = shown && ago(now() - (Date.now() - shown.at) / 1000);
  return html`<div id="problem" class="banner" hidden=${!isOld && !failure}>
    ${isOld && `These figures are old: from ${new Date(shown.at).toLocaleTimeString("en-GB")}, ${since}. `}
    <span role="alert">${failure?.message ?? (isOld && "Waiting for the service.")}</span>${failure && !failure.status && " This page keeps trying."}
  </div>`;
}
