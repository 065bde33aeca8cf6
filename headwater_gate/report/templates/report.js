// Everything from the run goes in as text nodes, never as markup.
const PAGE = 100;
const byId = (id) => document.getElementById(id);
const data = (id) => JSON.parse(byId(id).textContent);
const trials = data("index").map(([probe, agent, arm, repetition, verdict, reason], number) => (
  { probe, agent, arm, verdict, reason, number, name: `${probe}, ${agent}, ${arm}, repetition ${repetition}` }
));
const search = byId("filters").querySelector("input");
const selects = [...byId("filters").querySelectorAll("select")];
let details;

function make(tag, content, properties = {}) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...[content].flat());
  return element;
}

function list(limit = PAGE) {
  const words = search.value.toLowerCase();
  const chosen = selects.filter((select) => select.value);
  const found = trials.filter((trial) => chosen.every((select) => trial[select.name] === select.value)
    && `${trial.name} ${trial.reason}`.toLowerCase().includes(words));
  byId("list").replaceChildren(...found.slice(0, limit).map((trial) => make("button", [
    make("b", trial.verdict, { className: trial.verdict }),
    make("span", trial.name),
    make("span", trial.reason),
  ], { onclick: () => show(trial) })));
  byId("count").textContent = `Showing ${Math.min(limit, found.length)} of ${found.length}.`;
  Object.assign(byId("more"), { hidden: found.length <= limit, onclick: () => list(limit + PAGE) });
}

function show(trial) {
  details ??= data("details");
  const { texts } = details;
  const { facts, calls, diff, prompt } = details.trials[trial.number];
  const colours = { "+": "added", "-": "removed", "@": "hunk" };
  byId("title").textContent = trial.name;
  byId("reason").replaceChildren(make("b", trial.verdict, { className: trial.verdict }), `: ${trial.reason}`);
  byId("facts").replaceChildren(...facts.flatMap(([key, value]) => [make("dt", texts[key]), make("dd", texts[value])]));
  byId("calls").replaceChildren(...(calls ?? []).map(([line, text]) => make("li", texts[text], { value: line })));
  byId("calls").dataset.empty = calls ? "No call was made." : "Calls were not observed.";
  const lines = texts[diff].match(/.*\n|.+/g) ?? [];
  byId("diff").replaceChildren(...lines.map((line) => make("span", line, { className: colours[line[0]] ?? "" })));
  byId("diff").dataset.empty = "No change was recorded.";
  byId("prompt").textContent = texts[prompt];
  document.querySelector("dialog").showModal();
}

// Each score in a grid becomes a bar that leads to its trials.
for (const grid of document.querySelectorAll(".grid")) {
  for (const cell of grid.querySelectorAll("td:not([data-column=''])")) {
    const [, passes, scored] = cell.textContent.match(/^(\d+)\/(\d+)/) ?? [];
    if (!scored) continue;
    const wanted = {
      probe: cell.parentNode.cells[0].textContent,
      agent: grid.dataset.agent,
      arm: cell.dataset.column,
    };
    const bar = make("button", cell.textContent, { onclick: () => narrowTo(wanted) });
    bar.style.setProperty("--rate", `${100 * passes / scored || 0}%`);
    cell.replaceChildren(bar);
  }
}

function narrowTo(wanted) {
  search.value = "";
  for (const select of selects) select.value = wanted[select.name] ?? "";
  list();
  byId("trials").scrollIntoView();
}

for (const select of selects) {
  const values = new Set(trials.map((trial) => trial[select.name]));
  select.append(...[...values].sort().map((value) => new Option(value)));
}
byId("filters").oninput = () => list();
list();
