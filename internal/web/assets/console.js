// Keeps the parts of a page that are marked data-live up to date, and sends forms without leaving it.
// Every page works without this. All markup comes from the server's templates.
"use strict";

const refreshEvery = 1500;
const giveUpAfter = 15000;
const byId = (id) => document.getElementById(id);

function selected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(node, true);
}

// morph changes only what differs, so that focus and selection stay where they are.
function morph(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (!selected(node)) node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const { name } of [...node.attributes]) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  if (!node.hasAttribute("data-grows") || !grow(node, fresh)) morphChildren(node, fresh);
}

function morphChildren(node, fresh) {
  const key = (child) => child.nodeName + (child.id ?? "");
  const unused = [...node.childNodes];
  const wanted = [...fresh.childNodes].map((child) => {
    const at = unused.findIndex((old) => key(old) === key(child));
    if (at < 0) return child;
    const [old] = unused.splice(at, 1);
    morph(old, child);
    return old;
  });
  for (const old of unused) old.remove();
  wanted.forEach((child, at) => {
    if (node.childNodes[at] !== child) node.insertBefore(child, node.childNodes[at] ?? null);
  });
}

// grow keeps the entries that have slid off the newest page. It declines if that would leave a gap, or an open entry stale.
function grow(list, fresh) {
  const entries = [...fresh.querySelectorAll("[data-entry]")];
  const stranded = [...list.querySelectorAll("[data-entry=open]")].some((open) => !entries.some(({ id }) => id === open.id));
  if (stranded || !entries.length || !byId(entries[0].id)) return false;
  for (const entry of entries) {
    const old = byId(entry.id);
    if (old) morph(old, entry);
    else list.append(entry);
  }
  return true;
}

function show(page) {
  // The scroller's origin is its bottom, so it follows new messages unless it is held.
  const scroller = byId("scroller");
  const held = scroller && (scroller.scrollTop < -24 || selected(scroller));
  const fromTop = held && scroller.scrollHeight + scroller.scrollTop;
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh) morph(part, fresh);
  }
  if (held) scroller.scrollTop = fromTop - scroller.scrollHeight;
}

async function load(address, options) {
  const response = await fetch(address, { ...options, signal: AbortSignal.timeout(giveUpAfter) }).catch(() => {
    throw new Error("the daemon does not answer");
  });
  if (response.status === 401) throw new Error("you are logged out; reload the page to log in");
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) throw new Error(page.querySelector(".problem")?.textContent ?? `the server answered ${response.status}`);
  return page;
}

let latestRefresh = 0;
async function refresh() {
  const mine = ++latestRefresh;
  try {
    const page = await load(location.href);
    if (mine === latestRefresh) show(page);
    byId("stale").textContent = "";
  } catch (error) {
    byId("stale").textContent = `This page is out of date: ${error.message}`;
  }
}

async function keepRefreshing() {
  if (!document.hidden) await refresh();
  setTimeout(keepRefreshing, refreshEvery);
}

let noticeTimer;
function tell(text) {
  byId("notice").textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (byId("notice").textContent = ""), 8000);
}

const sending = new Set();
async function submit(form) {
  const { text, key } = form.elements;
  const sent = text?.value;
  sending.add(form);
  try {
    const page = await load(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) });
    tell(page.getElementById("notice").textContent);
    if (text) {
      key.value = page.querySelector("#send [name=key]").value;
      if (text.value.startsWith(sent)) text.value = text.value.slice(sent.length);
      byId("scroller").scrollTop = 0;
    }
    await refresh();
  } catch (error) {
    tell(`That did not work: ${error.message}`);
  } finally {
    sending.delete(form);
  }
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.hasAttribute("data-inline")) return;
  event.preventDefault();
  if (!sending.has(form) && (!form.dataset.confirm || confirm(form.dataset.confirm))) submit(form);
});

byId("send")?.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("send").requestSubmit();
});

tell(byId("notice").textContent);
if (document.querySelector("[data-live]")) setTimeout(keepRefreshing, refreshEvery);
