// The three sources of error, stacked against the number of labelled readings.
"use strict";

const { sizes, overlap, model, estimation, standard_error: doubt } = data;
const layer = (name, top, index) => ({
  name,
  x: sizes,
  y: sizes.map((_, at) => top(at)),
  mode: "lines",
  fill: index ? "tonexty" : "tozeroy",
  fillcolor: `${Charts.colour(index)}/0.3`,
  line: { color: Charts.colour(index) },
});
const note =
  `Overlap is ${overlap.toPrecision(3)}: only better features lower it. ` +
  `Model error is ${model.toPrecision(3)}: only a better model does. More labels remove the rest.`;

chart(
  panel("Overall risk", note, "wide"),
  [
    layer("overlap", () => overlap, 0),
    layer("model", () => overlap + model, 1),
    {
      ...layer("estimation", (at) => overlap + model + estimation[at], 2),
      mode: "lines+markers",
      error_y: { array: doubt, color: Charts.colour(2), thickness: 1 },
    },
  ],
  { xaxis: axis("labelled readings, n", { type: "log", tickvals: sizes }), yaxis: axis("expected loss") },
);
