# docs/runbook.md has an entry for each.
groups:
  - name: keyprint
    rules:
      - alert: KeyprintDown
        expr: >-
          up{job=~".*keyprint.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A Keyprint process cannot be scraped."}
      - alert: KeyprintStageMissing
        expr: >-
          (count(count by (group) (keyprint_lag{job=~".*keyprint.*", group=~"keyprint.(windower|scorer|decider|casebook)"})) or vector(0)) < 4
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "A stage has no replica at work."}
      - alert: KeyprintLagging
        expr: >-
          sum by (group) (keyprint_lag{job=~".*keyprint.*"}) > 50000
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "A consumer is far behind."}
      - alert: KeyprintSlow
        expr: >-
          histogram_quantile(0.9, sum by (le) (rate(keyprint_delay_seconds_bucket{job=~".*keyprint.*", stage="decider"}[5m]))) > 10
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "Decisions come more than ten seconds after the typing."}
      - alert: KeyprintUnavailable
        expr: >-
          sum (rate(http_server_request_duration_seconds_count{job=~".*keyprint.*", http_route="/v1/keystrokes", http_response_status_code="503"}[5m]))
          / sum (rate(http_server_request_duration_seconds_count{job=~".*keyprint.*", http_route="/v1/keystrokes"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Ingest cannot store typing."}
      - alert: KeyprintRefusing
        expr: >-
          sum (rate(http_server_request_duration_seconds_count{job=~".*keyprint.*", http_route="/v1/keystrokes", http_response_status_code=~"4.."}[5m]))
          / sum (rate(http_server_request_duration_seconds_count{job=~".*keyprint.*", http_route="/v1/keystrokes"}[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Ingest refuses more than a tenth of the typing."}
      - alert: KeyprintRetrying
        expr: >-
          sum by (job) (rate(keyprint_retries_total{job=~".*keyprint.*"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "A service keeps failing to reach Kafka, Redis, its disk or a receiver."}
      - alert: KeyprintDeadLetters
        expr: >-
          sum (rate(keyprint_dead_letters_total{job=~".*keyprint.*"}[15m])) > 0
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "Some records could not be processed."}
      - alert: KeyprintCacheChurn
        expr: >-
          sum (rate(keyprint_cache_misses_total{job=~".*keyprint.*"}[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Redis keeps losing partitions."}
      - alert: KeyprintReceiverFailing
        expr: >-
          sum by (receiver) (rate(keyprint_deliveries_total{job=~".*keyprint.*", delivered="false"}[5m])) > 0
        for: 15m
        labels: {severity: critical}
        annotations: {summary: "A receiver is not taking its alerts."}
      - alert: KeyprintDrift
        expr: >-
          abs((sum by (device) (rate(keyprint_distance_sum{job=~".*keyprint.*"}[1h])) / sum by (device) (rate(keyprint_distance_count{job=~".*keyprint.*"}[1h])))
          / (sum by (device) (rate(keyprint_distance_sum{job=~".*keyprint.*"}[1d] offset 1d)) / sum by (device) (rate(keyprint_distance_count{job=~".*keyprint.*"}[1d] offset 1d))) - 1) > 0.15
          and sum by (device) (rate(keyprint_distance_count{job=~".*keyprint.*"}[1h])) > 0.3
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "Typing lies much further from the profiles than yesterday, or much nearer."}
