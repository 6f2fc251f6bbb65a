# Prometheus alert rules for AVE. List this file under `rule_files`, and name the scrape job `ave`.
groups:
  - name: ave
    rules:
      - alert: AveDown
        expr: up{job="ave"} == 0 or ave_healthy == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "AVE on {{ $labels.instance }} is down or failing"

      - alert: AveLagging
        expr: sum by (instance) (ave_consumer_lag) > 1000
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Decisions on {{ $labels.instance }} lag {{ $value }} messages behind the input"

      - alert: AveEscalationWaiting
        expr: ave_owed_oldest_seconds{kind="escalations"} > 3600
        labels: { severity: warning }
        annotations:
          summary: "An escalation in {{ $labels.pool }} has waited {{ $value | humanizeDuration }}"

      - alert: AveReviewOrAuditWaiting
        expr: ave_owed_oldest_seconds{kind=~"reviews|audits"} > 2 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The oldest of the {{ $labels.kind }} in {{ $labels.pool }} has waited {{ $value | humanizeDuration }}"

      - alert: AveAuditsUnanswered
        expr: ave_concern{kind=~"stale|target_unaudited"} > 0
        labels: { severity: critical }
        annotations:
          summary: "Audits in {{ $labels.pool }} are going unanswered, so AVE cannot measure its escape rate"

      - alert: AveOverTarget
        expr: ave_concern{kind="over_target"} > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pool }} has exceeded its escape or false-reject target"

      - alert: AveDefectEscaped
        expr: delta(ave_escaped_defects[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: "A candidate that was accepted in {{ $labels.pool }} has been found defective"

      - alert: AveSheddingWork
        expr: increase(ave_units_lost_total{cause="shed"}[15m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pool }} is shedding work, since more than max_deferred units wait"

      - alert: AveWorkStuck
        expr: ave_concern{kind=~"deferred|infeasible"} > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Work in {{ $labels.pool }} is {{ $labels.kind }}"

      - alert: AveVerifierTrouble
        expr: ave_concern{kind=~"quarantine|lenient|changed|shift"} > 0
        labels: { severity: warning }
        annotations:
          summary: "A verifier in {{ $labels.pool }} needs a look ({{ $labels.kind }})"

      - alert: AveInputRefused
        expr: >-
          increase(ave_happenings_total{what="dead_letters"}[15m]) > 0
          or increase(ave_http_refused_posts_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "AVE on {{ $labels.instance }} refused input; the dashboard's Refused view says whose"
