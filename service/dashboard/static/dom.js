// Building the page. Strings only ever become text nodes, so a name from outside stays text.

export const byId = (id) => document.getElementById(id);

/** h("td.number", {title: "…"}, "text", child, [children]); null and false are left out. */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const item of content.flat(Infinity).filter(isGiven)) {
    if (item.constructor !== Object) element.append(item);
    else
      for (const [name, value] of Object.entries(item))
        if (isGiven(value)) element.setAttribute(name, value);
  }
  return element;
}

const isGiven = (value) => value !== null && value !== undefined && value !== false;

/** Changes only what differs, so that a refresh spoils no click, focus or selection. */
export function show(id, ...content) {
  patchChildren(byId(id), h("div", content));
}

function patchChildren(old, fresh) {
  const wanted = [...fresh.childNodes];
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
  wanted.forEach((node, index) =>
    old.childNodes[index] ? patch(old.childNodes[index], node) : old.append(node),
  );
}

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || fresh instanceof Text) return old.replaceWith(fresh);
  for (const { name } of [...old.attributes])
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  patchChildren(old, fresh);
}

/** Attributes that make an element change the view when it is clicked. */
export const sets = (change) => ({ "data-view": JSON.stringify(change) });

export const name = (text) => h("bdi.name", { title: text }, text);

export const badge = (condition, label = words(condition)) => h(`span.badge.${condition}`, label);

export const swatch = (colour) => h("i.swatch", { style: `background: ${colour}` });

export const words = (identifier) => identifier.replaceAll("_", " ");

const NONE = "–";

export const count = (value) => (value === null ? NONE : Math.round(value).toLocaleString("en"));

export function figure(value, digits = 3) {
  if (value === null) return NONE;
  const size = Math.abs(value);
  if (size >= 1e12 || (size > 0 && size < 1e-4)) return value.toExponential(digits - 1);
  return size >= 10 ** digits
    ? count(value)
    : value.toLocaleString("en", { maximumSignificantDigits: digits });
}

export function percent(share) {
  if (share === null) return NONE;
  return share > 0 && share < 0.001 ? "<0.1%" : `${Number((100 * share).toFixed(1))}%`;
}

/** The local time of day, with the date unless that is today. */
export function clock(time) {
  const moment = new Date(time);
  const today = moment.toDateString() === new Date().toDateString();
  return today ? moment.toLocaleTimeString("sv") : moment.toLocaleString("sv"); // ISO 8601's order
}

export function ago(time, now) {
  if (time === null) return NONE;
  const seconds = (Date.parse(now) - Date.parse(time)) / 1000;
  const unit = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
    [1, "s"],
  ].find(([length]) => seconds >= 3 * length);
  return unit ? `${Math.floor(seconds / unit[0])} ${unit[1]} ago` : "now";
}
