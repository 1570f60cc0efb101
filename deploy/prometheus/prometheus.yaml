# For a Prometheus that has no operator: add these to its configuration.
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: hindcast-recorder
    authorization:
      credentials_file: hindcast-token # a file that holds the token
    static_configs:
      - targets: ["hindcast-recorder.hindcast:9081"]
