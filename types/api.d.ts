// The API objects that the dashboard reads, for the type checker. Only the fields that it uses are declared.
// Fields that end in `_at`, and `time`, are ISO 8601 strings. Durations are in seconds.

declare namespace Api {
  /** [x, y], as fractions of the frame's width and height unless stated otherwise. */
  type Point = [number, number];
  /** [x, y, width, height] in pixels. */
  type Box = [number, number, number, number];
  type LineSide = "left" | "right";
  type Verdict = "acknowledged" | "false_alarm";

  interface FrameSize {
    width: number;
    height: number;
  }
  interface Session {
    name: string;
    role: "admin" | "viewer" | "reader";
    /** Empty if every camera is accessible. */
    tags: string[];
  }
  interface FieldError {
    field: string;
    message: string;
  }
  interface ErrorBody {
    detail?: string;
    faults?: FieldError[] | null;
  }
  interface Zone {
    name: string;
    polygon: Point[];
  }
  interface Line {
    name: string;
    from: Point;
    to: Point;
  }
  interface CameraGeometry {
    zones: Zone[];
    lines: Line[];
    ignore: Point[][];
    privacy_masks: Point[][];
  }

  interface Schedule {
    names: string[];
  }
  interface DisarmedAlarm {
    type: string;
    zone: string | null;
    setting: string;
  }

  interface CameraStatus {
    state: "online" | "connecting" | "disabled" | "offline" | "failing" | "unserved";
    error: string | null;
    last_error: string | null;
    last_error_at: string | null;
    width: number | null;
    height: number | null;
    offered_fps: number;
    fps: number;
    dropped: number;
    lag: number;
    load: number;
    workers: Record<string, string>;
    disarmed: DisarmedAlarm[];
  }

  interface CameraSource {
    /** Null for a camera that pushes its frames. Absent for the viewer role. */
    url?: string | null;
    verify_tls?: boolean;
    tls_fingerprint?: string | null;
  }

  interface Camera extends CameraGeometry, CameraSource {
    id: string;
    name: string;
    tags: string[];
    revision: number;
    created_at: string;
    has_push_token: boolean;
    abandoned_after: number;
    removed_after: number;
    schedules: Schedule[];
    timezone: string;
    snoozed_until: string | null;
    status: CameraStatus;
    [setting: string]: unknown;
  }

  interface CameraUpdates {
    cameras: (Pick<Camera, "id" | "revision" | "has_push_token" | "status"> & { settings?: Partial<Camera> })[];
    defaults: Partial<Camera>;
    revision: number;
  }

  type CameraTestResult = { tls_fingerprint: string | null } & (
    | { ok: false; error: string }
    | (FrameSize & { ok: true; kind: string; codec: string; fps: number | null; frame_bytes: number; preview: string })
  );

  interface StationaryObject {
    subject: string;
    kind: "left" | "removed";
    /** The type of the event that it has raised, or would raise. */
    type: string;
    box: Box;
    /** Unix time. */
    since: number;
    attended: boolean;
    remaining: number | null;
    reported: boolean;
    reason: string | null;
    setting: string | null;
  }

  interface CameraView extends FrameSize {
    frame: number;
    time: string;
    timestamp: number;
    /** Data URLs. */
    picture: string;
    ages: string | null;
    obstructed: string | null;
    blobs: { box: Box }[];
    /** `trail` is in pixels. */
    tracks: { box: Box; trail: Point[] }[];
    objects: StationaryObject[];
    occupancy: Record<string, number>;
    line_counts: Record<string, Partial<Record<LineSide, number>>>;
  }

  interface EventData extends FrameSize {
    camera: string;
    phase: "start" | "update" | "end";
    since: string;
    box?: Box | null;
    reason?: string;
    cause?: string;
    label?: string;
    confidence?: number;
    zone?: string;
    line?: string;
    line_from?: Point;
    line_to?: Point;
    direction?: LineSide;
  }

