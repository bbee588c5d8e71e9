global:
  scrape_interval: 15s
rule_files: [rules.yml]
scrape_configs:
  - job_name: ttt
    dns_sd_configs:
      - { names: [worker, page, ingest], type: A, port: 9100 }
