// The address holds the filters and the open trial, so any view can be reloaded or shared.

const FILTERS = ["q", "probe", "agent", "arm", "verdict", "broke"];

const currentView = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function addressOf(view) {
  const given = Object.entries(view).filter(([, value]) => value);
  return new URLSearchParams(given).toString().replaceAll("%2F", "/");
}

const filtersOf = (view) => Object.fromEntries(FILTERS.map((name) => [name, view[name] ?? ""]));

// Add a step to the browser's history. `closesWithBack` marks a trial opened from the page below it.
function goTo(view) {
  history.pushState({ closesWithBack: Boolean(view.trial) }, "", `#${addressOf(view)}`);
  showView();
}

function replaceView(view) {
  history.replaceState(history.state, "", `#${addressOf(view)}`);
  showView();
}
