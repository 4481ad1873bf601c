// Line icons, each one path on a 16 by 16 grid.

const RING = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2Z";

const PATHS = {
  alert: "M8 2.5 14 13H2ZM8 6.7v2.6M8 11.2v.01",
  bookmark: "M4 2.5h8v11l-4-3-4 3Z",
  check: "m3.5 8.5 3 3 6-7",
  child: "M2.5 2.5h5v4h-5ZM8.5 9.5h5v4h-5ZM5 6.5v5h3.5",
  clock: `${RING}M8 5v3l2 1.5`,
  cluster: "M2.5 3h11v4h-11ZM2.5 9h11v4h-11ZM5 5h.01M5 11h.01",
  cross: "m4 4 8 8M12 4l-8 8",
  database: "M3 4c0-2.3 10-2.3 10 0S3 6.3 3 4v8c0 2.3 10 2.3 10 0V4M3 8c0 2.3 10 2.3 10 0",
  decision: "M8 2l6 6-6 6-6-6Z",
  dot: "M8 6a2 2 0 1 0 0 4 2 2 0 0 0 0-4Z",
  edit: "m10.5 3 2.5 2.5L5.5 13H3v-2.5Z",
  fork: "M8 2v5M3.5 14v-4a3 3 0 0 1 3-3h3a3 3 0 0 1 3 3v4M8 7v7",
  inbox: "M2 9l2-6h8l2 6v4H2ZM2 9h3.5l1 1.5h3l1-1.5H14",
  jump: "M3 3v3a3 3 0 0 0 3 3h7M10 6l3 3-3 3",
  keyboard: "M1.5 4h13v8h-13ZM4.5 6.7h.01M8 6.7h.01M11.5 6.7h.01M5.5 9.5h5",
  leave: "M6.5 2.5H3v11h3.5M7 8h6.5M11 5.5 13.5 8 11 10.5",
  list: "M6 4h7.5M6 8h7.5M6 12h7.5M2.7 4h.01M2.7 8h.01M2.7 12h.01",
  loop: "M13 8a5 5 0 1 1-1.6-3.7M12 1.8v3H9",
  overview: "M2.5 2.5h4v5h-4ZM9.5 2.5h4v2.5h-4ZM9.5 8h4v5.5h-4ZM2.5 10.5h4v3h-4Z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  play: "M5 3l8 5-8 5Z",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9ZM10.3 10.3l3.2 3.2",
  send: "M14 2 2 6.5l5 2.5 2.5 5ZM14 2 7 9",
  state: `${RING}M8 6.5a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3Z`,
  stop: "M4 4h8v8H4Z",
  task: "M9 1.8 3.5 9h4L7 14.2 12.5 7h-4Z",
  text: "M3 4h10M3 8h10M3 12h6",
  theme: `${RING}M8 2v12M8 5.5l2.5-2.5M8 9l4.5-4.5M8 12.5 14 7`,
  variable: "M3.5 6h9M3.5 10h9",
};

/** @typedef {keyof typeof PATHS} Icon */

const SVG = "http://www.w3.org/2000/svg";

/** @param {Icon} name */
export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("class", "icon");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  return svg;
}
