// The whole application: its health, its streams by condition, its workers and its dead letters.

import { ago, badge, byId, count, figure, h, name, sets, show, words } from "./dom.js";

const TILES = {
  alarming: "In alarm",
  drifting: "Drifting",
  silent: "Silent",
  warming_up: "Warming up",
  learning: "Learning",
  converged: "Converged",
};

export function showOverview({ overview, detail }, view) {
  const { counts, delay, health, notice, rate, lag, streams, time, workers } = overview;
  const present = workers.filter((worker) => !worker.lost).length;
  const totals = [
    `${present} worker${present === 1 ? "" : "s"}`,
    `${figure(rate)} readings/s`,
    `lag ${count(lag)}`,
  ];
  if (delay >= 3) totals.push(`rows up to ${count(delay)} s behind`);
  showHealth(health, notice);
  show("totals", present > 0 && health !== "broker_away" && totals.join("  ·  "));
  show(
    "tiles",
    tile(null, "Streams", streams, view),
    Object.entries(TILES).map(([key, label]) => tile(key, label, counts[key], view)),
  );
  show("workers", workers.length ? workerTable(workers, time) : h("p.muted", "None is running."));
  const others = overview.rejected.filter(({ stream }) => stream !== detail?.summary.stream);
  show("rejected", rejections([...(detail?.rejected ?? []), ...others], time));
  byId("welcome").hidden = streams > 0 || health === "loading";
  document.title = counts.alarming
    ? `${count(counts.alarming)} in alarm · bayestream`
    : "bayestream";
}

export function showAway(error) {
  showHealth("offline", `The dashboard's server does not answer. Trying again. (${error.message})`);
  show("totals");
}

function showHealth(health, notice) {
  document.body.dataset.health = health;
  show("health", badge(health));
  byId("notice").className = health;
  show("notice", notice);
  byId("notice").hidden = !notice;
}

const tile = (only, label, number, view) =>
  h(
    `button.tile.panel.${only ?? "all"}.${number ? "" : "zero"}`,
    sets({ only: only === view.only ? null : only, offset: null }),
    { "aria-pressed": String(only === view.only) },
    h("b", count(number)),
    label,
  );

function workerTable(workers, now) {
  const state = (worker) =>
    worker.lost
      ? badge("offline", "lost")
      : badge(worker.problem ? "degraded" : "live", words(worker.state));
  const row = (worker) =>
    h(
      "tr",
      h("td", name(worker.worker)),
      h("td", { title: worker.problem }, state(worker)),
      h("td.muted", worker.address ?? "–"),
      h("td.number", { title: worker.shards.join(", ") }, count(worker.shards.length)),
      h("td.number", figure(worker.rate)),
      h("td.number", count(worker.lag)),
      h("td.number.muted", ago(worker.time, now)),
    );
  const head = [
    ["Worker", "State", "Metrics at"].map((label) => h("th", label)),
    ["Shards", "Readings/s", "Lag", "Heard"].map((label) => h("th.number", label)),
  ];
  return h("table", h("tr", head), workers.map(row));
}

function rejections(letters, now) {
  if (!letters.length) return h("p.muted", "None.");
  const place = ({ topic, partition, offset, file, line }) =>
    file ? `${file}:${line}` : `${topic}[${partition}] offset ${offset}`;
  const item = ({ kind, origin, reason, stream, time }) =>
    h(
      "li",
      h("bdi", reason),
      h(
        "small.muted",
        stream && [name(stream), " · "],
        `${words(kind)} · ${place(origin)} · ${ago(time, now)}`,
      ),
    );
  return h("ul.letters", letters.map(item));
}
