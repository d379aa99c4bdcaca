# Example rules for Prometheus. Every replica reports the same stored counts, so they are taken with max, not sum.
groups:
  - name: webhook-inbox
    rules:
      - alert: WebhookInboxCannotStore
        expr: min(webhook_inbox_database_up) == 0 or sum(rate(webhook_inbox_deliveries_total{outcome="database_unavailable"}[5m])) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Deliveries get 503, and senders give up after a few hours. Check the database.
      - alert: WebhookInboxRefusingSignatures
        expr: |
          sum by (source) (increase(webhook_inbox_deliveries_total{outcome=~"signature_.*"}[30m])) > 2
          unless sum by (source) (increase(webhook_inbox_deliveries_total{outcome="accepted"}[30m])) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.source }} is refusing everything. Check its key."
      - alert: WebhookInboxJobsWaiting
        expr: max by (handler) (webhook_inbox_oldest_job_age_seconds) > 1800
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A job of {{ $labels.handler }} has waited for over 30 minutes."
      - alert: WebhookInboxHandlerNotRunning
        expr: max by (handler) (webhook_inbox_unserved_jobs) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "No process runs {{ $labels.handler }}. Start one, or forget the handler."
      - alert: WebhookInboxDeadJobs
        expr: max by (handler) (webhook_inbox_dead_jobs) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.handler }} has dead jobs. Mend the cause and replay them."
      - alert: WebhookInboxHeldDeliveries
        expr: max by (source) (delta(webhook_inbox_held_deliveries[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Deliveries of {{ $labels.source }} were held, and reached no handler."
      - alert: WebhookInboxSlowAnswers
        expr: histogram_quantile(0.99, sum by (le) (rate(webhook_inbox_answer_seconds_bucket[5m]))) > 2.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Answers are slow, and senders time out at 10 to 30 seconds.
