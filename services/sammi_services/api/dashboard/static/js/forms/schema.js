// Loads the JSON Schema of a camera's settings, from which the forms are generated.

import { getCachedJson } from "../lib/api.js";

/**
 * A JSON Schema without `$ref` and `anyOf`, and with hints for the form.
 * @typedef {Omit<Api.JsonSchema, "items" | "properties"> & SettingSchemaExtensions} SettingSchema
 */
/**
 * @typedef {object} SettingSchemaExtensions
 * @property {SettingSchema} [items]
 * @property {Record<string, SettingSchema>} [properties]
 * @property {boolean} [nullable] Whether null is valid.
 * @property {string[]} [suggestions] Autocomplete values for a string.
 * @property {unknown} [newItem] The value that is added to an array of objects, in place of the defaults.
 * @property {boolean} [hasLiteralLabels] Whether the `enum` values are user-defined names, to be displayed unchanged.
 */

/**
 * Returns the schema of each camera setting, by name.
 * @throws {ApiError} If the schema cannot be loaded.
 */
export async function loadCameraSchema() {
  const rootSchema = await getCachedJson("schemas/camera.json");

  /**
   * @param {Api.JsonSchema & SettingSchema} schema
   * @returns {SettingSchema}
   */
  function resolveSchema({ $ref, anyOf, ...schema }) {
    if ($ref) return resolveSchema({ ...rootSchema.$defs?.[$ref.replace("#/$defs/", "")], ...schema });
    if (anyOf) return resolveSchema({ ...anyOf.find(({ type }) => type !== "null"), ...schema, nullable: true });
    if (schema.items) schema.items = resolveSchema(schema.items);
    if (schema.properties) schema.properties = mapValues(schema.properties, resolveSchema);
    return schema;
  }

  return resolveSchema(rootSchema).properties ?? {};
}

/**
 * Returns an object with the keys of `object`, and `transform` applied to each value.
 * @template Input, Output
 * @param {Record<string, Input>} object
 * @param {(value: Input) => Output} transform
 */
export const mapValues = (object, transform) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, transform(value)]));

/**
 * Returns whether two JSON values are equal, whatever the order of their keys.
 * @param {unknown} first
 * @param {unknown} second
 */
export const isJsonEqual = (first, second) => JSON.stringify(first, sortKeys) === JSON.stringify(second, sortKeys);

/**
 * @param {string} _key
 * @param {unknown} value
 */
const sortKeys = (_key, value) =>
  value?.constructor === Object
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;
