// One stream's four charts. Each has its legend in its caption.

import { byId, count, h, name, show, swatch } from "./dom.js";

const { band, colour, draw, regions, text } = Charts;

const EARLIER_SHOWN = 5;
const EARLIER_GROWTH = 1.25; // how much n must grow before a density is kept as an earlier one

let earlier = { of: null, curves: [] };

export function showPlots({ detail: { model }, focus, curves }) {
  showEstimate(focus);
  showPosterior(model, focus, curves);
  showPredictives(model, focus, curves);
  byId("plane").hidden = !focus.y;
  if (focus.y) showRegions(model, focus, curves);
}

const axis = (title, more = {}) => ({
  title: { text: title },
  fixedrange: true,
  exponentformat: "power",
  ...more,
});

const layout = (xaxis, yaxis) => ({ xaxis, yaxis, showlegend: false, hovermode: "x" });

const line = ({ x, y }, shade, style = {}, more = {}) => ({
  x,
  y,
  mode: "lines",
  line: { color: shade, width: 2, ...style },
  hovertemplate: "%{y:.5~g}<extra></extra>",
  ...more,
});

const filled = (shade) => ({ fill: "tozeroy", fillcolor: `${shade}/0.2` });

const key = (mark, label) => h("span.key", mark, label);

const parameterOf = ({ posterior, x }) => `${posterior.predictive ? "mean" : "θ"} of ${text(x)}`;

function showEstimate(focus) {
  const { posterior, history, x: feature, colour: shade } = focus;
  const trace = history.features[feature] ?? { mean: [], low: [], high: [], ml: [] };
  // The first few intervals are so wide that they would flatten the rest.
  const least = Math.min(4, posterior.n / 8);
  const known = (values) =>
    values.filter((_, mark) => history.n[mark] > least && trace.low[mark] != null);
  const x = known(history.n);
  const recent = posterior.recent?.[feature];
  const traces = [
    band(x, known(trace.low), known(trace.high), shade),
    line({ x, y: known(trace.mean) }, shade, {}, x.length === 1 && { mode: "markers" }),
    line({ x, y: known(trace.ml) }, "var(--text)", { width: 1.2, dash: "dot" }),
  ];
  if (recent)
    traces.push(
      line({ x: [posterior.n], y: [recent.mean] }, "var(--text)", {}, { mode: "markers" }),
    );
  show(
    "estimate-note",
    key(swatch(shade), [name(posterior.class), ", 95% band"]),
    key(h("i.dotted"), "ML"),
    recent && key(h("i.dot"), "recent"),
  );
  const labels = axis("labels learned", {
    type: "log",
    range: [Math.log10(x[0] ?? 1) - 0.03, Math.log10(Math.max(posterior.n, 10)) + 0.06],
    dtick: posterior.n > 100 ? 1 : "D2",
    minorloglabels: "complete",
    exponentformat: "SI",
  });
  draw(byId("estimate"), traces, layout(labels, axis(parameterOf(focus))));
}

function showPosterior(model, focus, curves) {
  const { posterior, colour: shade } = focus;
  const now = curves.classes[posterior.class]?.posterior;
  const subject = JSON.stringify([model.model, posterior.class, focus.x]);
  if (earlier.of !== subject || earlier.curves.at(-1)?.n > posterior.n)
    earlier = { of: subject, curves: [] };
  if (now && posterior.n >= EARLIER_GROWTH * (earlier.curves.at(-1)?.n ?? 0) + 1) {
    earlier.curves = [...earlier.curves, { ...now, n: posterior.n }].slice(-EARLIER_SHOWN);
  }
  const ghosts = earlier.curves.filter(({ n }) => n < posterior.n);
  const traces = ghosts.map((ghost) =>
    line(ghost, "var(--muted)/0.55", { width: 1 }, { hovertemplate: null, hoverinfo: "skip" }),
  );
  if (now) traces.push(line(now, shade, {}, filled(shade)));
  show(
    "posterior-note",
    key(swatch(shade), [name(posterior.class), `, n = ${count(posterior.n)}`]),
    ghosts.length > 0 && key(h("i.thin"), "earlier"),
  );
  draw(
    byId("posterior"),
    traces,
    layout(axis(parameterOf(focus)), axis("density", { rangemode: "tozero" })),
  );
}

/** Actions run from calm to drastic by their worst loss. Under zero-one loss they are the classes. */
function actionShades({ actions, losses, classes }) {
  const labels = classes.map(({ posterior }) => posterior.class);
  if (labels.every((label) => actions.includes(label))) {
    return actions.map((action) =>
      labels.includes(action) ? colour(labels.indexOf(action)) : "var(--muted)",
    );
  }
  const worst = losses.map((row) => Math.max(...row));
  const shade = (loss) =>
    loss === Math.max(...worst) ? "calm" : loss === Math.min(...worst) ? "cautious" : "drastic";
  return worst.map((loss) => `var(--${shade(loss)})`);
}

function actionKeys(model, shaded) {
  if (!shaded) return [];
  const [used, shades] = [new Set(shaded.action.flat()), actionShades(model)];
  return model.actions.map(
    (action, index) =>
      used.has(index) && key(h("i.area", { style: `background: ${shades[index]}` }), name(action)),
  );
}

function showPredictives(model, focus, curves) {
  const classes = model.classes.map(({ posterior }, index) => [posterior.class, colour(index)]);
  const traces = classes.flatMap(([label, shade]) => {
    const predictive = curves.classes[label]?.predictive;
    return predictive
      ? [line(predictive, shade, {}, { hovertemplate: `${text(label)} %{y:.3~g}<extra></extra>` })]
      : [];
  });
  const { along_x: along } = curves;
  const top = 1.06 * Math.max(0, ...traces.map((trace) => Math.max(...trace.y)));
  if (along) traces.unshift(regions(along.x, [0, top], along.action, actionShades(model)));
  show(
    "predictives-note",
    classes.map(([label, shade]) => key(swatch(shade), name(label))),
    actionKeys(model, along),
  );
  draw(
    byId("predictives"),
    traces,
    layout(axis(text(focus.x)), axis("density", { rangemode: "tozero" })),
  );
}

function showRegions(model, focus, { classes, plane }) {
  const traces = model.classes.flatMap(({ posterior }, index) => {
    const outline = classes[posterior.class]?.outline;
    return outline
      ? [line(outline, colour(index), {}, { hovertemplate: null, hoverinfo: "skip" })]
      : [];
  });
  const outlined = traces.length > 0;
  if (plane) traces.unshift(regions(plane.x, plane.y, plane.action, actionShades(model)));
  const span = (values) => values && { range: [values[0], values.at(-1)] };
  show(
    "regions-note",
    plane ? actionKeys(model, plane) : key(null, "need two classes"),
    outlined && key(h("i.ring"), "95% of a class"),
  );
  draw(
    byId("regions"),
    traces,
    layout(axis(text(focus.x), span(plane?.x)), axis(text(focus.y), span(plane?.y))),
  );
}
