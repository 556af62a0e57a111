// The table of streams.

import { ago, badge, byId, count, figure, h, name, percent, sets, show } from "./dom.js";

export const PAGE_SIZE = 50;

export function showFleet({ overview, page, detail }, view) {
  const columns = columnsAt(overview.time);
  const row = (stream) =>
    h(
      `tr.${stream.stale ? "outdated" : ""}.${stream.stream === detail?.summary.stream ? "chosen" : ""}`,
      sets({ stream: stream.stream, class: null, x: null, y: null }),
      columns.map(({ style, cell }) => h(`td.${style}`, cell(stream))),
    );
  const none = h("tr", h("td.muted", { colspan: columns.length }, "No stream matches."));
  byId("fleet").hidden = !overview.streams;
  show(
    "streams",
    h(
      "thead",
      h(
        "tr",
        columns.map((column) => heading(column, view)),
      ),
    ),
    h("tbody", page.rows.length ? page.rows.map(row) : none),
  );
  show("pager", pager(page, Number(view.offset ?? 0)));
}

const columnsAt = (now) => [
  {
    label: "Stream",
    sort: "stream",
    style: "",
    cell: (row) => h("button.plain", name(row.stream)),
  },
  {
    label: "Status",
    sort: "worst",
    style: "status",
    cell: (row) => [badges(row), h("bdi.muted.wide", { title: row.reason }, row.reason)],
  },
  { label: "Sustained action", style: "", cell: sustained },
  { label: "Actions", style: "wide", cell: actionShares },
  { label: "Learned", sort: "learned", style: "number", cell: (row) => count(row.learned) },
  { label: "Readings", sort: "readings", style: "number.wide", cell: (row) => count(row.readings) },
  { label: "Per second", sort: "rate", style: "number", cell: (row) => figure(row.rate, 2) },
  {
    label: "Novel",
    sort: "novelty",
    style: "number",
    cell: (row) => percent(row.novel / (row.readings || 1)),
  },
  {
    label: "Recent loss",
    sort: "recent_loss",
    style: "number",
    cell: (row) => loss(row.recent_loss),
  },
  {
    label: "Last seen",
    sort: "last_seen",
    style: "number.muted",
    cell: (row) => ago(row.last_seen, now),
  },
];

export const badges = (row) => [
  badge(row.status),
  row.silent && badge("silent"),
  row.stale && badge("silent", "stale"),
];

export const loss = (value) =>
  value === null || Math.abs(value) >= 1000 ? figure(value) : value.toFixed(2);

export function sustained({ alarming, sustained_action: action }) {
  if (action === null) return h("span.muted", "–");
  return alarming ? badge("alarming", name(action)) : name(action);
}

const share = (part) => percent(part < 0.01 ? part : Math.round(100 * part) / 100);

function actionShares({ actions }) {
  const shares = Object.entries(actions).sort(([, one], [, other]) => other - one);
  const total = shares.reduce((sum, [, times]) => sum + times, 0);
  const described = shares.map(([action, times]) => `${action} ${share(times / total)}`);
  return h("bdi.name.long.muted", { title: described.join(", ") }, described.join(" · "));
}

function heading({ label, sort, style }, view) {
  if (!sort) return h(`th.${style}`, label);
  const active = sort === (view.sort ?? "worst");
  const descending = active ? !view.descending : style.startsWith("number");
  const order = active && (view.descending ? "descending" : "ascending");
  return h(
    `th.${style}`,
    { "aria-sort": order },
    h("button.plain", sets({ sort, descending, offset: null }), label),
  );
}

function pager({ matching, rows }, offset) {
  if (!offset && matching <= PAGE_SIZE) return null;
  return [
    h(
      "span.muted",
      `${count(Math.min(offset + 1, matching))}–${count(Math.min(offset + rows.length, matching))} of ${count(matching)}`,
    ),
    h(
      "button",
      sets({ offset: Math.max(0, offset - PAGE_SIZE) }),
      { disabled: !offset && "" },
      "Previous",
    ),
    h(
      "button",
      sets({ offset: offset + PAGE_SIZE }),
      { disabled: offset + PAGE_SIZE >= matching && "" },
      "Next",
    ),
  ];
}
