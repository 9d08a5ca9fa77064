# Alert rules for Prometheus. They know a replica by job="rnsign", or by the label app="rnsign" of
# the pods in kubernetes/rnsign.yaml.
groups:
  - name: rnsign
    rules:
      - alert: RnsignFailedCheck
        expr: increase(rnsign_failed_checks_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: An engine made a wrong signature, which was withheld. Suspect the hardware.
      - alert: RnsignDown
        expr: (up{job="rnsign"} or up{app="rnsign"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The replica does not answer.
      - alert: RnsignMissing
        expr: absent(up{job="rnsign"} or up{app="rnsign"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus knows of no replica. None is running, or they lack the label job or app.
      - alert: RnsignNotServing
        expr: rnsign_serving == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The replica cannot sign. Its log says why.
      - alert: RnsignEngineLost
        expr: rnsign_engine_available == 0 and max_over_time(rnsign_engine_available[1d]) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An engine that used to sign has been set aside.
      - alert: RnsignGpuNeedsRestart
        expr: max by (job, instance, gpu) (rnsign_engine_needs_restart) == 1
        labels: {severity: warning}
        annotations:
          summary: A GPU has failed, and only a new process can use it. Restart the replica.
      - alert: RnsignOverloaded
        expr: >-
          sum by (job, instance) (rate(rnsign_signatures_total{outcome="unavailable"}[5m]))
          / sum by (job, instance) (rate(rnsign_signatures_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than 5% of the work is refused. Add replicas.
      - alert: RnsignUrgentCallsSlow
        expr: >-
          histogram_quantile(0.99, sum by (job, instance, le)
          (rate(rnsign_call_duration_seconds_bucket{priority="latency"}[5m]))) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 1% of urgent calls take more than 50 ms.
      - alert: RnsignReloadFailed
        expr: rnsign_last_reload_successful == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The old keys are serving, and a restart would fail.
      - alert: RnsignCertificateExpires
        expr: rnsign_tls_expiry_timestamp_seconds - time() < 7 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The TLS certificate expires within a week.
