// Fetches the page again and swaps in the parts marked data-live that changed.
"use strict";
const interval = 2000;
let updated = new Date();

function isSelected(part) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(part, true);
}

function swap(part, fresh) {
  const focused = part.contains(document.activeElement) && document.activeElement.getAttribute("href");
  const scrolled = part.scrollLeft;
  part.replaceWith(fresh);
  fresh.scrollLeft = scrolled;
  if (focused) {
    [...fresh.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
  }
}

async function refresh() {
  const reply = await fetch(location.origin + location.pathname + location.search, { signal: AbortSignal.timeout(15000) });
  const text = await reply.text();
  if (!reply.ok) {
    throw new Error(reply.headers.get("Content-Type")?.startsWith("text/plain") ? text : `HTTP ${reply.status}`);
  }
  const page = new DOMParser().parseFromString(text, "text/html");
  if (!page.querySelector("[data-live]")) {
    throw new Error("the address now leads elsewhere; reload to follow it");
  }
  document.title = page.title;
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh && !fresh.isEqualNode(part) && !isSelected(part)) swap(part, fresh);
  }
}

async function tick() {
  const notice = document.getElementById("stale");
  if (!document.hidden) {
    try {
      await refresh();
      updated = new Date();
      notice.hidden = true;
    } catch (error) {
      const reason = error instanceof TypeError ? "the server does not answer, and may have ended" : error.message;
      notice.textContent = `Not updated since ${updated.toLocaleTimeString()}: ${reason}`;
      notice.hidden = false;
    }
  }
  setTimeout(tick, interval);
}

setTimeout(tick, interval);
