# Rules for Prometheus. Counters are each process's own, so they are summed. Every replica reports the same stored
# counts, so those are taken with max.
groups:
  - name: webhook-inbox-receiving
    rules:
      - alert: WebhookInboxDown
        # Only processes that receive have this counter.
        expr: absent(webhook_inbox_deliveries_total)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No receiver answers, and senders give up after a few hours. Start one.
      - alert: WebhookInboxReplicaDown
        expr: up == 0 and last_over_time(webhook_inbox_database_up[1d])
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: WebhookInboxCannotStore
        expr: min(webhook_inbox_database_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The database does not answer, and senders give up after a few hours. Check it.
      - alert: WebhookInboxKeepsFailing
        # Senders retry these refusals, so a single one loses nothing. Alert if they continue, or if nothing is accepted between them.
        expr: |
          sum by (source, outcome) (increase(webhook_inbox_deliveries_total{outcome=~"database_unavailable|overloaded|upload_timeout"}[5m])) > 0
          or (
            round(sum by (source, outcome) (increase(webhook_inbox_deliveries_total{outcome=~"database_unavailable|overloaded|upload_timeout"}[1h]))) >= 3
            unless on (source) sum by (source) (increase(webhook_inbox_deliveries_total{outcome="accepted"}[1h])) > 0
          )
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "Deliveries of {{ $labels.source }} keep failing with {{ $labels.outcome }}. See the log."
      - alert: WebhookInboxLosingDeliveries
        # A retry meets the same refusal, so each of these may be a lost document.
        expr: sum by (source, outcome) (increase(webhook_inbox_deliveries_total{outcome=~"body_too_large|unsupported_encoding|body_consumed|internal_error"}[1h])) > 0
        labels: { severity: critical }
        annotations:
          summary: "A delivery of {{ $labels.source }} was refused with {{ $labels.outcome }}. Fix the cause, and have it sent again."
      - alert: WebhookInboxRefusingSignatures
        expr: |
          round(sum by (source) (increase(webhook_inbox_deliveries_total{outcome=~"signature_.*|token_mismatch"}[30m]))) >= 3
          unless sum by (source) (increase(webhook_inbox_deliveries_total{outcome="accepted"}[30m])) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.source }} is refusing everything. Check its key."
      - alert: WebhookInboxUnknownSource
        expr: round(sum by (source) (increase(webhook_inbox_deliveries_total{outcome="unknown_source"}[1h]))) >= 3
        labels: { severity: warning }
        annotations:
          summary: "Deliveries for {{ $labels.source }} get 404. Check the sender's URL, and that the source has a key."
      - alert: WebhookInboxUnverifiedDeliveries
        # Anyone can send an unverified delivery, so a few of them among accepted deliveries raise no alert.
        expr: |
          max by (source) (webhook_inbox_unverified_deliveries) >= 10
          or max by (source) (webhook_inbox_unverified_deliveries) > 0 and max by (source) (webhook_inbox_source_refusing) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Deliveries of {{ $labels.source }} match no key. Set the right signing key, and the inbox accepts them."
      - alert: WebhookInboxUnverifiedExpiring
        expr: |
          min by (source) (webhook_inbox_unverified_expiry_timestamp_seconds) - time() < 86400
          and on (source) ALERTS{alertname="WebhookInboxUnverifiedDeliveries", alertstate="firing"}
        labels: { severity: critical }
        annotations:
          summary: "Deliveries of {{ $labels.source }} that match no key will be dropped within a day."
      - alert: WebhookInboxUnverifiedDropped
        expr: max by (source) (increase(webhook_inbox_unverified_dropped_total[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Deliveries of {{ $labels.source }} that match no key expired, or did not fit in UNVERIFIED_MAX_BYTES."
      - alert: WebhookInboxHeldDeliveries
        expr: max by (source) (webhook_inbox_held_deliveries) > 0
        labels: { severity: warning }
        annotations:
          summary: "Deliveries of {{ $labels.source }} are held, and have reached no handler. Release or dismiss them."
      - alert: WebhookInboxSourceSilent
        expr: max by (source) (webhook_inbox_source_silent) == 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.source }} has sent nothing for longer than its quietMs. Check that its webhook is still on."
      - alert: WebhookInboxSlowAnswers
        expr: histogram_quantile(0.99, sum by (le) (rate(webhook_inbox_answer_seconds_bucket[5m]))) > 2.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Answers are slow, and senders time out at 3 to 30 seconds.

  - name: webhook-inbox-jobs
    rules:
      - alert: WebhookInboxJobsWaiting
        # Waiting is what a rate limit is for, so such a handler gets six hours.
        expr: |
          (
            max by (handler) (webhook_inbox_oldest_job_age_seconds) > 1800
            unless max by (handler) (max_over_time(webhook_inbox_handler_rate_limited[10m])) == 1
            unless max by (handler) (max_over_time(webhook_inbox_rate_limited_partitions[10m])) > 0
          )
          or max by (handler) (webhook_inbox_oldest_job_age_seconds) > 21600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A job of {{ $labels.handler }} has waited for {{ $value | humanizeDuration }}."
      - alert: WebhookInboxHandlerFailing
        expr: max by (handler) (webhook_inbox_handler_failing) == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Every attempt of {{ $labels.handler }} fails. Read the errors of its jobs, and fix the cause."
      - alert: WebhookInboxHandlerNotRunning
        expr: max by (handler) (webhook_inbox_unserved_jobs) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "No process runs {{ $labels.handler }}. Start one, or forget the handler."
      - alert: WebhookInboxAwaitingWorker
        expr: max(webhook_inbox_awaiting_first_worker) == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A receiver refuses deliveries, because no handler has ever been registered. Start a worker that has handlers.
      - alert: WebhookInboxDeadJobs
        expr: max by (handler) (webhook_inbox_dead_jobs) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.handler }} has dead jobs. Fix the cause and replay them, or dismiss them."
