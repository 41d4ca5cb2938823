// Image layers over the live frame: block ages, the background model and the heat map.

/** @import { Query } from "../lib/api.js" */
/** @import { Option } from "../ui/controls.js" */

import { getCachedJson, sendRequest } from "../lib/api.js";
import { formatError } from "../lib/format.js";
import { useObjectUrl, useQuery } from "../ui/hooks.js";
import { html, toCssPercent } from "../ui/html.js";
import { LegendItem } from "../ui/widgets.js";

/** Interval between reloads of the background and heat-map layers. */
const REFRESH_INTERVAL_MS = 5000;

/** @type {Option[]} */
export const LAYER_OPTIONS = [
  ["", "Picture"],
  ["ages", "Ages"],
  ["background", "Background"],
  ["heat", "Heat map"],
];

/**
 * Returns the image at /v1/`path`.
 * @param {string} path
 * @param {Query} query
 * @param {AbortSignal} signal
 * @throws {ApiError} If the request fails.
 */
export const loadImageBlob = (path, query, signal) =>
  sendRequest("GET", path, { query, signal, parse: (response) => response.blob() });

/**
 * Returns the image of the layer `layerName`, a value of LAYER_OPTIONS, and the error of loading it.
 * @param {string} layerName
 * @param {string} cameraId
 * @param {Api.CameraView | null} view
 * @param {boolean} isPaused
 */
export function useLayer(layerName, cameraId, view, isPaused) {
  const imageQuery = useQuery(
    async (signal) => {
      if (layerName === "background") return loadImageBlob(`cameras/${cameraId}/background`, {}, signal);
      if (layerName !== "heat") return null;
      return loadImageBlob("analytics/heatmap", { camera: cameraId, format: "png" }, signal);
    },
    [layerName, cameraId],
    { intervalMs: ["background", "heat"].includes(layerName) ? REFRESH_INTERVAL_MS : undefined },
  );
  // Ages are not stored, so they are loaded at the moment of pausing, in case that layer is selected later.
  const pausedAgesQuery = useQuery(
    async (signal) => (isPaused ? loadImageBlob(`cameras/${cameraId}/ages`, {}, signal).catch(() => null) : null),
    [isPaused, cameraId],
  );
  const url = useObjectUrl(layerName === "ages" ? pausedAgesQuery.data : imageQuery.data);
  return { className: layerName, url: (layerName === "ages" && view?.ages) || url, error: imageQuery.error };
}

const useLegends = () => useQuery(() => getCachedJson("legends"), []).data;

/** The heat map's colour scale. */
export function HeatmapLegend() {
  const colourStops = useLegends()?.heat.map(({ share, colour }) => `${colour} ${toCssPercent(share)}`);
  const gradient = colourStops && `linear-gradient(90deg, ${colourStops})`;
  return html`<span>Seldom<${LegendItem} swatch="gradient" background=${gradient}>Busiest<//></span>`;
}

function AgesLegend() {
  const items = useLegends()?.ages.map(({ label, colour }) => html`<${LegendItem} background=${colour}>${label}<//>`);
  return ["Each block has looked the same for", items, "(a frame a second)"];
}

/** @param {{layerName: string, error: unknown}} props */
export function LayerLegend({ layerName, error }) {
  if (error) return formatError(error);
  if (layerName === "ages") return html`<${AgesLegend} />`;
  if (layerName === "heat") return html`Where people have been in the last 24 hours<${HeatmapLegend} />`;
  if (layerName === "background")
    return "The empty scene as SAMMI remembers it, with one colour to each block of 8×8 pixels.";
  return html`
    <${LegendItem} swatch="track">Track<//>
    <${LegendItem} swatch="stationary">Still object<//>
    <${LegendItem} swatch="reported">Alarm<//>
    <${LegendItem} swatch="blob">Blob<//>`;
}
