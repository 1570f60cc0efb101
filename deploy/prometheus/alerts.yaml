groups:
  - name: hindcast-recorder
    rules:
      - alert: HindcastCapacityLeaked
        expr: count by (job, instance, book) (hindcast_leaked{job="hindcast-recorder"} > 0)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "YuniKorn has leaked capacity in {{ $labels.book }}."
          description: >-
            It counts room or slots that nothing uses, and will until it restarts. The metric hindcast_leaked
            says where and how much, and `hindcast bisect LOG --open` names the event that caused it.

      - alert: HindcastFindingOpen
        expr: hindcast_open_violations{job="hindcast-recorder", certainty="proven"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "YuniKorn breaks the invariant {{ $labels.invariant }}."
          description: "`hindcast diagnose LOG` says whether this is a known bug."

      - alert: HindcastSourceSilent
        expr: >-
          time() - hindcast_source_last_heard_timestamp_seconds{job="hindcast-recorder"}
          > hindcast_source_longest_silence_seconds
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The recorder does not hear its source {{ $labels.source }}."
          description: A leak could go unseen. The recorder's own output gives the reason.

      - alert: HindcastGapsRecur
        expr: increase(hindcast_gaps_total{job="hindcast-recorder"}[1h]) > 5
        labels: {severity: warning}
        annotations:
          summary: "The recorder keeps losing records of the {{ $labels.of }}."
          description: >-
            Less can be proven across a gap. For the reasons, run
            `hindcast sql LOG "select time, body from events where type = 'gap'"`.

      - alert: HindcastLogNotWritable
        expr: hindcast_log_writable{job="hindcast-recorder"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The recorder cannot write its log.
          description: Its disk may be full, or its database down. It goes on by itself once that is mended.

      - alert: HindcastRecorderDown
        expr: absent(hindcast_log_writable{job="hindcast-recorder"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Prometheus hears nothing from the recorder.
          description: It is not running, or it is not scraped with its token as the job hindcast-recorder.
