const form = document.getElementById("input");
const answer = document.getElementById("answer");
const CAVEATS = {
  unfamiliar: "This is unlike the training data, so the probabilities may not hold.",
  unsure: "The model is unsure. Leave this one to a person.",
};
const CLASSES_SHOWN = 10;
const percent = (share) => `${Math.min(100 * share, 99.9).toFixed(1)}%`;
let latest = 0;

function show(verdict, caveat, probabilities = {}) {
  answer.querySelector(".verdict").textContent = verdict;
  Object.assign(document.getElementById("caveat"), { textContent: caveat, hidden: !caveat });
  const body = answer.querySelector("tbody");
  body.replaceChildren();
  for (const [name, share] of Object.entries(probabilities).sort((a, b) => b[1] - a[1]).slice(0, CLASSES_SHOWN)) {
    const row = body.insertRow();
    row.insertCell().textContent = name;
    row.insertCell().appendChild(document.createElement("i")).style.width = `${100 * share}%`;
    Object.assign(row.insertCell(), { className: "number", textContent: percent(share) });
  }
  answer.scrollIntoView({ block: "nearest" });
}

async function predict(type, body) {
  const mine = ++latest;
  let result;
  try {
    result = await (await fetch("predict", { method: "POST", headers: { "Content-Type": type }, body })).json();
  } catch {
    result = { error: "The server does not answer." };
  }
  if (mine !== latest) return;
  if (!result[0]?.confidence) return show("", [result.error ?? result[0]?.error ?? "There is no row.", result.help].filter(Boolean).join("; "));
  const { label, confidence, status, reason, unseen, set, probabilities } = result[0];
  const others = set?.length > 1 ? `It cannot rule out any of: ${set.join(", ")}.` : "";
  const isOverruled = !("several" in answer.dataset) && Object.values(probabilities).some((share) => share > confidence);
  const unknown = Object.entries(unseen ?? {}).map(([column, value]) => `Training never had "${value}" for ${column}, so it counts for nothing.`);
  const caveats = [CAVEATS[status], reason && `The cause: ${reason}.`, ...unknown, isOverruled && "The decision rules prefer it to a likelier class.", others];
  show(`${label || "No label"} (${percent(confidence)})`, caveats.filter(Boolean).join(" "), probabilities);
}

const dataUrl = (file) =>
  new Promise((resolve) => Object.assign(new FileReader(), { onload: (event) => resolve(event.target.result) }).readAsDataURL(file));

async function cell(input) {
  if (input.type === "file") return input.files[0] ? dataUrl(input.files[0]) : null;
  if (input.value === "") return null;
  return input.type === "number" ? input.valueAsNumber : input.value;
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const rows = document.getElementById("rows");
  if (rows) return predict("text/csv", rows.value);
  const cells = [...form.querySelectorAll("[data-column]")].map(async (input) => [input.dataset.column, await cell(input)]);
  predict("application/json", JSON.stringify([Object.fromEntries(await Promise.all(cells))]));
});

const zone = form.querySelector(".drop");
if (zone) {
  const preview = zone.querySelector("img");
  const take = async ([file]) => {
    if (!file) return;
    predict("application/octet-stream", file);
    Object.assign(preview, { src: await dataUrl(file), hidden: false, onerror: () => (preview.hidden = true) });
  };
  zone.addEventListener("change", (event) => take(event.target.files));
  document.addEventListener("paste", (event) => take(event.clipboardData.files));
  document.addEventListener("dragover", (event) => event.preventDefault());
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    take(event.dataTransfer.files);
  });
}
