// The System view's Status tab: workers, camera streams, job queues, webhooks and evidence storage.

/** @import { Variant } from "../ui/widgets.js" */

import { DeliveryCard } from "../integrations/delivery-card.js";
import { getJson } from "../lib/api.js";
import { formatBytes, formatCount, formatDuration, formatNumber } from "../lib/format.js";
import { sumBy } from "../lib/math.js";
import { getCameraHealth, LAG_WARNING_SECONDS } from "../state/cameras.js";
import { camerasById, isScoped } from "../state/store.js";
import { useQuery } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { Card, LoadError, Meter, Notice, renderInlineCode, StatisticCards } from "../ui/widgets.js";
import { CameraTable, JobTable, WorkerTable } from "./tables.js";

/** Interval between reloads of the tab's data. */
const REFRESH_INTERVAL_MS = 2000;

/** @param {AbortSignal} signal */
const loadStatus = (signal) =>
  Promise.all([
    getJson("workers", {}, signal),
    getJson("scaling", {}, signal),
    getJson("jobs", {}, signal),
    getJson("evidence", {}, signal),
  ]);

/** Workers, queues and storage serve every camera, so a user who is limited to some tags sees only the cameras. */
export const StatusTab = () =>
  isScoped()
    ? html`<${Card} title="Cameras"><${CameraTable} cameras=${[...camerasById.value.values()]} /><//>`
    : html`<${DeploymentStatus} />`;

function DeploymentStatus() {
  const { data, error } = useQuery(loadStatus, [], { intervalMs: REFRESH_INTERVAL_MS });
  if (!data) return html`<${LoadError} error=${error} />`;
  const [{ workers }, scaling, jobs, evidenceUsage] = data;
  const cameras = [...camerasById.value.values()];
  return html`
    <div class="stack tight">
      ${listServiceWarnings(scaling, jobs).map(
        ([variant, message]) => html`<${Notice} variant=${variant}>${renderInlineCode(message)}<//>`,
      )}
    </div>
    <${StatisticCards} statistics=${computeStatistics(cameras, workers, jobs.webhooks)} />
    <${Card} title="Workers"><${WorkerTable} workers=${workers} /><//>
    <div class="two-columns">
      <div class="stack"><${DeliveryCard} jobs=${jobs} /><${EvidenceCard} usage=${evidenceUsage} /></div>
      <${Card} title="Jobs"><${JobTable} queues=${jobs.queues} /><//>
    </div>
    ${cameras.length > 0 && html`<${Card} title="Cameras"><${CameraTable} cameras=${cameras} /><//>`}`;
}

/**
 * Returns a warning for each service that has too few workers, and one if MQTT delivery is failing.
 * @param {Api.Scaling} scaling
 * @param {Api.Jobs} jobs
 */
function listServiceWarnings(scaling, { mqtt, workers: jobWorkerCount }) {
  /** @type {[variant: Variant, message: string][]} */
  const warnings = [];
  for (const [service, { workers, replicas }] of Object.entries(scaling)) {
    if (!workers)
      warnings.push([
        "alarm",
        `No ${service} worker is running, so nothing is being watched. If none is starting, run \`sammi ${service}\`.`,
      ]);
    else if (replicas > workers)
      warnings.push([
        "warn",
        `The cameras need ${replicas} ${service} workers and have ${workers}. Start more, or lower some cameras' \`max_fps\`.`,
      ]);
  }
  if (mqtt && mqtt.state !== "ok")
    warnings.push(["warn", `Events are not reaching MQTT: ${mqtt.last_error ?? mqtt.state}.`]);
  if (!jobWorkerCount)
    warnings.push([
      "warn",
      "No jobs worker is running, so pictures, clips, notifications and webhooks wait. Start `sammi jobs`.",
    ]);
  return warnings;
}

/**
 * @param {Api.Camera[]} cameras
 * @param {Api.Worker[]} workers
 * @param {Api.WebhookCounts} webhookCounts
 */
function computeStatistics(cameras, workers, { failures, retrying }) {
  const onlineCount = cameras.filter((camera) => getCameraHealth(camera).isOnline).length;
  const analysedFps = sumBy(cameras, ({ status }) => status.fps);
  const offeredFps = sumBy(cameras, ({ status }) => status.offered_fps);
  const droppedCount = sumBy(cameras, ({ status }) => status.dropped);
  const loadCores = sumBy(workers, ({ load }) => load);
  const maxLagSeconds = Math.max(0, ...workers.map((worker) => worker.lag));
  return [
    {
      label: "Cameras online",
      value: formatNumber(onlineCount),
      caption: `of ${formatNumber(cameras.length)}`,
      variant: onlineCount < cameras.length && "warn",
    },
    { label: "Frames a second", value: formatNumber(analysedFps), caption: `of ${formatNumber(offeredFps)} offered` },
    { label: "Load", value: formatNumber(loadCores, 2), caption: `cores, in ${formatCount(workers.length, "worker")}` },
    {
      label: "Lag",
      value: formatDuration(maxLagSeconds),
      caption: "at the slowest worker",
      variant: maxLagSeconds > LAG_WARNING_SECONDS && "warn",
    },
    { label: "Dropped frames", value: formatNumber(droppedCount), caption: "by the present workers" },
    {
      label: "Failed deliveries",
      value: formatNumber(failures),
      caption: `${formatCount(retrying, "webhook")} retrying`,
      variant: failures ? "alarm" : retrying > 0 && "warn",
    },
  ];
}

/** @param {{usage: Api.EvidenceUsage}} props */
function EvidenceCard({ usage: { cases: alarmCount, bytes: usedBytes, max_bytes: maxBytes, max_days: maxDays } }) {
  const text = `${formatBytes(usedBytes)} of ${formatBytes(maxBytes)}, for ${formatCount(alarmCount, "alarm")}. Each is kept for up to ${formatCount(maxDays, "day")}.`;
  return html`
    <${Card} title="Pictures and clips">
      <div class="row"><${Meter} variant="accent" fraction=${usedBytes / maxBytes} /><p class="muted grow">${text}</p></div>
    <//>`;
}
