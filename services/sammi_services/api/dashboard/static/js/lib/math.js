// Numeric helpers.

/**
 * Returns `value` limited to the range from `min` to `max`.
 * @param {number} value
 * @param {number} min
 * @param {number} max
 */
export const clamp = (value, min, max) => Math.max(min, Math.min(max, value));

/**
 * Returns the sum of `getValue(item)` over `items`.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => number} getValue
 */
export const sumBy = (items, getValue) => items.reduce((total, item) => total + getValue(item), 0);
