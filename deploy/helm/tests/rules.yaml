# promtool test rules deploy/helm/tests/rules.yaml
rule_files: [../files/rules.yaml]
evaluation_interval: 1m
tests:
  - name: nothing fires through small blips
    interval: 1m
    input_series:
      - {series: 'up{job="keyprint"}', values: "1x3000"}
      - {series: 'keyprint_lag{job="keyprint", group="keyprint.windower"}', values: "900x3000"}
      - {series: 'keyprint_lag{job="keyprint", group="keyprint.scorer"}', values: "900x3000"}
      - {series: 'keyprint_lag{job="keyprint", group="keyprint.decider"}', values: "900x3000"}
      - {series: 'keyprint_lag{job="keyprint", group="keyprint.casebook"}', values: "900x3000"}
      - {series: 'keyprint_delay_seconds_bucket{job="keyprint", stage="decider", le="10"}', values: "0+100x3000"}
      - {series: 'keyprint_delay_seconds_bucket{job="keyprint", stage="decider", le="60"}', values: "0+100x3000"}
      - {series: 'keyprint_delay_seconds_bucket{job="keyprint", stage="decider", le="+Inf"}', values: "0+100x3000"}
      - {series: 'http_server_request_duration_seconds_count{job="keyprint", http_route="/v1/keystrokes", http_response_status_code="202"}', values: "0+1000x3000"}
      - {series: 'http_server_request_duration_seconds_count{job="keyprint", http_route="/v1/keystrokes", http_response_status_code="401"}', values: "0+10x3000"}
      - {series: 'http_server_request_duration_seconds_count{job="keyprint", http_route="/v1/keystrokes", http_response_status_code="503"}', values: "0+1x3000"}
      - {series: 'keyprint_retries_total{job="keyprint"}', values: "0+1x3000"}
      - {series: 'keyprint_dead_letters_total{job="keyprint"}', values: "0x3000"}
      - {series: 'keyprint_cache_misses_total{job="keyprint"}', values: "0x2980 24x20"}
      - {series: 'keyprint_deliveries_total{job="keyprint", receiver="webhook", delivered="false"}', values: "0x2992 1x8"}
      - {series: 'keyprint_distance_count{job="keyprint", device="keyboard"}', values: "0+100x3000"}
      - {series: 'keyprint_distance_sum{job="keyprint", device="keyboard"}', values: "0+60x3000"}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 50h, exp_samples: []}
  - name: everything fires when everything is wrong
    interval: 1m
    input_series:
      - {series: 'up{job="keyprint"}', values: "0x3000"}
      - {series: 'keyprint_lag{job="keyprint", group="keyprint.windower"}', values: "900x3000"}
      - {series: 'keyprint_lag{job="keyprint", group="keyprint.scorer"}', values: "60000x3000"}
      - {series: 'keyprint_lag{job="keyprint", group="keyprint.decider"}', values: "900x3000"}
      - {series: 'keyprint_delay_seconds_bucket{job="keyprint", stage="decider", le="10"}', values: "0+10x3000"}
      - {series: 'keyprint_delay_seconds_bucket{job="keyprint", stage="decider", le="60"}', values: "0+100x3000"}
      - {series: 'keyprint_delay_seconds_bucket{job="keyprint", stage="decider", le="+Inf"}', values: "0+100x3000"}
      - {series: 'http_server_request_duration_seconds_count{job="keyprint", http_route="/v1/keystrokes", http_response_status_code="202"}', values: "0+1000x3000"}
      - {series: 'http_server_request_duration_seconds_count{job="keyprint", http_route="/v1/keystrokes", http_response_status_code="401"}', values: "0+300x3000"}
      - {series: 'http_server_request_duration_seconds_count{job="keyprint", http_route="/v1/keystrokes", http_response_status_code="503"}', values: "0+300x3000"}
      - {series: 'keyprint_retries_total{job="keyprint"}', values: "0+30x3000"}
      - {series: 'keyprint_dead_letters_total{job="keyprint"}', values: "0+1x3000"}
      - {series: 'keyprint_cache_misses_total{job="keyprint"}', values: "0+1x3000"}
      - {series: 'keyprint_deliveries_total{job="keyprint", receiver="webhook", delivered="false"}', values: "0+30x3000"}
      - {series: 'keyprint_distance_count{job="keyprint", device="keyboard"}', values: "0+100x3000"}
      - {series: 'keyprint_distance_sum{job="keyprint", device="keyboard"}', values: "0+60x2800 168080+80x199"}
    promql_expr_test:
      - expr: 'count by (alertname) (ALERTS{alertstate="firing"})'
        eval_time: 50h
        exp_samples:
          - {labels: '{alertname="KeyprintDown"}', value: 1}
          - {labels: '{alertname="KeyprintStageMissing"}', value: 1}
          - {labels: '{alertname="KeyprintLagging"}', value: 1}
          - {labels: '{alertname="KeyprintSlow"}', value: 1}
          - {labels: '{alertname="KeyprintUnavailable"}', value: 1}
          - {labels: '{alertname="KeyprintRefusing"}', value: 1}
          - {labels: '{alertname="KeyprintRetrying"}', value: 1}
          - {labels: '{alertname="KeyprintDeadLetters"}', value: 1}
          - {labels: '{alertname="KeyprintCacheChurn"}', value: 1}
          - {labels: '{alertname="KeyprintReceiverFailing"}', value: 1}
          - {labels: '{alertname="KeyprintDrift"}', value: 1}
