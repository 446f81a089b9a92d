// Keeps the element with data-live up to date from that address, and counts down the one with data-left.
// What follows a <!--part--> in the reply goes to the element with data-live-part.

const region = document.querySelector("[data-live]");
const regions = [region, ...document.querySelectorAll("[data-live-part]")];
const stale = document.getElementById("stale");
let shown = "";
let shownAt = performance.now();

function tick() {
  const timer = region.querySelector("[data-left]");
  if (!timer) return;
  const seconds = Math.max(0, Math.floor((timer.dataset.left - performance.now() + shownAt) / 1000));
  timer.textContent = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

// The keyboard's place and a table's sideways scroll must outlive the elements that had them.
function show(html) {
  const focused = regions.some((one) => one.contains(document.activeElement)) && document.activeElement.href;
  const wasScrolling = document.activeElement === region.querySelector(".scroll");
  const scrolled = region.querySelector(".scroll")?.scrollLeft;
  shown = html;
  html.split("<!--part-->").forEach((part, place) => (regions[place].innerHTML = part));
  shownAt = performance.now();
  if (scrolled) region.querySelector(".scroll").scrollLeft = scrolled;
  if (wasScrolling) region.querySelector(".scroll").focus({ preventScroll: true });
  regions.flatMap((one) => [...one.querySelectorAll("a")]).find((link) => link.href === focused)?.focus({ preventScroll: true });
  tick();
}

async function refresh() {
  const reply = await fetch(region.dataset.live, { redirect: "manual", signal: AbortSignal.timeout(5000) });
  // The login has ended, or what was shown is gone. The page itself says which.
  if (reply.type === "opaqueredirect" || [403, 404].includes(reply.status)) {
    location.replace(location.pathname + location.search);
  }
  if (!reply.ok) throw new Error(reply.statusText);
  const html = await reply.text();
  // Rows that moved under a pressed button would send its click to another student.
  if (html !== shown && !document.querySelector("a:active")) show(html);
}

async function follow() {
  while (!region.querySelector("[data-settled]")) {
    await new Promise((resolve) => setTimeout(resolve, region.dataset.every ?? 1000));
    if (!document.hidden) stale.hidden = await refresh().then(() => true, () => false);
  }
}

if (region) {
  setInterval(tick, 200);
  follow();
}
