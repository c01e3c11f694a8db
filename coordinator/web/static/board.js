// Keeps a page live, and sends its forms without leaving it. Every page also works without this.
//
// The page is fetched again and again, and the differences are patched in. What someone has typed,
// opened, focused or scrolled to stays as it is.

const main = document.querySelector("main");
const connection = document.getElementById("connection");
const refusal = document.getElementById("refusal");
const clock = new Intl.DateTimeFormat(undefined, {
  month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23",
});
let timer;
let latest = 0;
let pressed = false;

function schedule(lastTook = 0) {
  clearTimeout(timer);
  if (!main.dataset.every) return;
  // A page that is slow to make is asked for seldom, so that it cannot wear a coordinator out.
  const wait = Math.max(main.dataset.every * 1000, Math.min(lastTook * 8, 30_000));
  timer = setTimeout(refresh, document.hidden ? Math.max(wait, 30_000) : wait);
}

async function refresh() {
  const mine = ++latest;
  const began = performance.now();
  try {
    const { response, page } = await load(location.href);
    if (mine !== latest || pressed) return; // Nothing may move between a press and its release.
    if (!response.ok) throw new Error(problemOn(page));
    show(page);
    connection.textContent = "";
  } catch (error) {
    if (mine === latest) connection.textContent = `Not up to date. ${error.message}`;
  } finally {
    if (mine === latest) schedule(performance.now() - began);
  }
}

async function load(url, options) {
  let response, html;
  try {
    response = await fetch(url, { ...options, signal: AbortSignal.timeout(30_000) });
    html = await response.text();
  } catch {
    throw new Error("The coordinator cannot be reached.");
  }
  if (new URL(response.url).pathname === "/sign-in") {
    location.reload();
    throw new Error("You have been signed out.");
  }
  return { response, page: new DOMParser().parseFromString(html, "text/html") };
}

function problemOn(page) {
  return page.getElementById("problem")?.textContent ?? "The coordinator cannot be reached.";
}

function show(page) {
  const atEnd = (log) => log.scrollHeight - log.scrollTop - log.clientHeight < 20;
  const beingRead = [...logs()].filter((log) => !atEnd(log));
  localise(page);
  document.title = page.title;
  patch(main, page.querySelector("main"));
  for (const log of logs()) if (!beingRead.includes(log)) log.scrollTop = log.scrollHeight;
}

function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    // Appending keeps a selection in a growing log.
    if (fresh.data.startsWith(old.data)) old.appendData(fresh.data.slice(old.length));
    else old.data = fresh.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || old.getAttribute(name) === value) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

function patchChildren(old, fresh) {
  const kind = (node) => `${node.nodeName} ${node.getAttribute?.("id") ?? ""} ${node.getAttribute?.("name") ?? ""}`;
  const spare = new Map();
  for (const node of [...old.childNodes].reverse()) {
    if (!spare.has(kind(node))) spare.set(kind(node), []);
    spare.get(kind(node)).push(node);
  }
  const pairs = [...fresh.childNodes].map((node) => [spare.get(kind(node))?.pop(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  let next = old.firstChild;
  for (const [kept, node] of pairs) {
    if (kept) patch(kept, node);
    if (kept?.contains(document.activeElement)) next = kept; // Moving it would take the focus away.
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? node, next);
  }
}

function logs() {
  return document.querySelectorAll("[data-follows]");
}

function localise(page) {
  for (const time of page.querySelectorAll("time")) {
    time.title = new Date(time.dateTime).toLocaleString();
    if (time.classList.contains("clock")) time.textContent = clock.format(new Date(time.dateTime));
  }
}

const sending = new WeakSet();

document.addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  if (!form.hasAttribute("data-in-place")) return;
  event.preventDefault();
  if (sending.has(form) || (button.dataset.confirm && !confirm(button.dataset.confirm))) return;
  sending.add(form);
  refusal.textContent = "";
  try {
    const url = button.getAttribute("formaction") ?? form.getAttribute("action");
    const body = new URLSearchParams(new FormData(form, button));
    const { response, page } = await load(url, { method: "POST", body });
    if (!response.ok) throw new Error(problemOn(page));
    await refresh();
    sending.delete(form);
  } catch (error) {
    refusal.textContent = error.message;
    sending.delete(form); // A corrected answer must not wait for the refresh.
    await refresh();
  }
  if (!form.isConnected && document.activeElement === document.body) main.focus({ preventScroll: true });
});

// By the second click of a double click, another decision's button may be under the pointer.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("[data-in-place] button")) event.preventDefault();
});

refusal.addEventListener("click", () => (refusal.textContent = ""));
document.addEventListener("keydown", ({ key }) => key === "Escape" && (refusal.textContent = ""));
document.addEventListener("pointerdown", ({ button }) => (pressed = button === 0));
for (const name of ["pointerup", "pointercancel", "pointermove"]) {
  document.addEventListener(name, ({ buttons }) => (pressed &&= buttons !== 0));
}
document.addEventListener("visibilitychange", () => !document.hidden && main.dataset.every && refresh());

localise(document);
for (const log of logs()) log.scrollTop = log.scrollHeight;
schedule();
