// Sends each panel's controls to the library, and shows what comes back.
function connect(panel, more = () => ({}), onAnswer = () => {}) {
  const [form, chart, problem] = ["form", ".chart", ".watch"].map((selector) => panel.querySelector(selector));
  let isStale = false;

  async function ask() {
    const sliders = [...form.querySelectorAll("[type=range]")];
    sliders.forEach((slider) => (slider.parentElement.querySelector("output").value = slider.value));
    const body = JSON.stringify({ ...Object.fromEntries(sliders.map(({ name, value }) => [name, Number(value)])), ...more() });
    try {
      return await (await fetch(`panels/${panel.id}`, { method: "POST", headers: { "Content-Type": "application/json" }, body })).json();
    } catch {
      return { error: "The playground has stopped. Start it again with sortal playground." };
    }
  }

  // One request at a time; whatever moved meanwhile is sent next.
  async function update() {
    isStale = true;
    if (panel.ariaBusy === "true") return;
    panel.ariaBusy = "true";
    while (isStale) {
      isStale = false;
      const answer = await ask();
      Object.assign(problem, { textContent: answer.error ?? "", hidden: !answer.error });
      if (!answer.figure) continue;
      await draw(chart, answer.figure);
      const readouts = answer.readouts.map(([name, value]) => {
        const readout = document.createElement("p");
        readout.appendChild(document.createElement("small")).textContent = name;
        readout.appendChild(document.createElement("b")).textContent = value;
        return readout;
      });
      form.querySelector(".readouts").replaceChildren(...readouts);
      onAnswer(answer);
    }
    panel.ariaBusy = "false";
  }

  form.addEventListener("input", ({ target }) => target.type === "range" && update());
  update();
  return update;
}

document.querySelectorAll(".panel:not(#fit)").forEach((panel) => connect(panel));

const fit = document.getElementById("fit");
const controls = fit.querySelector("form").elements;
// The pattern's points are made by the library; only the reader's changes are kept here.
let [added, removed, isListening] = [[], 0, false];

function add(x, y) {
  added.push([x, y, Number(controls.class.value)]);
  refit();
}

const refit = connect(
  fit,
  () => ({ pattern: controls.pattern.value, model: controls.model.value, added, removed }),
  () => {
    if (!isListening) fit.querySelector(".chart").on("plotly_click", ({ points: [{ x, y }] }) => add(x, y));
    isListening = true;
  },
);
controls.model.addEventListener("change", refit);
controls.pattern.addEventListener("change", () => {
  [added, removed] = [[], 0];
  refit();
});
controls.undo.addEventListener("click", () => {
  if (!added.pop()) removed += 1;
  refit();
});
fit.addEventListener("submit", (event) => {
  event.preventDefault();
  add(controls.x.valueAsNumber, controls.y.valueAsNumber);
});
