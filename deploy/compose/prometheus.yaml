global: {scrape_interval: 15s, evaluation_interval: 30s}
rule_files: [rules.yaml]
scrape_configs:
  - job_name: keyprint
    dns_sd_configs:
      - {names: [ingest, windower, scorer, decider, console, notifier], type: A, port: 9464}
