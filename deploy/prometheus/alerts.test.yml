# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]

tests:
  - name: a healthy belt, even with old dead letters and no memory limit, raises nothing
    interval: 1m
    input_series:
      - {series: 'tgbelt_ready{belt="bot",role="poll"}', values: 1x30}
      - {series: 'tgbelt_members{belt="bot",group="workers"}', values: 2x30}
      - {series: 'tgbelt_dead_letters{belt="bot"}', values: 4x30}
      - {series: 'tgbelt_redis_memory_bytes{belt="bot"}', values: 900x30}
      - {series: 'tgbelt_redis_maxmemory_bytes{belt="bot"}', values: 0x30}
      - {series: 'tgbelt_updates_total{job="tgbelt",result="forbidden"}', values: 0+1x30}
      - {series: 'tgbelt_updates_total{job="tgbelt",result="stored"}', values: 0+9x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="tgbelt"}', values: 0x30}
      - {series: 'tgbelt_ready{belt="bot",role="worker"}', values: 1x30}
      - {series: 'tgbelt_members{belt="bot",group="dispatchers"}', values: 0x30}
      - {series: 'tgbelt_redis_up{belt="bot"}', values: 0x30}
      - {series: 'tgbelt_redis_memory_bytes{belt="bot"}', values: 900x30}
      - {series: 'tgbelt_redis_maxmemory_bytes{belt="bot"}', values: 1000x30}
      - {series: 'tgbelt_updates_total{job="tgbelt",result="unavailable"}', values: 0+1x30}
      - {series: 'tgbelt_updates_total{job="tgbelt",result="forbidden"}', values: 0+1x30}
      - {series: 'tgbelt_oldest_age_seconds{belt="bot",stream="in"}', values: 0+60x30}
      - {series: tgbelt_sending_halted, values: 1x30}
      - {series: 'tgbelt_dead_letters{belt="bot"}', values: 0+1x30}
      - {series: tgbelt_in_doubt_total, values: 0+1x30}
      - {series: tgbelt_expulsions_total, values: 0+1x30}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 30m
        exp_samples: [{labels: "{}", value: 12}]
