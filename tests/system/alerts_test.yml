# For `promtool test rules`. Every alert fires for the replica "bad", and none for "good".
rule_files: [../../deploy/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="rnsign", instance="good"}', values: 1x20}
      - {series: 'up{job="rnsign", instance="bad"}', values: 0x20}
      - {series: 'rnsign_failed_checks_total{instance="good"}', values: 3x20}
      - {series: 'rnsign_failed_checks_total{instance="bad"}', values: 0x15 1x5}
      - {series: 'rnsign_serving{instance="good"}', values: 1x20}
      - {series: 'rnsign_serving{instance="bad"}', values: 1x10 0x10}
      - {series: 'rnsign_engine_available{instance="good"}', values: 0x20}
      - {series: 'rnsign_engine_available{instance="bad"}', values: 1x5 0x15}
      - {series: 'rnsign_engine_needs_restart{instance="good"}', values: 0x20}
      - {series: 'rnsign_engine_needs_restart{instance="bad"}', values: 0x5 1x15}
      - {series: 'rnsign_signatures_total{instance="good", outcome="ok"}', values: 0+100x20}
      - {series: 'rnsign_signatures_total{instance="good", outcome="unavailable"}', values: 0+1x20}
      - {series: 'rnsign_signatures_total{instance="bad", outcome="ok"}', values: 0+100x20}
      - {series: 'rnsign_signatures_total{instance="bad", outcome="unavailable"}', values: 0+9x20}
      - {series: 'rnsign_call_duration_seconds_bucket{instance="good", priority="latency", le="0.05"}', values: 0+100x20}
      - {series: 'rnsign_call_duration_seconds_bucket{instance="good", priority="latency", le="+Inf"}', values: 0+100x20}
      - {series: 'rnsign_call_duration_seconds_bucket{instance="bad", priority="latency", le="0.05"}', values: 0+90x20}
      - {series: 'rnsign_call_duration_seconds_bucket{instance="bad", priority="latency", le="1"}', values: 0+100x20}
      - {series: 'rnsign_call_duration_seconds_bucket{instance="bad", priority="latency", le="+Inf"}', values: 0+100x20}
      - {series: 'rnsign_last_reload_successful{instance="good"}', values: 0x5 1x15}
      - {series: 'rnsign_last_reload_successful{instance="bad"}', values: 1x5 0x15}
      - {series: 'rnsign_tls_expiry_timestamp_seconds{instance="good"}', values: 999999x20}
      - {series: 'rnsign_tls_expiry_timestamp_seconds{instance="bad"}', values: 99999x20}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="RnsignFailedCheck", instance="bad"}', value: 1}
          - {labels: '{alertname="RnsignDown", instance="bad"}', value: 1}
          - {labels: '{alertname="RnsignNotServing", instance="bad"}', value: 1}
          - {labels: '{alertname="RnsignEngineLost", instance="bad"}', value: 1}
          - {labels: '{alertname="RnsignGpuNeedsRestart", instance="bad"}', value: 1}
          - {labels: '{alertname="RnsignOverloaded", instance="bad"}', value: 1}
          - {labels: '{alertname="RnsignUrgentCallsSlow", instance="bad"}', value: 1}
          - {labels: '{alertname="RnsignReloadFailed", instance="bad"}', value: 1}
          - {labels: '{alertname="RnsignCertificateExpires", instance="bad"}', value: 1}
  # Another job's targets do not stand in for the replicas.
  - interval: 1m
    input_series:
      - {series: 'up{job="kubernetes-pods", app="other"}', values: 0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="RnsignMissing"}', value: 1}
