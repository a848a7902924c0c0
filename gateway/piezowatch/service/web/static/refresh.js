// Keeps a visible page current, and says so when it cannot: a stale "no alarms" must not pass for a fresh one.
const EVERY_MS = 10000;

async function refresh() {
  if (document.hidden) return;
  const warning = document.getElementById("stale");
  try {
    const answer = await fetch(location.href, { signal: AbortSignal.timeout(EVERY_MS) });
    if (!answer.ok) throw new Error(answer.statusText);
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
    warning.hidden = true;
    if (document.activeElement.matches("input") || !getSelection().isCollapsed) return;
    document.title = fresh.title;
    for (const part of ["main", "footer", "#stale"]) {
      document.querySelector(part).replaceWith(fresh.querySelector(part));
    }
  } catch {
    warning.hidden = false;
  }
}

setInterval(refresh, EVERY_MS);
document.addEventListener("visibilitychange", refresh);
