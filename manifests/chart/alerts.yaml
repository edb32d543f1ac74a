# A Prometheus rule file, and the body of the chart's PrometheusRule. It expects the scrape job `kueue-usher`.
groups:
  - name: kueue-usher
    rules:
      - alert: KueueUsherDown
        expr: absent(up{job="kueue-usher"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of kueue-usher can be scraped.
          description: Unless it is in shadow mode, requests to create queued jobs may fail. Run `kueue-usher doctor`.
      - alert: KueueUsherNotRedundant
        expr: sum by (namespace) (up{job="kueue-usher"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Only one replica of kueue-usher is up.
          description: If it stops too, requests to create queued jobs fail. Check the Deployment's Pods.
      - alert: KueueUsherTaskFailing
        expr: kueue_usher_task_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The kueue-usher task "{{ $labels.task }}" is failing repeatedly.'
          description: The server continues with its last known state. The log message "failing" gives the cause.
      - alert: KueueUsherGivesNoVerdict
        # Scanners and TCP probes cause the two reasons that are excluded.
        expr: sum by (namespace, reason) (rate(kueue_usher_refusals_total{reason!~"handshake|path"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Admission requests to kueue-usher are failing: {{ $labels.reason }}."
          description: Each webhook's failurePolicy determines the outcome. Search the log for "gave no verdict".
      - alert: KueueUsherHandshakesFailing
        expr: |
          sum by (namespace) (rate(kueue_usher_refusals_total{reason="handshake"}[5m])) > 0
            unless sum by (namespace) (rate(kueue_usher_reviews_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: TLS handshakes with kueue-usher fail, and no admission request arrives.
          description: The API server may not trust the certificate, or may lack a client certificate for --client-ca. Run `kueue-usher doctor`.
      - alert: KueueUsherSlow
        expr: |
          histogram_quantile(0.99, sum by (namespace, le) (rate(kueue_usher_review_duration_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than 1% of kueue-usher's admission requests take over 0.5 s.
          description: Check kueue_usher_live_reads_total, the API server's latency and the Pods' CPU.
      - alert: KueueUsherCertificateExpiring
        # The gauge is 0 until a certificate is loaded.
        expr: (kueue_usher_certificate_expiry_timestamp_seconds > 0) - time() < 14 * 86400
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: kueue-usher's certificate expires in less than 14 days.
          description: Once it expires, requests to create queued jobs fail. Run `kueue-usher doctor`.
      - alert: KueueUsherShadowDiffers
        # A series first appears at 1, an increment that increase() misses.
        expr: |
          sum by (namespace, kind, action) (
            increase(kueue_usher_shadow_differences_total{action=~"change|deny"}[1h]) > 0
              or (kueue_usher_shadow_differences_total{action=~"change|deny"}
                unless kueue_usher_shadow_differences_total offset 1h)
          )
        labels: {severity: info}
        annotations:
          summary: kueue-usher would {{ $labels.action }} a {{ $labels.kind }} that Kueue's webhooks allowed.
          description: Read the "shadow" log messages before taking over.
