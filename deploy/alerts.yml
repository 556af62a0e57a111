# Example Prometheus rules. They take the workers to be scraped as the job "bayestream".
groups:
  - name: bayestream-streams
    rules:
      - alert: BayestreamAlarm
        expr: sum(bayestream_alarming_streams) > 0
        labels: {severity: critical}
        annotations:
          summary: "Streams whose sustained action is an alarm: {{ $value }}"

      - alert: BayestreamDrift
        expr: sum(bayestream_streams{status="drifting"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Streams that are drifting: {{ $value }}"

      - alert: BayestreamSilence
        expr: sum(bayestream_silent_streams) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Streams that have fallen silent: {{ $value }}"

      - alert: BayestreamNovelty
        expr: >
          sum(rate(bayestream_decisions_total{reason="novel"}[15m]))
          / sum(rate(bayestream_decisions_total[15m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "No class explains {{ $value | humanizePercentage }} of the readings"

      - alert: BayestreamDeadLetters
        expr: sum by (kind) (rate(bayestream_rejected_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Messages keep being set aside as {{ $labels.kind }}"

  - name: bayestream-workers
    rules:
      - alert: BayestreamNoWorker
        expr: absent(up{job="bayestream"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No worker answers

      - alert: BayestreamNotReady
        expr: bayestream_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not ready, and its /readyz says why"

      - alert: BayestreamFallingBehind
        expr: sum(bayestream_lag_records) > 10000 and sum(deriv(bayestream_lag_records[10m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The backlog is growing, and stands at {{ $value }} records"

      # Not increase(): a gap is usually found at start, before the first scrape.
      - alert: BayestreamLostRecords
        expr: bayestream_lost_records_total > 0 and bayestream_retention_gap == 1
        labels: {severity: critical}
        annotations:
          summary: "Retention deleted {{ $value }} records before {{ $labels.instance }} read them"
