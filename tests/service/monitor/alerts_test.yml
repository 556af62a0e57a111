rule_files: [../../../deploy/alerts.yml]

tests:
  - name: a healthy worker raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="bayestream"}', values: 1+0x60}
      - {series: bayestream_ready, values: 1+0x60}
      - {series: bayestream_alarming_streams, values: 0+0x60}
      - {series: bayestream_silent_streams, values: 0+0x60}
      - {series: 'bayestream_streams{status="converged"}', values: 9+0x60}
      - {series: 'bayestream_streams{status="drifting"}', values: 0+0x60}
      - {series: 'bayestream_decisions_total{reason="min_risk"}', values: 0+1000x60}
      - {series: 'bayestream_decisions_total{reason="novel"}', values: 0+1x60}
      - {series: 'bayestream_rejected_total{kind="invalid"}', values: 3+0x60}
      - {series: 'bayestream_lag_records{topic="input"}', values: 900000-1000x60}
      - {series: bayestream_lost_records_total, values: 0+0x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 45m, exp_samples: []}

  - name: each trouble raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="bayestream"}', values: 0+0x60}
      - {series: bayestream_ready, values: 0+0x60}
      - {series: bayestream_alarming_streams, values: 1+0x60}
      - {series: bayestream_silent_streams, values: 1+0x60}
      - {series: 'bayestream_streams{status="drifting"}', values: 1+0x60}
      - {series: 'bayestream_decisions_total{reason="min_risk"}', values: 0+1000x60}
      - {series: 'bayestream_decisions_total{reason="novel"}', values: 0+100x60}
      - {series: 'bayestream_rejected_total{kind="invalid"}', values: 0+1x60}
      - {series: 'bayestream_lag_records{topic="input"}', values: 0+1000x60}
      - {series: bayestream_lost_records_total, values: 120+0x60}
      - {series: bayestream_retention_gap, values: 1+0x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="BayestreamAlarm"}', value: 1}
          - {labels: '{alertname="BayestreamDrift"}', value: 1}
          - {labels: '{alertname="BayestreamSilence"}', value: 1}
          - {labels: '{alertname="BayestreamNovelty"}', value: 1}
          - {labels: '{alertname="BayestreamDeadLetters"}', value: 1}
          - {labels: '{alertname="BayestreamNoWorker"}', value: 1}
          - {labels: '{alertname="BayestreamNotReady"}', value: 1}
          - {labels: '{alertname="BayestreamFallingBehind"}', value: 1}
          - {labels: '{alertname="BayestreamLostRecords"}', value: 1}

  - name: a rebalance does not bring back an old loss
    interval: 1m
    input_series:
      - {series: 'up{job="bayestream"}', values: 1+0x9}
      - {series: bayestream_ready, values: 1+0x8 0}
      - {series: bayestream_lost_records_total, values: 120+0x9}
      - {series: bayestream_retention_gap, values: 0+0x9}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 9m, exp_samples: []}
