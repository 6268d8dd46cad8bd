// Pages are rendered by the server. This keeps them fresh, streams the results
// of a search or a live tail, and asks before what cannot be undone.
"use strict";

const refreshMillis = 2000;
const maxTailRows = 200;
const byId = (id) => document.getElementById(id);

// Replaces the page's live part with that of a fresh copy.
async function refresh() {
  try {
    if (document.hidden) return;
    const response = await fetch(location.href, { signal: AbortSignal.timeout(15000) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("live");
    // Without one, the topic is gone or the login has ended, and the server says which.
    if (!fresh && response.status < 500) return location.replace(location.href.split("#")[0]);
    byId("stale").hidden = Boolean(fresh);
    if (fresh) replaceLive(fresh);
  } catch {
    byId("stale").hidden = false;
  } finally {
    setTimeout(refresh, refreshMillis);
  }
}

// Keeps the visitor's selection, focus and sideways scrolling.
function replaceLive(fresh) {
  const old = byId("live");
  const selection = getSelection();
  if (old.isEqualNode(fresh) || (!selection.isCollapsed && old.contains(selection.anchorNode))) return;
  const focused = old.contains(document.activeElement) && document.activeElement.href;
  const scrolled = [...old.querySelectorAll(".scroll")].map((box) => box.scrollLeft);
  old.replaceWith(fresh);
  fresh.querySelectorAll(".scroll").forEach((box, i) => (box.scrollLeft = scrolled[i] ?? 0));
  [...fresh.querySelectorAll("a")].find((link) => link.href === focused)?.focus({ preventScroll: true });
}

function stream(list) {
  const source = new EventSource(list.dataset.stream);
  source.onmessage = (event) => {
    const update = JSON.parse(event.data);
    if ("tail" in list.dataset) {
      list.firstElementChild.insertAdjacentHTML("afterend", update.rows);
      [...list.children].slice(1 + maxTailRows).forEach((row) => row.open || row.remove());
    } else {
      list.insertAdjacentHTML("beforeend", update.rows);
    }
    byId("status").textContent = update.status;
    byId("progress").value = update.progress;
    if (update.next) Object.assign(byId("next"), { href: update.next, hidden: false });
    if (update.done) source.close();
  };
  source.onerror = () => {
    source.close(); // Reconnecting would start from the beginning.
    byId("status").textContent = "The connection to the node was lost. Reload the page to try again.";
  };
}

addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
if (byId("live")) setTimeout(refresh, refreshMillis);
if (byId("messages")?.dataset.stream) stream(byId("messages"));
