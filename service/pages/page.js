// What every page is built from. Text only ever goes in as text.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const main = document.querySelector("main");

function add(parent, tag, className = "", textContent = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent }));
}

function panel(title, note = "", className = "") {
  const section = add(main, "section", `panel ${className}`);
  add(section, "h2", "", title);
  if (note) add(section, "p", "muted", note);
  return section;
}

const axis = (title, more = {}) => ({ title: { text: Charts.text(title) }, ...more });

/** Draws once the page is laid out, since a chart takes its size from its box. */
function chart(parent, traces, layout) {
  const box = add(parent, "div", "chart");
  queueMicrotask(() => Charts.draw(box, traces, layout));
}
