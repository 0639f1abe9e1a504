global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: bone  # the rules and the dashboards expect this name
    authorization:
      credentials_file: /tmp/bone-key  # docker-compose.yml writes it; empty if no key is set
    static_configs:
      - targets: ["bone:8000"]
