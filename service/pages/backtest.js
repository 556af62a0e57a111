// A backtest's report.
"use strict";

function table({ title, header, rows, best }, className) {
  const grid = add(panel(title, "", className), "table");
  const head = add(grid, "tr");
  header.forEach((name, column) => add(head, "th", column ? "number" : "", name));
  rows.forEach((cells, row) => {
    const line = add(grid, "tr");
    cells.forEach((cell, column) => {
      const isBest = best.some(([r, c]) => r === row && c === column);
      add(line, "td", column ? "number" : "", cell).classList.toggle("best", isBest);
    });
  });
}

function keys(parent, names, shades, caption = "", className = "") {
  const line = add(parent, "p", "muted", caption);
  names.forEach((name, at) => {
    add(line, "span", `key ${className}`, name).style.setProperty("--shade", shades[at]);
  });
}

const contenderNames = data.contenders.map(({ name }) => name);
const inOrder = (names) => names.map((_, at) => Charts.colour(at));
const style = ({ name, ours }, at) => ({
  name: Charts.text(name),
  line: { color: Charts.colour(at), width: ours ? 2.5 : 1.2 },
  showlegend: false,
});

function learningCurves() {
  const section = panel("Learning curves", "Each is the mean over all the rows so far.", "wide");
  keys(section, contenderNames, inOrder(contenderNames));
  const multiples = add(section, "div", "multiples");
  const measures = { mean_loss: "mean loss", error: "error", brier: "Brier score" };
  for (const [measure, title] of Object.entries(measures)) {
    const traces = data.contenders.map((one, at) => ({
      ...style(one, at),
      x: one.curves.rows,
      y: one.curves[measure],
      mode: "lines",
    }));
    // The first rows are decided with no labels, and would flatten the rest.
    const top = Math.max(...traces.flatMap(({ y }) => y.slice(y.length / 10)));
    const range = top > 0 ? [0, 1.15 * top] : undefined;
    chart(multiples, traces, { xaxis: axis("rows"), yaxis: axis(title, { range }) });
  }
}

function reliability() {
  const note = "On the diagonal, a probability means what it says. Larger points hold more rows.";
  const section = panel("Reliability", note);
  keys(section, contenderNames, inOrder(contenderNames));
  const traces = data.contenders.map((one, at) => {
    const { count, confidence, accuracy } = one.reliability;
    return {
      ...style(one, at),
      x: confidence,
      y: accuracy,
      text: count.map((rows) => `${rows} rows`),
      mode: "lines+markers",
      marker: { size: count.map((rows) => 3 + 2.5 * Math.log10(rows)), line: { width: 0 } },
    };
  });
  const least = Math.min(0.5, ...traces.flatMap(({ x }) => x));
  const line = { color: "var(--muted)", width: 1, dash: "dot" };
  const diagonal = { x: [least, 1], y: [least, 1], mode: "lines", line, showlegend: false };
  chart(section, [diagonal, ...traces], {
    xaxis: axis("probability given to the likeliest class", { tickformat: ".0%" }),
    yaxis: axis("how often it was right", { tickformat: ".0%" }),
  });
}

const { classes } = data.model;
const classColour = (name) => Charts.colour(classes.indexOf(name));

function regions({ features, x, y, z, actions, points }) {
  const note = `What ${data.model.name} decides at the end, given only ${features.join(" and ")}.`;
  const section = panel("Decision regions", note);
  const shades = actions.map(({ suits }, at) =>
    suits === null ? Charts.colour(classes.length + at) : classColour(suits),
  );
  const clouds = Object.entries(points).map(([name, [across, up]]) => ({
    name: Charts.text(name),
    x: across,
    y: up,
    mode: "markers",
    marker: { size: 4, color: `${classColour(name)}/0.8` },
    showlegend: false,
  }));
  keys(section, actions.map(({ name }) => name), shades, "Action: ", "area");
  keys(section, Object.keys(points), Object.keys(points).map(classColour), "True class: ");
  chart(section, [Charts.regions(x, y, z, shades), ...clouds], {
    xaxis: axis(features[0], { range: [x[0], x.at(-1)] }),
    yaxis: axis(features[1] ?? "", { range: [y[0], y.at(-1)], visible: features.length > 1 }),
  });
}

/** The first reading or two leave θ so open that their intervals would flatten the rest. */
function extent(bands) {
  const shown = bands
    .flatMap(({ n, mean, low, high }) => n.flatMap((count, at) => (count < 3 ? [mean[at]] : [low[at], high[at]])))
    .filter((value) => value !== null);
  const [least, most] = [Math.min(...shown), Math.max(...shown)];
  return most > least ? [least - 0.1 * (most - least), most + 0.1 * (most - least)] : undefined;
}

function posteriors(histories) {
  const note =
    `For each class of ${data.model.name}: the posterior mean of θ, its 95% interval, ` +
    "and (dotted) the maximum-likelihood estimate.";
  const section = panel("Posteriors narrowing", note, "wide");
  keys(section, classes, inOrder(classes));
  const multiples = add(section, "div", "multiples");
  for (const { feature, bands } of histories) {
    const traces = bands.flatMap(({ label, n, mean, low, high, ml }) => {
      const color = classColour(label);
      const curve = { name: Charts.text(label), x: n, mode: "lines", showlegend: false };
      return [
        Charts.band(n, low, high, color),
        { ...curve, y: mean, line: { color, width: 2 } },
        { ...curve, y: ml, line: { color, width: 1, dash: "dot" } },
      ];
    });
    const xaxis = axis("labels", { type: "log", dtick: 1 });
    chart(multiples, traces, { xaxis, yaxis: axis(feature, { range: extent(bands) }) });
  }
}

const [scores, alarms, ...confusions] = data.tables;
add(main, "p", "muted", data.headline);
table(scores, "wide");
learningCurves();
reliability();
if (data.model.regions) regions(data.model.regions);
if (data.model.histories.length) posteriors(data.model.histories);
table(alarms, "wide");
for (const confusion of confusions) table(confusion, confusions.length > 1 ? "" : "wide");
