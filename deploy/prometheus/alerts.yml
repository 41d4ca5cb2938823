# For a Prometheus that scrapes one site. No rule depends on the name of the scrape job.
groups:
  - name: sammi-pipeline
    rules:
      - alert: SammiServiceDown
        expr: >-
          max by (service) (sammi_ready) == 0
          or absent(sammi_ready{service="ingest"}) or absent(sammi_ready{service="detector"})
          or absent(sammi_ready{service="events"}) or absent(sammi_ready{service="jobs"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No {{ $labels.service }} replica is ready. See its /readyz and its log."

      - alert: SammiReplicaNotReady
        expr: sammi_ready == 0 and on (service) max by (service) (sammi_ready) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} at {{ $labels.instance }} is not ready. See its /readyz."

      - alert: SammiRedisErrors
        expr: sum by (role) (rate(sammi_redis_errors_total[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.role }} Redis returns errors. Check its connectivity, memory and disk space."

      - alert: SammiRedisReplicaMissing
        expr: max(sammi_redis_replica_missing and on (instance) sammi_ready{service="events"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "No replica of the durable Redis acknowledges writes, so a failover could lose some."

      - alert: SammiCamerasUnserved
        expr: scalar(max(sum by (service) (sammi_cameras))) - sum by (service) (sammi_cameras) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Cameras with no {{ $labels.service }} worker: {{ $value }}. See /v1/cameras."

      # The events service counts every camera whose alarms cannot fire, whichever service is the cause.
      - alert: SammiCamerasNotAnalysed
        expr: sum(sammi_cameras_failing{service="events"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Cameras whose alarms cannot fire: {{ $value }}. See /v1/cameras."

      - alert: SammiClockStepped
        expr: sum by (clock) (increase(sammi_clock_steps_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.clock }} clock has stepped. The log has the offset."

      - alert: SammiCamerasFailing
        expr: sum by (service) (sammi_cameras_failing{service!="events"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Cameras with an error in {{ $labels.service }}: {{ $value }}. See /v1/cameras."

      - alert: SammiFallingBehind
        expr: max by (service) (sammi_lag_seconds) > 10
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Frames reach {{ $labels.service }} {{ $value | humanizeDuration }} late. Check CPU and clocks."

      - alert: SammiOverloaded
        expr: >-
          sum(rate(sammi_frames_dropped_total{reason="overload"}[5m]))
          / sum(rate(sammi_frames_in_total{service="ingest"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of frames are dropped. See /v1/scaling for the required replicas."

      - alert: SammiCheckpointsStale
        expr: max by (service) (sammi_checkpoint_age_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} has a checkpoint older than the frames retained for replay."

      - alert: SammiBadCheckpoint
        expr: sum by (service, reason) (increase(sammi_bad_checkpoints_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} rejected a checkpoint ({{ $labels.reason }}). Its log has the camera ID."

      # A rolling upgrade or a scaling change reassigns each camera two or three times at most.
      - alert: SammiCamerasBouncing
        expr: >-
          sum by (service) (increase(sammi_ownership_changes_total{change="taken"}[30m]))
          > 6 * max_over_time(sum by (service) (sammi_cameras)[30m:1m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Cameras are repeatedly reassigned between {{ $labels.service }} replicas. Check for restarts and lost leases."

  # Every jobs replica reports the gauges of the whole site, hence max and not sum.
  - name: sammi-delivery
    rules:
      - alert: SammiJobsWaiting
        expr: max by (queue) (sammi_jobs_queued) > 20
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} jobs are queued in {{ $labels.queue }}. Add jobs replicas."

      - alert: SammiEvidenceWaiting
        expr: max(sammi_evidence_pending) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} alarms have pending images or clips. Add jobs replicas."

      - alert: SammiEvidenceFailing
        expr: sum(increase(sammi_evidence_cases_total{outcome=~"failed|incomplete|put_off"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Evidence could not be created or stored. See the evidence record and the jobs log."

      - alert: SammiEvidenceDropped
        expr: sum(increase(sammi_evidence_dropped_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Evidence was dropped because too many records were pending. The events log has the camera ID."

      - alert: SammiWebhookEventsUndelivered
        expr: max(sammi_webhook_failures) > 0
        labels: {severity: critical}
        annotations:
          summary: "Events whose webhook retries are exhausted: {{ $value }}. Replay or discard them at /v1/webhooks."

      - alert: SammiWebhookFailing
        expr: max(sammi_webhooks_retrying) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Webhooks with failing deliveries: {{ $value }}. See /v1/webhooks."

      - alert: SammiNotificationFailing
        expr: max(sammi_notifications_failing) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Notification channels that are not delivering: {{ $value }}. See /v1/notifications."

      - alert: SammiMqttEventsExpired
        expr: sum(increase(sammi_mqtt_gaps_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Events expired from the feed before they were published to the MQTT broker."

      - alert: SammiMqttFailing
        expr: max(sammi_mqtt_failing) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Events cannot be published to the MQTT broker. See /v1/jobs."
