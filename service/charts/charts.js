// Plotly in the page's theme. A colour is written "var(--name)" or "var(--name)/opacity".
"use strict";

const Charts = (() => {
  const SERIES = 8;
  const drawn = new Map();
  let resolved = new Map();

  /** Plotly reads markup and templates in its labels, so a name from outside goes through here. */
  const text = (name) => String(name).replace(/[&<>%$]/g, (sign) => `&#${sign.charCodeAt(0)};`);

  const colour = (index) => `var(--series-${index % SERIES})`;

  function resolve(themed) {
    if (!resolved.has(themed)) {
      const [variable, opacity = 1] = themed.split("/");
      const probe = document.body.appendChild(document.createElement("i"));
      probe.style.color = variable;
      resolved.set(
        themed,
        getComputedStyle(probe).color.replace(/rgb\((.*)\)/, `rgba($1, ${opacity})`),
      );
      probe.remove();
    }
    return resolved.get(themed);
  }

  /** A copy with the theme's present colours, looked for only under keys that name a colour. */
  function paint(value, isColour = false) {
    if (typeof value === "string")
      return isColour && value.startsWith("var(") ? resolve(value) : value;
    if (Array.isArray(value)) return value.map((item) => paint(item, isColour));
    if (value === null || typeof value !== "object") return value;
    const painted = Object.entries(value).map(([key, item]) => [
      key,
      paint(item, /color/.test(key)),
    ]);
    return Object.fromEntries(painted);
  }

  function template() {
    const axis = {
      automargin: true,
      gridcolor: "var(--line)",
      linecolor: "var(--line)",
      ticks: "",
      ticklabelstandoff: 4,
      zeroline: false,
      title: { standoff: 8, font: { size: 12 } },
    };
    return {
      layout: {
        paper_bgcolor: "var(--panel)/0",
        plot_bgcolor: "var(--panel)/0",
        colorway: Array.from({ length: SERIES }, (_, index) => colour(index)),
        font: {
          color: "var(--muted)",
          family: getComputedStyle(document.body).fontFamily,
          size: 12,
        },
        hoverlabel: {
          bgcolor: "var(--panel)",
          bordercolor: "var(--line)",
          font: { color: "var(--text)" },
        },
        legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
        margin: { l: 8, r: 8, t: 8, b: 8 },
        xaxis: axis,
        yaxis: axis,
      },
    };
  }

  /** Draws a chart, or updates the one that is there. */
  function draw(element, traces, layout = {}) {
    for (const old of drawn.keys()) {
      if (old.isConnected) continue;
      Plotly.purge(old);
      drawn.delete(old);
    }
    drawn.set(element, [traces, layout]);
    const options = { displayModeBar: false, responsive: true };
    return Plotly.react(
      element,
      paint(traces),
      paint({ template: template(), ...layout }),
      options,
    );
  }

  /** Redraws every chart, after a change of theme. */
  function repaint() {
    resolved = new Map();
    for (const [element, chart] of [...drawn]) if (element.isConnected) draw(element, ...chart);
  }
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);

  /** One trace that shades the area between two curves. */
  const band = (x, low, high, shade) => ({
    x: [...x, ...[...x].reverse()],
    y: [...high, ...[...low].reverse()],
    mode: "lines",
    line: { width: 0 },
    fill: "toself",
    fillcolor: `${shade}/0.22`,
    hoverinfo: "skip",
    showlegend: false,
  });

  /** One trace that shades a plane: z[row][column] is an index into `shades`, or null. */
  const regions = (x, y, z, shades) => ({
    type: "heatmap",
    x,
    y,
    z,
    zmin: -0.5,
    zmax: shades.length - 0.5,
    colorscale: shades.flatMap((shade, index) =>
      [index, index + 1].map((edge) => [edge / shades.length, `${shade}/0.24`]),
    ),
    showscale: false,
    hoverinfo: "skip",
  });

  return { band, colour, draw, regions, repaint, text };
})();
