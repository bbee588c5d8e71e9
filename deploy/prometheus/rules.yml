groups:
  - name: ttt
    rules:
      - alert: TttNoWorker
        expr: absent(ttt_source_silence_seconds{source="posts"})
        for: 2m
        annotations: { summary: No worker answers. Nothing is scored or delivered. }
      - alert: TttFallingBehind
        expr: max by (stage) (ttt_lag_messages) > 10000
        for: 10m
        annotations: { summary: "The {{ $labels.stage }} is behind. Add workers, or narrow the subscriptions." }
      - alert: TttServersAway
        expr: sum(increase(ttt_retries_total[2m])) > 0
        for: 5m
        annotations: { summary: Kafka or Redis keeps failing. Redis may be out of memory. }
      - alert: TttStateLost
        expr: sum(increase(ttt_state_losses_total[30m])) > 0
        annotations: { summary: Redis lost its data. The workers are rebuilding it from Kafka. }
      - alert: TttPostsRefused
        expr: sum by (reason) (increase(ttt_dropped_total{reason=~"invalid|thread_full|too_many_waiting"}[15m])) > 100
        annotations: { summary: "Posts are being refused ({{ $labels.reason }}). See ttt dead-letters list." }
      - alert: TttSinkStuck
        expr: max by (sink) (ttt_undelivered) > 0
        for: 15m
        annotations: { summary: "Alerts wait for the sink {{ $labels.sink }}. The workers' log says why." }
      - alert: TttFirehoseSilent
        expr: ttt_source_silence_seconds{source="bluesky"} > 300
        annotations: { summary: Jetstream has sent nothing for five minutes. Try another server. }
