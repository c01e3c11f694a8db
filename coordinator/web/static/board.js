// Keeps a page live, and sends its forms without leaving it. Every page also works without this.

import { lingering, patch, patchPage } from "./patching.js";
import { steadily } from "./steady.js";
import "./review.js";

const main = document.querySelector("main");
const [connection, refusal, tidyUp] = ["connection", "refusal", "tidy"].map((id) => document.getElementById(id));
const clock = new Intl.DateTimeFormat(undefined, {
  month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23",
});
const LEFT_ALONE = 300_000;
let timer;
let latest = 0;
let pressed = false;
let wantsTidying = false;
let touched = performance.now();

function schedule(lastTook = 0) {
  clearTimeout(timer);
  if (!main.dataset.every) return;
  // A page that is slow to make is asked for seldom, so that it cannot wear a coordinator out.
  const usual = main.dataset.every * 1000;
  const wait = Math.max(usual, Math.min(lastTook * (usual < 1000 ? 1 : 8), 30_000));
  timer = setTimeout(refresh, document.hidden ? Math.max(wait, 30_000) : wait);
}

async function refresh() {
  const mine = ++latest;
  const began = performance.now();
  try {
    const isFirstSight = main.querySelector("[data-awaited]");
    const { page } = await load(location.href, { headers: isFirstSight ? {} : { "wavelease-refresh": "1" } });
    if (mine !== latest || pressed) return; // Nothing may move between a press and its release.
    show(page, wantsTidying || performance.now() - touched > LEFT_ALONE);
    wantsTidying = false;
    connection.textContent = "";
    await Promise.all([...lingering].map((item) => reload(item, item.dataset.stays)));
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
  const page = new DOMParser().parseFromString(html, "text/html");
  if (new URL(response.url).pathname === "/sign-in") throw new Error("You have been signed out. Reload the page.");
  if (!response.ok) {
    throw new Error(page.getElementById("problem")?.textContent ?? "The coordinator cannot be reached.");
  }
  localise(page);
  return { url: response.url, page };
}

function show(page, tidy) {
  const atEnd = (log) => log.scrollHeight - log.scrollTop - log.clientHeight < 20;
  const beingRead = [...logs()].filter((log) => !atEnd(log));
  document.title = page.title;
  steadily(() => (tidyUp.hidden = !patchPage(main, page.querySelector("main"), tidy)));
  for (const log of logs()) if (!beingRead.includes(log)) log.scrollTop = log.scrollHeight;
  watchParts();
}

const reloads = new WeakMap();

// One element, from a page that has it too.
async function reload(element, url) {
  const mine = {};
  reloads.set(element, mine);
  const { page } = await load(url, { headers: { "wavelease-refresh": "1" } });
  if (reloads.get(element) !== mine) return;
  reloads.delete(element);
  const fresh = page.getElementById(element.id);
  if (fresh && !pressed) steadily(() => patch(element, fresh));
}

const nearing = new IntersectionObserver((entries) => {
  for (const { target: part, isIntersecting } of entries) {
    if (!isIntersecting || reloads.has(part)) continue;
    nearing.unobserve(part);
    reload(part, part.dataset.part).catch((error) => {
      reloads.delete(part);
      connection.textContent = `Not up to date. ${error.message}`;
    }).then(() => main.dataset.every || setTimeout(watchParts, 2000));
  }
}, { rootMargin: "600px" });

function watchParts() {
  nearing.disconnect();
  for (const part of main.querySelectorAll("[data-part]")) {
    if (part.dataset.loaded !== part.dataset.version) nearing.observe(part);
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

// A form with `data-in-place="goes"` leads to the page that it is answered with.
document.addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  if (!form.hasAttribute("data-in-place")) return;
  event.preventDefault();
  const url = new URL(button.getAttribute("formaction") ?? form.getAttribute("action"), location);
  const question = url.searchParams.get("confirm");
  if (sending.has(form) || (question && !confirm(question))) return;
  sending.add(form);
  refusal.textContent = "";
  try {
    const goes = form.dataset.inPlace === "goes";
    const texts = [...form.querySelectorAll("textarea")].map((field) => field.value);
    const body = new URLSearchParams(new FormData(form, button));
    const answer = await load(url.pathname, { method: "POST", body, headers: { "wavelease-refresh": "1" } });
    const isAsSent = [...form.querySelectorAll("textarea")].every((field, at) => field.value === texts[at]);
    if (isAsSent && !button.hasAttribute("data-keeps-text")) form.reset();
    if (isAsSent && form.matches(".gone:has(textarea)")) steadily(() => form.remove()); // A refresh came before the reply.
    if (goes && answer.url !== location.href.split("#")[0]) return location.assign(answer.url);
    await refresh();
    sending.delete(form);
  } catch (error) {
    refusal.textContent = error.message;
    sending.delete(form); // A corrected answer must not wait for the refresh.
    await refresh();
  }
  if (!form.isConnected && document.activeElement === document.body) main.focus({ preventScroll: true });
});

tidyUp.addEventListener("click", () => ((wantsTidying = true), refresh()));
refusal.addEventListener("click", () => (refusal.textContent = ""));
document.addEventListener("keydown", ({ key }) => key === "Escape" && (refusal.textContent = ""));
document.addEventListener("pointerdown", ({ button }) => (pressed = button === 0));
for (const name of ["pointerup", "pointercancel", "pointermove"]) {
  document.addEventListener(name, ({ buttons }) => (pressed &&= buttons !== 0));
}
for (const name of ["pointerdown", "pointermove", "keydown", "wheel"]) {
  document.addEventListener(name, () => (touched = performance.now()), { passive: true });
}
document.addEventListener("visibilitychange", () => !document.hidden && main.dataset.every && refresh());
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

localise(document);
for (const log of logs()) log.scrollTop = log.scrollHeight;
watchParts();
schedule();
