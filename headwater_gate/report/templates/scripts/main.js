// Keeping the page in step with its address.

function showView() {
  const view = currentView();
  showList(filtersOf(view));
  const trial = trialsByName.get(view.trial);
  byId("unknown-trial").hidden = Boolean(trial) || !view.trial;
  if (trial) showTrial(trial, view);
  else hideTrial();
}

// Scroll to what the address is about, and move the focus there.
function revealView() {
  const view = currentView();
  if (openTrial) return;
  let target;
  if (view.trial || addressOf(filtersOf(view))) target = byId("trials-title");
  else if (view.rule) target = document.querySelector(`[data-rule="${CSS.escape(view.rule)}"]`);
  target?.closest("details")?.setAttribute("open", "");
  target?.scrollIntoView();
  target?.focus({ preventScroll: true });
}

document.addEventListener("click", (event) => {
  const anchor = event.target.closest("a[href^='#'][href*='=']");
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const view = Object.fromEntries(new URLSearchParams(anchor.hash.slice(1)));
  if (openTrial) replaceView(view);
  else goTo(view);
  revealView();
});

addEventListener("popstate", (event) => {
  showView();
  // Our own steps have a state, and the browser restores their scroll position.
  if (!event.state) revealView();
});

const isFirstVisit = !history.state;
history.replaceState(history.state ?? {}, "");
showView();
if (isFirstVisit) revealView();
