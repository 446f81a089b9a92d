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

// A student's folder may hold a whole virtual environment, so send only what could be in the packet.
for (const input of document.querySelectorAll("[data-wanted]")) {
  const patterns = JSON.parse(input.dataset.wanted).map((path) => {
    const parts = path.split("*").map((part) => part.replace(/[$()+.?[\]^{|}]/g, "\\$&"));
    return new RegExp(`/${parts.join("[^/]+")}$`);
  });
  input.form.addEventListener("formdata", ({ formData }) => {
    formData.delete(input.name);
    for (const file of input.files) {
      const path = file.webkitRelativePath;
      if (!path || patterns.some((pattern) => pattern.test(path))) formData.append(input.name, file, path || file.name);
    }
  });
}
