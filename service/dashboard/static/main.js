// Asks the API once a second. What is being looked at lives in the URL, so it can be bookmarked.

import { byId } from "./dom.js";
import { PAGE_SIZE, showFleet } from "./fleet.js";
import { showAway, showOverview } from "./overview.js";
import { showPlots } from "./plots.js";
import { focusOf, showStream } from "./stream.js";

const REFRESH_MS = 1000;
const TIMEOUT_MS = 10000;

let latest = 0;
let timer;
let plotted = {}; // the charts are drawn again only when their subject changes

const currentView = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

const parameters = (values) =>
  new URLSearchParams(Object.entries(values).filter(([, value]) => value));

function changeView(change) {
  history.replaceState(null, "", `#${parameters({ ...currentView(), ...change })}`);
  refresh();
}

/** Null if the thing asked for is not there. */
async function ask(path, values = {}) {
  const response = await fetch(`api/${path}?${parameters(values)}`, {
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (response.status === 404) return null;
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function load(view) {
  const { search, only, sort, descending, offset } = view;
  const [overview, page] = await Promise.all([
    ask("overview"),
    ask("streams", { search, only, sort, descending, offset, limit: PAGE_SIZE }),
  ]);
  const name = view.stream ?? page.rows[0]?.stream;
  const detail = name ? await ask("stream", { name }) : null;
  const focus = detail?.model && focusOf(detail.model, view);
  const subject =
    focus &&
    JSON.stringify([
      detail.model.model,
      detail.model.time,
      focus.posterior.class,
      focus.x,
      focus.y,
    ]);
  const curves =
    focus &&
    (subject === plotted.subject
      ? plotted.curves
      : await ask("curves", { model: detail.model.model, x: focus.x, y: focus.y }));
  return { overview, page, detail, focus, subject, curves };
}

async function refresh() {
  clearTimeout(timer);
  const [turn, view] = [++latest, currentView()];
  const data = await load(view).catch((error) => ({ error }));
  if (turn !== latest) return;
  timer = setTimeout(refresh, REFRESH_MS);
  if (data.error) return showAway(data.error);
  showOverview(data, view);
  showFleet(data, view);
  showStream(data, view);
  if (data.curves && data.subject !== plotted.subject) showPlots(data);
  plotted = data;
}

function setTheme(theme) {
  document.documentElement.dataset.theme = localStorage.theme = theme;
  Charts.repaint();
}

document.addEventListener("click", ({ target }) => {
  const change = target.closest("[data-view]")?.dataset.view;
  if (change) changeView(JSON.parse(change));
});
byId("search").value = currentView().search ?? "";
byId("search").addEventListener("input", ({ target }) =>
  changeView({ search: target.value, offset: null }),
);
byId("theme").addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  setTheme((document.documentElement.dataset.theme ?? system) === "dark" ? "light" : "dark");
});
addEventListener("hashchange", refresh);

if (localStorage.theme) setTheme(localStorage.theme);
refresh();
