// Conveniences for forms and buttons. Every form also works without them.

function on(selector, type, listener) {
  for (const element of document.querySelectorAll(selector)) {
    element.addEventListener(type, (event) => listener(element, event));
  }
}

// A double click would import twice, and the second reply, which has no keys, would replace the first.
const sent = new Set();
on("form[method=post]", "submit", (form, event) => {
  if (sent.has(form) || (form.dataset.confirm && !confirm(form.dataset.confirm))) return event.preventDefault();
  sent.add(form);
  setTimeout(() => sent.delete(form), 10000);
});
addEventListener("pageshow", () => sent.clear());

// Reloading must not post again, which would replace the keys that were just printed.
if (document.querySelector("[data-shown-once]")) history.replaceState(null, "", location.href);

on("[data-print]", "click", () => print());

on("[data-reveal]", "change", (box) => {
  box.form.elements[box.dataset.reveal].type = box.checked ? "text" : "password";
});

// navigator.clipboard is absent over plain HTTP, which is how most rooms reach the class.
on("[data-copy]", "click", (button) => {
  getSelection().selectAllChildren(document.getElementById(button.dataset.copy));
  button.textContent = document.execCommand("copy") ? "Copied" : "Selected: now copy it";
});

// A student's folder may hold a whole virtual environment, so ask the class which files it takes, and send only those.
async function preview(input) {
  const files = [...input.files];
  const body = new FormData();
  body.append("csrf_token", input.form.elements.csrf_token.value);
  body.append("do", "preview");
  body.append("names", new Blob([files.map((file) => file.webkitRelativePath).join("\0")]));
  for (const file of files) if (file.name === ".gitignore") body.append("ignores", file, file.webkitRelativePath);
  const { names, told } = await (await fetch(input.form.action, { method: "POST", body })).json();
  const lines = told.map((line) => Object.assign(document.createElement("p"), { textContent: line }));
  document.getElementById(input.dataset.preview).replaceChildren(...lines);
  return new Set(names);
}

for (const input of document.querySelectorAll("[data-preview]")) {
  let taken = null;
  input.form.addEventListener("submit", async (event) => {
    if (!input.files.length || event.defaultPrevented) return;
    event.preventDefault();
    // With no answer all is sent, and the class chooses the same files, or says why not.
    taken = await preview(input).catch(() => null);
    if (taken?.size === 0) sent.delete(input.form);
    else input.form.submit();
  });
  input.addEventListener("change", () => preview(input).catch(() => null));
  input.form.addEventListener("formdata", ({ formData }) => {
    formData.delete(input.name);
    for (const file of input.files) {
      if (!taken || taken.has(file.webkitRelativePath)) formData.append(input.name, file, file.webkitRelativePath);
    }
  });
}
