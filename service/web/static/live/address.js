// What the page shows is in the address. A history entry also keeps the scroll and the focus.
import { useEffect, useState } from "preact/hooks";

const current = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const hashOf = (place) => `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`;

history.scrollRestoration = "manual";

/**
 * `from` is the element that leads there, to which Back returns. While the user is `typing` in one
 * field, the history gains one entry. `reveal` is the id of what to bring into view.
 */
export function go(place, { from = document.activeElement, typing, reveal } = {}) {
  if (typing && history.state?.typing === typing) {
    history.replaceState({ typing }, "", hashOf(place));
  } else if (hashOf(place) !== hashOf(current())) {
    history.replaceState({ scroll: scrollY, focus: from?.dataset.key }, "");
    history.pushState({ typing }, "", hashOf(place));
  }
  dispatchEvent(new CustomEvent("moved", { detail: { typing, reveal } }));
}

/** The `place` in the address, and how the user came to it. It is a new object after each move. */
export function useAddress() {
  const [address, setAddress] = useState(() => ({ place: current(), isFirst: true }));
  useEffect(() => {
    addEventListener("moved", ({ detail }) => setAddress({ place: current(), ...detail }));
    addEventListener("popstate", () => setAddress({ place: current(), ...history.state, typing: null }));
    if (hashOf(current()) !== hashOf(address.place)) setAddress({ place: current() });
  }, []);
  return address;
}

export function focusOn(element) {
  if (element && element.tabIndex < 0) element.tabIndex = -1;
  element?.focus({ preventScroll: true });
}

export const byKey = (key) => key && document.querySelector(`[data-key="${CSS.escape(key)}"]`);

/** Once a view is drawn: put the user where they were, or at its top if it is another one. */
export function arrive({ scroll, focus, reveal, typing, isFirst }, isAnotherView) {
  const target = reveal ? document.getElementById(reveal) : byKey(focus);
  if (scroll != null || isAnotherView) scrollTo(0, scroll ?? 0);
  if (target) {
    focusOn(target);
    target.scrollIntoView({ block: reveal ? "start" : "nearest" });
  } else if (isAnotherView && !typing && !isFirst) {
    focusOn(document.querySelector("h1"));
  }
}
