// The template tag of all components. It creates Preact elements, and interpolated strings never become markup.

import htm from "htm";
import { h } from "preact";

/** @typedef {import("preact").ComponentChildren} Children */
/** @typedef {Event & {currentTarget: HTMLInputElement}} ControlEvent An event of an input, select or textarea. */

/** @type {(strings: TemplateStringsArray, ...values: unknown[]) => Children} */
export const html = htm.bind(h);

/**
 * Returns the truthy `names` as the value of a class attribute.
 * @param {...unknown} names
 */
export const joinClasses = (...names) => names.filter(Boolean).join(" ");

/**
 * Returns `fraction` as a CSS percentage: "50.000%" for 0.5.
 * @param {number} fraction
 */
export const toCssPercent = (fraction) => `${(100 * fraction).toFixed(3)}%`;
