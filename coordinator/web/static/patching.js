// Brings what is on the page into line with a fresh copy, and changes nothing under a person's hand.
//
// - A control is known by what it does, so it is never patched into another.
// - An item with `data-stays`, such as a decision, keeps its place and its height. New ones go last.
// - Such an item, or anything that holds typed text, lingers when the fresh copy lacks it.
// - An element with `data-part` is loaded apart from the page, and one with `data-fixed` never changes.

const OURS = new Set(["open", "style", "aria-disabled"]);

export const lingering = new Set();
let tidying = false;

// Returns whether anything is left where the fresh copy does not have it.
export function patchPage(old, fresh, tidy) {
  tidying = tidy;
  lingering.clear();
  const items = [...old.querySelectorAll("[data-stays]")];
  const heights = items.map((item) => item.getBoundingClientRect().height);
  items.forEach((item, at) => (item.style.minHeight = tidy ? "" : `${heights[at]}px`));
  const order = (page) => [...page.querySelectorAll("[data-stays]")].map((item) => item.id).join();
  const wanted = order(fresh);
  patch(old, fresh);
  tidying = false;
  return order(old) !== wanted;
}

export function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    // Appending keeps a selection in a growing log.
    if (fresh.data.startsWith(old.data)) old.appendData(fresh.data.slice(old.length));
    else old.data = fresh.data;
    return;
  }
  if (old.dataset.fixed !== undefined) return;
  if (old.dataset.part && !fresh.dataset.loaded) {
    old.dataset.version = fresh.dataset.version;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (OURS.has(name) || old.getAttribute(name) === value) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

function patchChildren(old, fresh) {
  const spare = Map.groupBy([...old.childNodes].reverse(), identity);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(identity(node))?.pop(), node]);
  const unmoved = new Set();
  for (const node of [...spare.values()].flat()) {
    if (!holdsSomething(node)) node.remove();
    else linger(node), unmoved.add(node);
  }
  for (const [kept] of pairs) if (kept?.dataset?.roams !== undefined) unmoved.add(kept);
  let last = tidying ? null : [...old.children].findLast(stays);
  let next = old.firstChild;
  for (const [kept, node] of pairs) {
    if (kept) patch(kept, node);
    while (unmoved.has(next)) next = next.nextSibling;
    if (unmoved.has(kept)) continue;
    if (last && !kept && stays(node)) {
      last.after(node);
      next = (last = node).nextSibling;
    } else if (kept === next || (kept && isPinned(kept))) {
      if (kept === next || next?.compareDocumentPosition(kept) & Node.DOCUMENT_POSITION_FOLLOWING) next = kept.nextSibling;
    } else {
      old.insertBefore(kept ?? node, next);
    }
  }
}

function identity(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  const marks = ["id", "name", "href", "action", "formaction", "data-part", "data-line", "data-of"].map((name) => node.getAttribute(name));
  if (node.matches("button")) marks.push(node.value, node.textContent);
  if (node.matches("form:not([id])")) marks.push(...[...node.querySelectorAll("[type=hidden]")].map((one) => one.value));
  return JSON.stringify([node.nodeName, ...marks]);
}

function stays(node) {
  return node.dataset?.stays !== undefined;
}

function isPinned(node) {
  return (stays(node) && !tidying) || node.contains(document.activeElement); // A move would take the focus away.
}

function within(node, selector) {
  return node.matches ? [...(node.matches(selector) ? [node] : []), ...node.querySelectorAll(selector)] : [];
}

function holdsSomething(node) {
  const isTyped = within(node, "textarea").some((field) => field.value.trim() && field.value !== field.defaultValue);
  return isTyped || (!tidying && within(node, "[data-stays]").length > 0);
}

// An item that names a page of its own is fetched from there. Anything else can no longer be used.
function linger(node) {
  const fetched = within(node, "[data-stays]:not([data-stays=''])");
  for (const item of fetched) lingering.add(item);
  if (fetched.length) return;
  for (const part of within(node, "form, [data-stays='']:not(.decision)")) part.classList.add("gone");
  for (const control of within(node, "button, input")) control.disabled = true;
}
