/* Gives a square of a dense grid its tip when the pointer reaches it, since thousands of tips would bloat the page. */
for (const grid of document.querySelectorAll(".dense")) {
  const words = { ".": "no reading", "-": "the same GPU", skip: "skipped" };
  grid.addEventListener("pointerover", ({ target }) => {
    if (target.matches("td:not([title])")) {
      const row = target.parentElement.cells[0].textContent;
      const column = grid.rows[0].cells[target.cellIndex].textContent;
      const figure = target.textContent.trim();
      target.title = `row ${row}, column ${column}: ${words[figure] ?? figure}`;
    }
  });
}
