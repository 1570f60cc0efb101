# promtool test rules deploy/prometheus/alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: A healthy recorder raises nothing, nor does one gap or a suspicion.
    interval: 1m
    input_series:
      - {series: 'hindcast_log_writable{job="hindcast-recorder"}', values: 1x20 0 0 1x60}
      - {series: 'hindcast_gaps_total{job="hindcast-recorder", of="cluster"}', values: 0x20 2x60}
      - {series: 'hindcast_open_violations{job="hindcast-recorder", certainty="suspected"}', values: 1x80}
      - {series: 'hindcast_open_violations{job="hindcast-recorder", certainty="proven"}', values: 0x80}
      - {series: 'hindcast_leaked{job="hindcast-recorder"}', values: _x10 500 500 stale}
      - {series: 'hindcast_leaked{job="another"}', values: 500x80}
      - {series: 'hindcast_source_last_heard_timestamp_seconds{job="hindcast-recorder", source="dumps"}', values: 0x14 900x14 1800x14 2700x14 3600x14}
      - {series: 'hindcast_source_longest_silence_seconds{job="hindcast-recorder", source="dumps"}', values: 1020x80}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[70m])', eval_time: 70m, exp_samples: []}

  - name: A leak pages once for each book, and later the finding is mentioned.
    interval: 1m
    input_series:
      - {series: 'hindcast_log_writable{job="hindcast-recorder"}', values: 1x30}
      - {series: 'hindcast_leaked{job="hindcast-recorder", book="node.allocated", owner="a", resource="vcore"}', values: 500x30}
      - {series: 'hindcast_leaked{job="hindcast-recorder", book="node.allocated", owner="b", resource="vcore"}', values: 500x30}
      - {series: 'hindcast_open_violations{job="hindcast-recorder", invariant="totals", certainty="proven"}', values: 2x30}
    promql_expr_test:
      - expr: sum by (alertname, book, invariant) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="HindcastCapacityLeaked", book="node.allocated"}', value: 1}
      - expr: sum by (alertname, invariant) (ALERTS{alertstate="firing", severity="warning"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="HindcastFindingOpen", invariant="totals"}', value: 1}

  - name: A recorder that is up but deaf, lossy or unable to write is noticed.
    interval: 1m
    input_series:
      - {series: 'hindcast_log_writable{job="hindcast-recorder"}', values: 0x30}
      - {series: 'hindcast_gaps_total{job="hindcast-recorder", of="scheduler"}', values: 0+1x30}
      - {series: 'hindcast_source_last_heard_timestamp_seconds{job="hindcast-recorder", source="events"}', values: 60x30}
      - {series: 'hindcast_source_last_heard_timestamp_seconds{job="hindcast-recorder", source="pods"}', values: 0+60x30}
      - {series: 'hindcast_source_longest_silence_seconds{job="hindcast-recorder", source="events"}', values: 120x30}
      - {series: 'hindcast_source_longest_silence_seconds{job="hindcast-recorder", source="pods"}', values: 120x30}
    promql_expr_test:
      - expr: sum by (alertname, source, of) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="HindcastSourceSilent", source="events"}', value: 1}
          - {labels: '{alertname="HindcastGapsRecur", of="scheduler"}', value: 1}
          - {labels: '{alertname="HindcastLogNotWritable"}', value: 1}

  - name: So is one that has gone.
    interval: 1m
    input_series:
      - {series: 'hindcast_log_writable{job="hindcast-recorder"}', values: 1x5 stale}
    promql_expr_test:
      - expr: sum by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 17m
        exp_samples:
          - {labels: '{alertname="HindcastRecorderDown"}', value: 1}
