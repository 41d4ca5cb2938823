# For `promtool test rules`. Each alert has a case in which it fires and one in which it does not.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m
tests:
  - name: service down fires when no replica exists or is ready, and not for one replica or a restart
    interval: 1m
    input_series:
      - {series: 'sammi_ready{service="ingest", instance="a"}', values: 1 0 1x10}
      - {series: 'sammi_ready{service="detector", instance="b"}', values: 1x12}
      - {series: 'sammi_ready{service="detector", instance="c"}', values: 0x12}
      - {series: 'sammi_ready{service="events", instance="d"}', values: 1x3 0x8}
      - {series: 'sammi_ready{service="jobs", instance="e"}', values: 1x3 stale}
    alert_rule_test:
      - {alertname: SammiServiceDown, eval_time: 1m}
      - alertname: SammiServiceDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, service: events}
            exp_annotations: {summary: No events replica is ready. See its /readyz and its log.}
          - exp_labels: {severity: critical, service: jobs}
            exp_annotations: {summary: No jobs replica is ready. See its /readyz and its log.}
      - {alertname: SammiReplicaNotReady, eval_time: 4m}
      - alertname: SammiReplicaNotReady
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, service: detector, instance: c}
            exp_annotations: {summary: detector at c is not ready. See its /readyz.}

  - name: missing Redis replica fires when it persists, and not for a restart or a report from another service
    interval: 1m
    input_series:
      - {series: 'sammi_ready{service="events", instance="a"}', values: 1x16}
      - {series: 'sammi_redis_replica_missing{instance="a"}', values: 0 1 1 0x4 1x8}
      - {series: 'sammi_redis_replica_missing{instance="b"}', values: 1x16}
    alert_rule_test:
      - {alertname: SammiRedisReplicaMissing, eval_time: 7m}
      - alertname: SammiRedisReplicaMissing
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "No replica of the durable Redis acknowledges writes, so a failover could lose some."

  - name: Redis errors fire when they persist, and not for a restart of Redis
    interval: 1m
    input_series:
      - {series: 'sammi_redis_errors_total{role="volatile"}', values: 0 0 500x10}
      - {series: 'sammi_redis_errors_total{role="durable"}', values: 0+60x12}
    alert_rule_test:
      - {alertname: SammiRedisErrors, eval_time: 4m}
      - alertname: SammiRedisErrors
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, role: durable}
            exp_annotations: {summary: "The durable Redis returns errors. Check its connectivity, memory and disk space."}

  - name: unassigned cameras fire, and a handover does not
    interval: 1m
    input_series:
      - {series: 'sammi_cameras{service="ingest", instance="a"}', values: 100x20}
      - {series: 'sammi_cameras{service="detector", instance="b"}', values: 100 50x19}
      - {series: 'sammi_cameras{service="detector", instance="c"}', values: 0 20 50x5 47x12}
      - {series: 'sammi_cameras_failing{service="ingest", instance="a"}', values: 0 9 9 0x2 2x14}
    alert_rule_test:
      - {alertname: SammiCamerasUnserved, eval_time: 6m}
      - alertname: SammiCamerasUnserved
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical, service: detector}
            exp_annotations: {summary: "Cameras with no detector worker: 3. See /v1/cameras."}
      - {alertname: SammiCamerasFailing, eval_time: 12m}
      - alertname: SammiCamerasFailing
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, service: ingest}
            exp_annotations: {summary: "Cameras with an error in ingest: 2. See /v1/cameras."}

  - name: unanalysed cameras and a clock step fire
    interval: 1m
    input_series:
      - {series: 'sammi_cameras_failing{service="events", instance="a"}', values: 0 1 0 2x5}
      - {series: 'sammi_clock_steps_total{clock="redis", instance="a"}', values: 0x3 1x4}
    alert_rule_test:
      - {alertname: SammiCamerasNotAnalysed, eval_time: 4m}
      - alertname: SammiCamerasNotAnalysed
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Cameras whose alarms cannot fire: 2. See /v1/cameras."}
      - {alertname: SammiClockStepped, eval_time: 3m}
      - alertname: SammiClockStepped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, clock: redis}
            exp_annotations: {summary: "The redis clock has stepped. The log has the offset."}

  - name: lag and stale checkpoints fire when they persist, and not during a replay
    interval: 1m
    input_series:
      - {series: 'sammi_lag_seconds{service="detector", instance="a"}', values: 0.1 30 0.1x5 25x8}
      - {series: 'sammi_lag_seconds{service="detector", instance="b"}', values: 0.1x16}
      - {series: 'sammi_checkpoint_age_seconds{service="detector"}', values: 180x5 240+60x10}
    alert_rule_test:
      - {alertname: SammiFallingBehind, eval_time: 6m}
      - alertname: SammiFallingBehind
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical, service: detector}
            exp_annotations: {summary: Frames reach detector 25s late. Check CPU and clocks.}
      - {alertname: SammiCheckpointsStale, eval_time: 6m}
      - alertname: SammiCheckpointsStale
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: warning, service: detector}
            exp_annotations: {summary: detector has a checkpoint older than the frames retained for replay.}

  - name: frames dropped for overload fire, and those dropped for max_fps do not
    interval: 1m
    input_series:
      - {series: 'sammi_frames_in_total{service="ingest"}', values: 0+6000x40}
      - {series: 'sammi_frames_in_total{service="detector"}', values: 0+3000x40}
      - {series: 'sammi_frames_dropped_total{service="ingest", reason="max_fps"}', values: 0+3000x40}
      - {series: 'sammi_frames_dropped_total{service="ingest", reason="overload"}', values: 0x19 0+1200x20}
    alert_rule_test:
      - {alertname: SammiOverloaded, eval_time: 20m}
      - alertname: SammiOverloaded
        eval_time: 38m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: 20% of frames are dropped. See /v1/scaling for the required replicas.}

  - name: one invalid checkpoint or failed clip fires, and the alert resolves
    interval: 1m
    input_series:
      - {series: 'sammi_bad_checkpoints_total{service="events", reason="corrupt"}', values: 0x4 1x25}
      - {series: 'sammi_evidence_cases_total{outcome="ready"}', values: 0+5x30}
      - {series: 'sammi_evidence_cases_total{outcome="put_off"}', values: 0x4 1x25}
    alert_rule_test:
      - alertname: SammiBadCheckpoint
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, service: events, reason: corrupt}
            exp_annotations: {summary: events rejected a checkpoint (corrupt). Its log has the camera ID.}
      - {alertname: SammiBadCheckpoint, eval_time: 25m}
      - alertname: SammiEvidenceFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Evidence could not be created or stored. See the evidence record and the jobs log.}
      - {alertname: SammiEvidenceFailing, eval_time: 25m}

  - name: repeated reassignment fires, and an upgrade followed by camera deletions does not
    interval: 1m
    input_series:
      - {series: 'sammi_cameras{service="ingest"}', values: 100x40}
      - {series: 'sammi_ownership_changes_total{service="ingest", change="taken"}', values: 0+50x40}
      - {series: 'sammi_cameras{service="detector"}', values: 100x20 10x19}
      - {series: 'sammi_ownership_changes_total{service="detector", change="taken"}', values: 0x14 300x25}
    alert_rule_test:
      - {alertname: SammiCamerasBouncing, eval_time: 10m}
      - alertname: SammiCamerasBouncing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, service: ingest}
            exp_annotations: {summary: Cameras are repeatedly reassigned between ingest replicas. Check for restarts and lost leases.}

  - name: backlogs count once, however many replicas report them
    interval: 1m
    input_series:
      - {series: 'sammi_jobs_queued{queue="webhooks", instance="a"}', values: 15x19 30x20}
      - {series: 'sammi_jobs_queued{queue="webhooks", instance="b"}', values: 15x19 30x20}
      - {series: 'sammi_evidence_pending{instance="a"}', values: 80x19 150x20}
      - {series: 'sammi_evidence_pending{instance="b"}', values: 80x19 150x20}
    alert_rule_test:
      - {alertname: SammiJobsWaiting, eval_time: 19m}
      - alertname: SammiJobsWaiting
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning, queue: webhooks}
            exp_annotations: {summary: 30 jobs are queued in webhooks. Add jobs replicas.}
      - {alertname: SammiEvidenceWaiting, eval_time: 19m}
      - alertname: SammiEvidenceWaiting
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: 150 alarms have pending images or clips. Add jobs replicas.}

  - name: exhausted deliveries and dropped evidence fire immediately, even with no retry in progress
    interval: 1m
    input_series:
      - {series: sammi_webhooks_retrying, values: 0x30}
      - {series: 'sammi_webhook_failures{instance="a"}', values: 0x4 1x19 0x5}
      - {series: 'sammi_webhook_failures{instance="b"}', values: 0x4 1x19 0x5}
      - {series: sammi_mqtt_gaps_total, values: 0x4 1x25}
      - {series: sammi_evidence_dropped_total, values: 0x4 1x25}
      - {series: 'sammi_evidence_cases_total{outcome="incomplete"}', values: 0x4 1x25}
    alert_rule_test:
      - {alertname: SammiWebhookEventsUndelivered, eval_time: 4m}
      - alertname: SammiWebhookEventsUndelivered
        eval_time: 5m
        exp_alerts: &undelivered
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Events whose webhook retries are exhausted: 1. Replay or discard them at /v1/webhooks."}
      - {alertname: SammiWebhookEventsUndelivered, eval_time: 24m, exp_alerts: *undelivered}
      - {alertname: SammiWebhookEventsUndelivered, eval_time: 26m}
      - alertname: SammiMqttEventsExpired
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Events expired from the feed before they were published to the MQTT broker.}
      - {alertname: SammiMqttEventsExpired, eval_time: 25m}
      - alertname: SammiEvidenceDropped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Evidence was dropped because too many records were pending. The events log has the camera ID.}
      - {alertname: SammiEvidenceDropped, eval_time: 25m}
      - alertname: SammiEvidenceFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Evidence could not be created or stored. See the evidence record and the jobs log.}

  - name: unreachable subscribers fire, and a successful retry does not
    interval: 1m
    input_series:
      - {series: sammi_webhooks_retrying, values: 1 1 0x2 1x20}
      - {series: sammi_mqtt_failing, values: 1 1 0x2 1x20}
      - {series: sammi_notifications_failing, values: 1 1 0x2 1x20}
    alert_rule_test:
      - {alertname: SammiNotificationFailing, eval_time: 6m}
      - alertname: SammiNotificationFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Notification channels that are not delivering: 1. See /v1/notifications."}
      - {alertname: SammiWebhookFailing, eval_time: 16m}
      - alertname: SammiWebhookFailing
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Webhooks with failing deliveries: 1. See /v1/webhooks."}
      - {alertname: SammiMqttFailing, eval_time: 6m}
      - alertname: SammiMqttFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Events cannot be published to the MQTT broker. See /v1/jobs.}
