// The dialog that shows one trial beside its pair.

const viewer = byId("viewer");
let openTrial;

function choosePartner(partners, view) {
  const withArm = (arm) => partners.find((other) => other.arm === arm);
  return withArm(view.beside) ?? withArm("present") ?? partners[0];
}

// On a narrow screen only the chosen trial is shown, and the heads switch between the two.
function columnHead(trial, view) {
  const isChosen = trial === openTrial;
  const address = addressOf(isChosen ? view : { ...view, trial: trial.name, beside: openTrial.arm });
  const head = link("column-head", address,
    make("b", "", trial.arm), " ", resultTag(trial.verdict), " ", trial.role && make("span", "tag neutral", trial.role));
  head.ariaCurrent = String(isChosen);
  return head;
}

function blockRows(pair, view) {
  const blocks = pair.map(blocksOf);
  const isEmpty = (block) => !block.content.length && !block.note;
  const context = { pair, wantedRule: view.rule ?? view.broke };
  const rows = [];
  for (const [at, { title }] of blocks[0].entries()) {
    const sides = blocks.map((own) => own[at]);
    if (sides.every(isEmpty)) continue;
    const cells = sides.map((block, side) => {
      const content = isEmpty(block) ? [make("p", "note", "None.")] : drawBlock(block, context);
      const cell = make("div", pair[side] === openTrial ? "chosen" : "partner", ...content);
      return Object.assign(cell, { role: "group", ariaLabel: `${title}, ${pair[side].arm}` });
    });
    const onlyPartner = isEmpty(sides[pair.indexOf(openTrial)]);
    rows.push(make("section", onlyPartner ? "partner" : "", make("h3", "", title), make("div", "sides", ...cells)));
  }
  return rows;
}

// Next and Previous follow the list. From a pair's trial that the filters leave out, they go on
// to the nearest trial that is listed.
function neighbour(step) {
  if (step > 0) return listed.trials.find((trial) => trial.number > openTrial.number);
  return listed.trials.findLast((trial) => trial.number < openTrial.number);
}

function stepTo(step) {
  const trial = neighbour(step);
  if (trial) replaceView({ ...currentView(), trial: trial.name });
}

function showTrial(trial, view) {
  openTrial = trial;
  const partners = partnersOf(trial);
  const partner = choosePartner(partners, view);
  const pair = [trial, partner].filter(Boolean);
  if (partner?.arm === "present") pair.reverse();

  byId("viewer-title").replaceChildren(make("b", "", trial.probe), " ", trial.title);
  const place = listed.trials.indexOf(trial) + 1;
  byId("viewer-place").textContent = `${trial.agent}, repetition ${trial.repetition}`
    + (place ? ` · ${place} of ${listed.trials.length}` : "");
  byId("previous").ariaDisabled = String(!neighbour(-1));
  byId("next").ariaDisabled = String(!neighbour(1));
  byId("beside-choice").hidden = partners.length < 2;
  byId("beside").replaceChildren(...partners.map((other) => new Option(other.arm, other.arm, false, other === partner)));

  const headHadFocus = byId("heads").contains(document.activeElement);
  viewer.style.setProperty("--sides", pair.length);
  byId("heads").replaceChildren(...pair.map((one) => columnHead(one, view)));
  byId("blocks").replaceChildren(...blockRows(pair, view));
  if (!viewer.open) {
    viewer.showModal();
    byId("blocks").focus();
  }
  if (headHadFocus) byId("heads").querySelector("[aria-current=true]").focus();
  byId("blocks").scrollTop = 0;
  byId("blocks").querySelector(".chosen .wanted")?.scrollIntoView({ block: "nearest" });
}

function hideTrial() {
  const last = openTrial;
  if (!last) return;
  openTrial = undefined;
  // Closing gives the focus back to the link that opened the dialog. In the list, the reader has
  // moved on to the last trial that they saw.
  viewer.close();
  const focused = document.activeElement;
  if (focused === document.body || viewer.contains(focused) || byId("list").contains(focused)) {
    const rows = [...byId("list").querySelectorAll("a")];
    rows.find((row) => row.dataset.trial === last.name)?.focus();
  }
}

function closeViewer() {
  if (history.state?.closesWithBack) history.back();
  else replaceView(filtersOf(currentView()));
}

byId("close").addEventListener("click", closeViewer);
byId("previous").addEventListener("click", () => stepTo(-1));
byId("next").addEventListener("click", () => stepTo(1));
byId("beside").addEventListener("input", ({ target }) => replaceView({ ...currentView(), beside: target.value }));
viewer.addEventListener("close", () => {
  // Escape has closed the dialog, and the address must follow.
  if (openTrial && !viewer.open) closeViewer();
});
viewer.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const hasModifier = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
  if (step && !hasModifier && event.target.tagName !== "SELECT") stepTo(step);
});