  interface Event {
    id: string;
    type: string;
    subject: string;
    time: string;
    data: EventData;
  }
  interface Review {
    verdict: Verdict;
    note: string;
    by: string;
    at: string;
  }
  interface ReviewEntry {
    action: Verdict | "withdrawn" | "dismissed";
    note: string;
    by: string;
    at: string;
  }

  interface ReviewChange {
    review: Review | null;
  }
  interface AlarmQueue {
    alarms: Event[];
    total: number;
    from_earlier_camera: string[];
  }

  interface EventPage {
    events: Event[];
    next: string;
    more: boolean;
    reviews: Record<string, Review>;
    from_earlier_camera: string[];
  }

  interface EventDetail {
    event: Event;
    review: Review | null;
    review_history: ReviewEntry[];
    from_earlier_camera: boolean;
    open: boolean;
    related: Event[];
  }

  type EvidenceFiles = Partial<Record<string, { time: string }>>;
  interface Evidence {
    state: "pending" | "ready" | "failed";
    problem: string | null;
    files: EvidenceFiles;
  }
  interface EvidenceUsage {
    cases: number;
    bytes: number;
    max_bytes: number;
    max_days: number;
  }

  interface TimeBucket {
    start: string;
    end: string;
    observed: number;
  }
  interface LinePoint extends TimeBucket {
    left: number;
    right: number;
  }

  interface ZonePoint extends TimeBucket {
    mean_occupancy: number | null;
    max_occupancy: number;
    occupied: number;
    visits: number;
    mean_dwell: number | null;
    max_dwell: number | null;
  }

  interface LineSeries {
    line: string;
    points: LinePoint[];
  }
  interface ZoneSeries {
    zone: string;
    points: ZonePoint[];
  }

  interface Worker {
    service: string;
    name: string;
    started_at: string;
    leaving: boolean;
    cameras: string[];
    load: number;
    peak_memory: number;
    fps: number;
    lag: number;
    dropped: number;
  }

  type Scaling = Record<string, { replicas: number; workers: number }>;
  type JobState = "queued" | "running" | "scheduled" | "failed";
  interface WebhookCounts {
    total: number;
    retrying: number;
    failures: number;
  }

  interface Jobs {
    workers: number;
    queues: Record<string, Record<JobState, number>>;
    webhooks: WebhookCounts;
    mqtt: { state: string; last_error: string | null } | null;
  }

  interface JsonSchema {
    $ref?: string;
    $defs?: Record<string, JsonSchema>;
    anyOf?: JsonSchema[];
    type?: string;
    title?: string;
    description?: string;
    default?: unknown;
    enum?: string[];
    format?: string;
    minimum?: number;
    exclusiveMinimum?: number;
    maximum?: number;
    maxLength?: number;
    maxItems?: number;
    additionalProperties?: JsonSchema | boolean;
    readOnly?: boolean;
    items?: JsonSchema;
    properties?: Record<string, JsonSchema>;
  }

  /** The response body of each GET route that has no path parameter. */
  interface GetResponses {
    alarms: { alarms: Event[]; head: string; reviews: Record<string, Review> };
    "alarms/queue": AlarmQueue;
    "analytics/lines": { series: LineSeries[] };
    "analytics/zones": { series: ZoneSeries[] };
    "event-types": { event_types: { type: string; label: string; alarm: boolean; instant: boolean }[] };
    events: EventPage;
    evidence: EvidenceUsage;
    jobs: Jobs;
    legends: { ages: { label: string; colour: string }[]; heat: { share: number; colour: string }[] };
    scaling: Scaling;
    "schemas/camera.json": JsonSchema;
    session: Session;
    workers: { workers: Worker[] };
  }

  /** The response body of GET /v1/`Path`. */
  type GetResponse<Path> = Path extends keyof GetResponses
    ? GetResponses[Path]
    : Path extends `events/${string}`
      ? EventDetail
      : Path extends `cameras/${string}/view`
        ? CameraView | null
        : Path extends `cameras/${string}/evidence/${string}`
          ? Evidence
          : Path extends `cameras/${string}`
            ? Camera
            : unknown;
}
