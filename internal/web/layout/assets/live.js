// Keeps a page up to date. It fetches the page again, and changes only what differs, so that
// the reader's place, focus and typing stay as they are.
"use strict";
const interval = 2000;
const main = document.querySelector("main");
const notice = document.getElementById("notice");

function say(...parts) {
  if (notice.textContent !== parts.map((part) => part.textContent ?? part).join("")) notice.replaceChildren(...parts);
  notice.hidden = parts.length === 0;
}

function link(text, href) {
  return Object.assign(document.createElement("a"), { textContent: text, href });
}

// Two elements are the same one if this says the same of both. Rows have a data-key for it.
function identity(element) {
  return `${element.tagName} ${element.id || element.dataset.key || (element.tagName === "A" ? element.textContent : "")}`;
}

function update(element, fresh) {
  if (element.isEqualNode(fresh)) return;
  for (const name of element.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) element.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
  const unmatched = new Map();
  for (const child of element.children) {
    if (!unmatched.has(identity(child))) unmatched.set(identity(child), []);
    unmatched.get(identity(child)).push(child);
  }
  const children = [...fresh.childNodes].map((freshChild) => {
    const child = freshChild instanceof Element && unmatched.get(identity(freshChild))?.shift();
    if (child) update(child, freshChild);
    return child || freshChild.cloneNode(true);
  });
  // What goes is removed first, so that what stays need not be moved.
  const staying = new Set(children);
  for (const child of [...element.childNodes]) {
    if (!staying.has(child)) child.remove();
  }
  let next = element.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else element.insertBefore(child, next);
  }
}

let pointerMoved = -Infinity;
addEventListener("pointermove", () => (pointerMoved = performance.now()));

// Returns what the reader is about to click, or has tabbed to. It keeps its place in the window.
function attended() {
  const pointedAt = performance.now() - pointerMoved < 2 * interval && [...main.querySelectorAll(":hover")].pop();
  const focused = main.querySelector(":focus");
  const top = focused?.getBoundingClientRect().top;
  return pointedAt || (top >= 0 && top < innerHeight && focused);
}

function scrollToEnd() {
  scrollTo(scrollX, document.documentElement.scrollHeight);
}

function show(page) {
  const following = main.querySelector("[data-follow]");
  const focused = document.activeElement;
  const anchor = attended();
  const top = anchor && anchor.getBoundingClientRect().top;
  document.title = page.title;
  update(main, page.querySelector("main"));
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (following) scrollToEnd();
  else if (anchor && anchor.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top);
}

function whyPaused() {
  const selection = getSelection();
  const belowWindow = document.documentElement.scrollHeight - innerHeight - scrollY;
  if (!selection.isCollapsed && selection.containsNode(main, true)) return "Paused while text is selected.";
  if (main.querySelector("[data-follow]") && belowWindow > 40) return "Paused while you read. Scroll to the end to follow the log.";
}

function get(address, options) {
  return fetch(address, { redirect: "manual", signal: AbortSignal.timeout(15000), ...options });
}

const here = location.origin + location.pathname + location.search;

// Returns the page as it is now, or else the problem.
async function load() {
  try {
    const reply = await get(here, { headers: { Accept: "text/html" } });
    if (reply.type === "opaqueredirect") return { problem: "The address now leads elsewhere.", moved: true };
    const text = await reply.text();
    if (reply.headers.get("Content-Type")?.startsWith("text/plain")) return { problem: text };
    const page = new DOMParser().parseFromString(text, "text/html");
    if (!page.querySelector("main[data-live]")) return { problem: `Another server answers, with status ${reply.status}.` };
    // A passing problem does not take the place of what the reader was looking at.
    const problem = page.getElementById("problem");
    return problem && !document.getElementById("problem") ? { problem: problem.textContent } : { page };
  } catch (error) {
    return { problem: "The server does not answer.", gone: error instanceof TypeError };
  }
}

function showState(word) {
  const state = document.getElementById("state");
  if (!state) return;
  Object.assign(state, { textContent: word, className: `state ${word}` });
  document.title = `${main.querySelector("h1").textContent}: ${word} · Bobbin`;
}

// Asks YARN about an application whose master does not answer. That works where the resource manager
// runs the web proxy, and so has the same origin.
async function askYARN() {
  const [, root, id] = location.pathname.match(/^(.*)\/proxy\/(?:redirect\/)?(application_\w+)/) ?? [];
  if (!id) return undefined;
  const asked = get(`${location.origin}${root}/ws/v1/cluster/apps/${id}`, { headers: { Accept: "application/json" } });
  return (await asked.then((reply) => reply.json()).catch(() => undefined))?.app;
}

// Shows an end that the master could not tell of. The rest of YARN's diagnostics may quote a log.
function showEnd(app) {
  const lines = (app.diagnostics ?? "").trim().split("\n");
  const reported = app.state === "FINISHED";
  showState((reported ? app.finalStatus : app.state).toLowerCase());
  main.classList.add("ended");
  const cause = reported ? (lines.findLast((line) => line.startsWith("Cause: ")) ?? "") : lines[0];
  document.getElementById("cause").replaceChildren(cause.replace(/([^.])$/, "$1."), " ", link("YARN's page has the details.", here));
  say();
}

// A page may not read another origin's answer, but can tell that there was one.
function isUp(address) {
  return get(address, { method: "HEAD", mode: "no-cors", redirect: "follow" }).then(() => true, () => false);
}

// Deals with a tracking page whose master does not answer, and reports whether that is for good.
async function missMaster(summary, loaded, asOf) {
  const app = await askYARN();
  if (["FINISHED", "FAILED", "KILLED"].includes(app?.state)) {
    showEnd(app);
    return true;
  }
  // Where there is no web proxy, the next master has another address. The cluster's page leads to that.
  const clusterPage = summary.dataset.clusterPage;
  if (clusterPage && loaded.gone && (await load()).gone && (await isUp(clusterPage))) {
    location.replace(clusterPage);
    return true;
  }
  showState(app ? "waiting" : "unknown");
  if (app) say(`Waiting for the master. ${asOf} `, link("Reload", here));
  else say(`Waiting for the master, unless the application has ended. ${asOf} `, link("See what the cluster says", clusterPage || here));
  return false;
}

let wake = () => {};
document.addEventListener("visibilitychange", () => wake());

async function keepUpToDate() {
  let loaded = { page: document };
  let shownAt = new Date();
  while (!main.querySelector("[data-final]")) {
    await new Promise((resolve) => setTimeout((wake = resolve), interval));
    if (document.hidden) continue;
    // A master sends its last page only once, so that is kept until it can be shown.
    if (!loaded.page?.querySelector("[data-final]")) loaded = await load();
    const paused = whyPaused();
    const tracking = main.querySelector("[data-tracking]");
    const asOf = `This page is from ${shownAt.toLocaleTimeString()}.`;
    if (paused) {
      say(paused);
    } else if (main.matches(":active")) {
      // A click would miss what moved between its press and its release.
    } else if (loaded.page) {
      show(loaded.page);
      shownAt = new Date();
      say();
    } else if (tracking) {
      if (await missMaster(tracking, loaded, asOf)) return;
    } else if (loaded.moved) {
      location.reload();
    } else {
      showState("unknown");
      say(`${loaded.problem} ${asOf}`);
    }
  }
}

// After Back, a browser puts in the form what was last typed there, which is not what the page lists.
addEventListener("pageshow", () => main.querySelector("form")?.reset());
if (main.querySelector("[data-at-end]")) scrollToEnd();
keepUpToDate();
