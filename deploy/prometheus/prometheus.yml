# For Compose, whose DNS resolves a service's name to the address of every replica.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: sammi
    dns_sd_configs:
      - names: [ingest, detector, events, jobs]
        type: A
        port: 8080
        refresh_interval: 15s
