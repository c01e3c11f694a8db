// A tap on a line's number brings its file's comment form to that line.

document.addEventListener("click", ({ target }) => {
  const line = target.closest(".line > .number")?.parentNode;
  const form = line?.dataset.line && line.parentNode.querySelector("[data-roams]");
  if (!form) return;
  if (!form.querySelector("textarea").value.trim()) { // A comment that is begun stays with its line.
    line.after(form);
    form.querySelector("[name=line]").value = line.dataset.line;
  }
  form.open = true;
  form.querySelector("textarea").focus();
});

document.addEventListener("reset", ({ target }) => {
  const form = target.closest("[data-roams]");
  if (!form) return;
  const line = form.previousElementSibling;
  const hadTheFocus = form.contains(document.activeElement);
  form.open = false;
  form.parentNode.append(form);
  // The keyboard goes on from where the comment was written.
  if (hadTheFocus && line) Object.assign(line, { tabIndex: -1 }).focus({ preventScroll: true });
});

// A comment that is typed, but not added, would be left out of the message.
document.addEventListener("submit", (event) => {
  const begun = [...document.querySelectorAll("[data-roams] textarea")].find((field) => field.value.trim());
  if (event.target.id !== "sending" || !begun) return;
  event.preventDefault();
  event.stopImmediatePropagation();
  document.getElementById("refusal").textContent = "Add or discard the comment that you have begun.";
  begun.closest("details").open = true;
  begun.focus();
});
