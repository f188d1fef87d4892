const dialog = document.getElementById("examples");
const confusion = document.getElementById("confusion");

confusion.addEventListener("click", ({ target }) => {
  const examples = target.closest("[data-examples]")?.dataset.examples;
  if (target === dialog) dialog.close();
  if (!examples) return;
  dialog.lastElementChild.replaceChildren(document.getElementById(`examples-${examples}`).content.cloneNode(true));
  dialog.showModal();
});

// The matrix is one stop for the tab key, and the arrows move among its cells.
const cells = [...confusion.querySelectorAll(".matrix button")];
cells.slice(1).forEach((cell) => (cell.tabIndex = -1));
confusion.querySelector(".matrix")?.addEventListener("keydown", (event) => {
  const place = cells.indexOf(event.target);
  const column = (cell) => cell.parentElement.cellIndex;
  const inColumn = (cell) => column(cell) === column(event.target);
  const moves = {
    ArrowLeft: () => cells[place - 1],
    ArrowRight: () => cells[place + 1],
    ArrowUp: () => cells.slice(0, place).findLast(inColumn),
    ArrowDown: () => cells.slice(place + 1).find(inColumn),
  };
  const next = moves[event.key]?.();
  if (!next) return;
  event.preventDefault();
  [event.target.tabIndex, next.tabIndex] = [-1, 0];
  next.focus();
});

const slider = document.querySelector("#threshold input");
if (slider) {
  const steps = JSON.parse(document.getElementById("steps").textContent);
  const show = () => {
    const step = steps[slider.value];
    slider.setAttribute("aria-valuetext", step.threshold);
    document.querySelectorAll("[data-shows]").forEach((element) => (element.textContent = step[element.dataset.shows]));
  };
  slider.addEventListener("input", show);
  document.getElementById("threshold-reset").addEventListener("click", () => {
    slider.value = slider.defaultValue;
    show();
  });
  show();
}

document.getElementById("marked")?.addEventListener("change", ({ target }) => {
  const map = document.getElementById("map");
  const figure = drawn.get(map);
  const [all, marked] = figure.data;
  for (const axis of ["x", "y"]) marked[axis] = all[axis].filter((_, at) => all.customdata[at] === target.selectedIndex);
  draw(map, figure);
});
