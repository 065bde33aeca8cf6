// The list of trials, with its filters and its search.

const PAGE_SIZE = 50;
const filterForm = byId("filters");
const listed = { filters: null, trials: [] };

function searchText(trial) {
  trial.searchText ??= [
    trial.name, trial.title, trial.reason, trial.role, WORDS[trial.verdict] ?? trial.verdict, ...trial.broke, ...trial.names,
  ].join("\n").toLowerCase();
  return trial.searchText;
}

function matching(filters) {
  const words = filters.q.toLowerCase().split(/\s+/).filter(Boolean);
  const exact = ["probe", "agent", "arm", "verdict"].filter((name) => filters[name]);
  return trials.filter((trial) => exact.every((name) => trial[name] === filters[name])
    && (!filters.broke || trial.broke.includes(filters.broke))
    && words.every((word) => searchText(trial).includes(word)));
}

function trialRow(trial) {
  const row = link("trial-row", addressOf({ ...listed.filters, trial: trial.name }),
    resultTag(trial.verdict),
    make("span", "what",
      make("b", "", trial.probe), " ", trial.title, " ",
      make("small", "", `${trial.agent}, ${trial.arm}, repetition ${trial.repetition}`)),
    make("span", "why",
      make("span", "reason", trial.reason), " ",
      trial.broke.length > 0 && make("small", "bad", `Broke ${trial.broke.join(", ")}`)),
    trial.role && make("span", "tag neutral role", trial.role));
  row.dataset.trial = trial.name;
  return make("li", "", row);
}

function describeCount() {
  const found = listed.trials.length;
  if (!found) return trials.length ? "No trial matches." : "No trial has finished.";
  const retests = listed.trials.filter((trial) => trial.role === "retest").length;
  const shown = byId("list").children.length;
  let text = pluralize(found - retests, "trial");
  if (retests) text += ` and ${pluralize(retests, "retest")}`;
  return shown < found ? `${text}. The first ${shown} are shown.` : `${text}.`;
}

// Add the next page of rows, and return the first of them.
function showMore() {
  const shown = byId("list").children.length;
  const rows = listed.trials.slice(shown, shown + PAGE_SIZE).map(trialRow);
  byId("list").append(...rows);
  byId("count").textContent = describeCount();
  byId("more").hidden = shown + rows.length === listed.trials.length;
  return rows[0]?.firstChild;
}

function showList(filters) {
  for (const control of filterForm.querySelectorAll("[name]")) {
    // Setting a value that is already there would move the caret.
    if (control.value !== filters[control.name]) control.value = filters[control.name];
  }
  if (listed.filters && addressOf(listed.filters) === addressOf(filters)) return;
  Object.assign(listed, { filters, trials: matching(filters) });
  byId("list").replaceChildren();
  showMore();
  byId("clear").hidden = !addressOf(filters);
  for (const note of document.querySelectorAll("[data-explains]")) {
    note.hidden = !listed.trials.some((trial) => trial.role === note.dataset.explains);
  }
}

filterForm.addEventListener("submit", (event) => event.preventDefault());
filterForm.addEventListener("input", ({ target }) => {
  const filters = { ...listed.filters, [target.name]: target.value };
  // A search is one step in the history, however many letters it has.
  if (target.name === "q" && listed.filters.q) replaceView(filters);
  else goTo(filters);
});
byId("clear").addEventListener("click", () => {
  goTo({});
  filterForm.elements.q.focus();
});
byId("more").addEventListener("click", () => showMore().focus());
