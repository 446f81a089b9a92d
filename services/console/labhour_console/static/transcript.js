// Follows a session while it is open. The server answers 204 for as long as nothing has happened.

const region = document.getElementById("transcript");
const stale = document.getElementById("stale");

async function refresh() {
  const seen = region.querySelector("[data-progress]").dataset.progress;
  const address = `${region.dataset.follow}&seen=${seen}`;
  const reply = await fetch(address, { redirect: "manual", signal: AbortSignal.timeout(10000) });
  if (reply.type === "opaqueredirect" || [403, 404].includes(reply.status)) location.reload();
  if (!reply.ok) throw new Error(reply.statusText);
  // Whoever is selecting text to copy would lose it.
  if (reply.status === 204 || !getSelection().isCollapsed) return;
  const html = await reply.text();
  const opened = [...region.querySelectorAll("details[open]")].map((one) => one.id);
  region.innerHTML = html;
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
}

while (!region.querySelector("[data-over]")) {
  await new Promise((resolve) => setTimeout(resolve, 2000));
  if (!document.hidden) stale.hidden = await refresh().then(() => true, () => false);
}
