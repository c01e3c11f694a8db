// Keeps the page still under the pointer. Where a button does take another control's place, it
// takes no tap for a moment: that tap was aimed at what stood there before.

const WAIT = 2500;
const NEAR = 8;
const waits = new WeakMap();
const lately = new Set();
let pointer = null;

export function steadily(change) {
  const under = pointer && document.elementFromPoint(...pointer)?.closest("main :is([data-stays], [id], a, button)");
  const focused = document.activeElement.closest("main *");
  const anchor = [under, focused].find((one) => one && isInSight(one.getBoundingClientRect()));
  const top = anchor?.getBoundingClientRect().top;
  const before = places("a, button, input, textarea, select, summary");
  lately.add(before); // A place may be left in one change, and taken in the next.
  setTimeout(() => lately.delete(before), WAIT);
  change();
  if (anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top);
  for (const [control, place] of places("button:not(.toggle), [type=checkbox]")) {
    const old = before.get(control);
    if (old && Math.abs(old.top - place.top) < NEAR && Math.abs(old.left - place.left) < NEAR) continue;
    const isAnothers = ([other, its]) => other !== control && overlap(its, place);
    if ([...lately].some((then) => [...then].some(isAnothers))) hold(control);
  }
}

function places(selector) {
  const all = [...document.querySelectorAll(`main :is(${selector}):not([tabindex="-1"])`)];
  return new Map(all.map((one) => [one, one.getBoundingClientRect()]).filter(([, place]) => isInSight(place)));
}

function isInSight(place) {
  return place.height > 0 && place.bottom > 0 && place.top < innerHeight;
}

function overlap(one, other) {
  const meet = (low, high) => one[low] < other[high] + NEAR && other[low] < one[high] + NEAR;
  return meet("top", "bottom") && meet("left", "right");
}

function hold(control) {
  clearTimeout(waits.get(control));
  control.ariaDisabled = "true";
  waits.set(control, setTimeout(() => (control.ariaDisabled = null), WAIT));
}

document.addEventListener("pointermove", (event) => (pointer = event.pointerType === "mouse" ? [event.x, event.y] : null));
document.documentElement.addEventListener("pointerleave", () => (pointer = null));
document.addEventListener("click", (event) => {
  const isByPointer = event.detail > 0;
  const control = event.target.closest("button, label")?.control ?? event.target.closest("button, input");
  if (isByPointer && control?.ariaDisabled) event.preventDefault();
}, true);
// A height that was kept must not outlast what the person folds away.
document.addEventListener("toggle", ({ target }) => target.closest("[data-stays]")?.style.removeProperty("min-height"), true);
