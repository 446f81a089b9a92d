// Reading and marking without leaving the page, so that nothing typed is lost. All of it works without this, too.

const pane = () => document.getElementById("packet");
const marks = document.getElementById("save_marks");
let leaving = false;

const isEdited = (form) =>
  !!form?.querySelector("[role=alert]") ||
  [...(form?.querySelectorAll("textarea, input:not([type=hidden])") ?? [])].some((field) =>
    field.type === "checkbox" ? field.checked !== field.defaultChecked : field.value !== field.defaultValue,
  );
const comment = () => document.getElementById("comment_on_line");
const mayDropComment = () => !isEdited(comment()) || confirm("Leave the comment that you have not saved?");

function complain(text) {
  const notice = Object.assign(document.createElement("p"), { className: "notice bad", role: "alert", textContent: text });
  (comment() ?? pane().querySelector(".file")).prepend(notice);
}

let latest = 0;
async function swap(address, body) {
  const turn = ++latest;
  const reply = await fetch(address, body && { method: "POST", body }).catch(() => null);
  const page = new DOMParser().parseFromString((await reply?.text()) ?? "", "text/html");
  const fresh = page.getElementById("packet");
  if (turn !== latest) return;
  if (!fresh) return complain("That did not work. Check the connection and, in another tab, that you are signed in.");
  const path = (root) => root.querySelector(".file h2").textContent;
  const isSameFile = path(fresh) === path(pane());
  const scrolled = isSameFile ? pane().querySelector(".text")?.scrollTop : 0;
  // The tree stays as it was left: its open folders, and its place.
  const tree = pane().querySelector(".tree");
  const current = fresh.querySelector(".tree [aria-current]")?.getAttribute("href");
  for (const link of tree.querySelectorAll("a")) link.ariaCurrent = link.getAttribute("href") === current ? "true" : null;
  pane().querySelector(".file").replaceWith(fresh.querySelector(".file"));
  history.replaceState(null, "", reply.url);
  pane().querySelector(".text")?.scrollTo(0, scrolled ?? 0);
  const line = document.getElementById(new URL(address, location).hash.slice(1));
  (comment()?.elements.text ?? pane().querySelector(".text") ?? pane().querySelector(".file h2")).focus({ preventScroll: true });
  (comment() ?? line ?? (isSameFile ? null : pane().querySelector(".file h2")))?.scrollIntoView({ block: "nearest" });
}

pane()?.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-swap]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if ("discards" in link.dataset || mayDropComment()) swap(link.href);
});

pane()?.addEventListener("submit", (event) => {
  event.preventDefault();
  const typed = new URLSearchParams(new FormData(event.target, event.submitter));
  if (event.target === comment()) swap(event.target.action, typed);
  else if (mayDropComment()) swap(`?${typed}`);
});

addEventListener("beforeunload", (event) => {
  if ((!leaving && isEdited(marks)) || isEdited(comment())) event.preventDefault();
});

addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.target.closest("a")) return;
  event.preventDefault();
  if (comment()?.contains(event.target)) comment().requestSubmit();
  else marks?.elements.onward.click();
});

if (marks) {
  const items = [...marks.querySelectorAll(".item")];
  const pointsOf = (item) => item.querySelector("[name^=points]");
  let current;

  function showLevels() {
    for (const level of marks.querySelectorAll(".level")) level.ariaPressed = level.value === pointsOf(level.closest(".item")).value;
  }

  function makeCurrent(item) {
    current = item;
    for (const one of items) one.classList.toggle("current", one === item);
  }

  // An item with levels takes the focus itself, since a digit in a field is only a digit.
  function goPast(item) {
    const next = items[items.indexOf(item) + 1];
    makeCurrent(next);
    (next ? (next.querySelector(".level") ? next : pointsOf(next)) : marks.elements.onward).focus();
  }

  function choose(level) {
    const item = level.closest(".item");
    pointsOf(item).value = level.value;
    for (const box of item.querySelectorAll("[name^=confirmed]")) box.checked = true;
    showLevels();
  }

  marks.addEventListener("submit", () => (leaving = true));
  marks.addEventListener("input", showLevels);
  marks.addEventListener("focusin", ({ target }) => target.closest(".item") && makeCurrent(target.closest(".item")));
  marks.addEventListener("click", ({ target }) => target.closest(".level") && choose(target.closest(".level")));
  addEventListener("keydown", (event) => {
    if (!current || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    if (event.key === "Enter" && event.target === pointsOf(current)) {
      event.preventDefault();
      goPast(current);
    } else if (/^\d$/.test(event.key) && !event.target.matches("textarea, select, input:not([type=checkbox])")) {
      const level = current.querySelector(`[data-key="${event.key}"]`);
      if (!current.querySelector(".level")) pointsOf(current).select();
      if (!level) return;
      event.preventDefault();
      choose(level);
      goPast(current);
    }
  });
  makeCurrent(items.find((item) => item.matches("[data-unmarked], :has([data-unsaved])")) ?? items[0]);
  showLevels();
}
