// A tap on a line's number brings its file's comment form to that line.

document.addEventListener("click", ({ target }) => {
  const line = target.closest(".line > .number")?.parentNode;
  const form = line?.dataset.line && line.parentNode.querySelector("[data-roams]");
  if (!form) return;
  line.after(form);
  form.open = true;
  form.querySelector("[name=line]").value = line.dataset.line;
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
