// Line icons on a 24-unit grid.

import { html } from "./html.js";

const CIRCLE = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const CAMERA = "M5 6h9a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V8a2 2 0 0 1 2-2zM16 10.5l5-3v9l-5-3";
const EYE = "M2.5 12S6 5.5 12 5.5 21.5 12 21.5 12 18 18.5 12 18.5 2.5 12 2.5 12z";
const SPEAKER = "M3.5 9.5H7L12 5v14l-5-4.5H3.5z";
const BELL = "M6 10a6 6 0 0 1 12 0c0 5 2 7 2 7H4s2-2 2-7zM10 20.5h4";

const ICON_PATHS = {
  alert: "M12 4 2.5 20h19zM12 10v4.5M12 17.3v.1",
  arrow: "M5 12h14M13 6l6 6-6 6",
  bag: "M6 8h12a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H6a2 2 0 0 1-2-2v-8a2 2 0 0 1 2-2zM9 8V4.5h6V8M8.5 8v12M15.5 8v12",
  bell: BELL,
  camera: CAMERA,
  car: "M3 16v-4l2.5-5h11l3 5H21v4zM3 12h17M7 16v2.5M17 16v2.5",
  chart: "M4 4v16h16M9 16v-5M13.5 16V7M18 16v-7",
  check: "M5 12.5l4.5 4.5L19 7.5",
  clock: `${CIRCLE}M12 7v5l3.5 2`,
  close: "M6 6l12 12M18 6 6 18",
  eyeOff: `${EYE}M4 4l16 16`,
  ban: `${CIRCLE}M5.7 5.7l12.6 12.6`,
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 20h14",
  expand: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  info: `${CIRCLE}M12 11v5.5M12 7.7v.1`,
  signOut: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  line: "M12 3v4M12 17v4M4 12h16M16 8l4 4-4 4",
  motion: "M3 12h4l2.5-7 5 14 2.5-7h4",
  moved: "M12 3v18M3 12h18M9.5 5.5 12 3l2.5 2.5M9.5 18.5 12 21l2.5-2.5M5.5 9.5 3 12l2.5 2.5M18.5 9.5 21 12l-2.5 2.5",
  offline: `${CAMERA}M3 3l16 18`,
  pause: "M8.5 5v14M15.5 5v14",
  plus: "M12 5v14M5 12h14",
  removed: "M4 8V4h4M16 4h4v4M20 16v4h-4M8 20H4v-4M9 12h6",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.5 15.5 20 20",
  server: "M4 4.5h16v6H4zM4 13.5h16v6H4zM7.5 7.5h.1M7.5 16.5h.1",
  snooze: `${BELL}M3.5 3.5l17 17`,
  theme: `${CIRCLE}M12 3v18M12 8l5-2.5M12 13l8.3-4.2M12 18l8.7-4.4`,
  trash: "M4 7h16M9.5 7V4h5v3M6.5 7l1 13h9l1-13",
  undo: "M8 5 4 9l4 4M4 9h10.5a5.5 5.5 0 0 1 0 11H10",
  grid: "M4 4h6.5v6.5H4zM13.5 4H20v6.5h-6.5zM4 13.5h6.5V20H4zM13.5 13.5H20V20h-6.5z",
  sound: `${SPEAKER}M15.5 9a4.5 4.5 0 0 1 0 6M18.5 6.5a8.5 8.5 0 0 1 0 11`,
  muted: `${SPEAKER}M16 9.5l5 5M21 9.5l-5 5`,
  zone: "M7 5l13 2.5-2.5 12L4 17z",
};

/** @typedef {keyof typeof ICON_PATHS} IconName */

/**
 * A decorative icon, which is hidden from assistive technology.
 * @param {{name: IconName, angle?: number}} props `angle` rotates it clockwise, in radians.
 */
export const Icon = ({ name, angle }) => html`
  <svg class="icon" viewBox="0 0 24 24" aria-hidden="true" style=${{ rotate: angle && `${angle.toFixed(3)}rad` }}>
    <path d=${ICON_PATHS[name]} />
  </svg>`;
