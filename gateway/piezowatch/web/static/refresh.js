// Keeps a visible page current, and says so when it cannot: a stale "no alarms" must not pass for a fresh one.
const EVERY_MS = 10000;
const PATIENCE_MS = 30000;
let restUntil = 0;

async function refresh() {
  const start = performance.now();
  if (document.hidden || start < restUntil) return;
  restUntil = start + PATIENCE_MS;
  const warning = document.getElementById("stale");
  try {
    const answer = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (!answer.ok) throw new Error(answer.statusText);
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
    restUntil = start + 20 * (performance.now() - start); // an open page takes at most a twentieth of the gateway
    warning.hidden = true;
    if (document.activeElement.matches("input") || !getSelection().isCollapsed) return;
    document.title = fresh.title;
    for (const part of ["main", "footer", "#stale"]) {
      document.querySelector(part).replaceWith(fresh.querySelector(part));
    }
  } catch {
    restUntil = 0;
    warning.hidden = false;
  }
}

setInterval(refresh, EVERY_MS);
document.addEventListener("visibilitychange", refresh);
