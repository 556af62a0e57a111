// One stream: its figures, its classes and its latest decisions.

import {
  ago,
  badge,
  byId,
  clock,
  count,
  figure,
  h,
  name,
  percent,
  sets,
  show,
  swatch,
  words,
} from "./dom.js";
import { badges, loss, sustained } from "./fleet.js";

const WORST_FIRST = ["drifting", "warming_up", "learning", "converged"];
const RISKS_SHOWN = 6;

/** The class and features to plot: those asked for, or else those that most need a look. */
export function focusOf({ classes, features }, view) {
  if (!features.length) return null;
  const rank = ({ posterior }) => WORST_FIRST.indexOf(posterior.convergence.status);
  const [worst] = classes.toSorted((one, other) => rank(one) - rank(other));
  const chosen = classes.find(({ posterior }) => posterior.class === view.class) ?? worst;
  const known = (feature) => features.includes(feature);
  const x = [view.x, ...chosen.posterior.convergence.drifting, ...features].find(known);
  const y = [view.y, ...features].find((feature) => known(feature) && feature !== x);
  return { ...chosen, colour: Charts.colour(classes.indexOf(chosen)), x, y };
}

export function showStream({ overview, detail, focus, curves }, view) {
  byId("detail").hidden = byId("latest").hidden = !detail;
  if (!detail) return;
  const { summary, model, decisions } = detail;
  show("heading", heading(summary, model, view, overview.time));
  byId("learned").hidden = !curves;
  byId("unlearned").hidden = Boolean(curves);
  show(
    "unlearned",
    summary.learned
      ? "The charts wait for their turn in the worker's monitoring budget."
      : NO_LABELS,
  );
  if (curves) show("classes", classTable(model, focus, summary.stream));
  show("decisions", decisionTable(decisions));
}

const NO_LABELS =
  "Nothing has been learned yet. Send labels, or set [labels] unlabelled to learn from readings that have none.";

function heading(summary, model, view, now) {
  const fact = (label, value) => h("span", h("span.muted", label, " "), value);
  return [
    h("h2", name(summary.stream)),
    badges(summary),
    summary.alarming && sustained(summary),
    summary.model !== summary.stream && fact("group", name(summary.model)),
    fact("labels", count(summary.labels)),
    fact("alarms", count(summary.alarms)),
    fact("mean loss", loss(summary.loss)),
    fact("error", percent(summary.error)),
    model && fact("charts as of", ago(model.time, now)),
    view.stream
      ? h("button.end", sets({ stream: null, class: null, x: null, y: null }), "Follow the top row")
      : h("span.end.muted", "Following the top row"),
  ];
}

/** A credible interval to as many digits as its width deserves. */
function estimate({ mean, interval: [low, high] }) {
  const reach = (high - low) / 2;
  const decimals = 1 - Math.floor(Math.log10(reach));
  const written = (value) =>
    decimals >= 0 && decimals <= 8 ? value.toFixed(decimals) : figure(value, 5);
  return [written(mean), h("span.muted", ` ± ${written(reach)}`)];
}

function classTable({ classes, features: all, features_left_out: leftOut }, focus, stream) {
  const drifting = classes.flatMap(({ posterior }) => posterior.convergence.drifting);
  const features = [...new Set([...drifting, ...all])];
  const cell = (posterior, feature) => {
    const parameter = posterior.parameters[feature];
    const chosen = posterior === focus.posterior && feature === focus.x;
    const moved = posterior.convergence.drifting.includes(feature);
    const y = feature === focus.x ? focus.y : focus.x;
    const choice = sets({ stream, class: posterior.class, x: feature, y });
    const button = () =>
      h(
        `button.parameter.${moved ? "drifting" : ""}`,
        choice,
        { "aria-pressed": String(chosen) },
        estimate(parameter),
      );
    return h("td.number", parameter ? button() : "–");
  };
  const row = ({ posterior }, index) => {
    const { status, reason, effective_n: effective, labels_needed: needed } = posterior.convergence;
    const figures = [
      percent(posterior.class_probability),
      count(posterior.n),
      count(effective),
      count(needed),
    ];
    return h(
      "tr",
      h("td", swatch(Charts.colour(index)), name(posterior.class)),
      h("td.status", badge(status), h("bdi.muted.wide", { title: reason }, reason)),
      figures.map((value) => h("td.number", value)),
      features.map((feature) => cell(posterior, feature)),
    );
  };
  const head = [
    ["Class", "Convergence"].map((label) => h("th", label)),
    ["P(class)", "Learned", "Effective n", "Labels needed"].map((label) => h("th.number", label)),
    features.map((feature) => h("th.number", name(feature))),
  ];
  return [
    leftOut > 0 &&
      h("caption.muted", `${count(leftOut)} more features are in the output topic's posteriors.`),
    h("tr", head),
    classes.map(row),
  ];
}

function decisionTable(decisions) {
  if (!decisions.length) return h("tr", h("td.muted", "None yet."));
  const actions = Object.keys(decisions.at(-1).risks).slice(0, RISKS_SHOWN);
  const risk = (decision, action) =>
    h(
      `td.number.${action === decision.action ? "taken" : "muted"}`,
      loss(Object.hasOwn(decision.risks, action) ? decision.risks[action] : null),
    );
  const row = (decision) => {
    const [likeliest] = Object.entries(decision.probabilities).sort(
      ([, one], [, other]) => other - one,
    );
    return h(
      "tr",
      h("td.muted", { title: decision.time }, clock(decision.time)),
      h("td.muted", name(decision.id ?? "–")),
      h("td", name(decision.action ?? "–")),
      h("td.muted", decision.novel ? badge("drifting", "novel") : words(decision.reason)),
      h("td", likeliest ? [name(likeliest[0]), h("span.muted", ` ${percent(likeliest[1])}`)] : "–"),
      actions.map((action) => risk(decision, action)),
    );
  };
  const head = [
    ["Time", "Reading", "Action", "Reason", "Likeliest class"].map((label) => h("th", label)),
    actions.map((action) => h("th.number", "Risk: ", name(action))),
  ];
  return [h("tr", head), decisions.toReversed().map(row)];
}
