rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - { series: 'yreap_lost_orphans{instance="leak"}', values: 0 1x5 0x20 }
      - { series: 'yreap_lost_orphans{instance="slow-kill"}', values: 0 1 1 0x20 }
      - { series: 'yreap_scan_success{instance="failed"}', values: 0x25 }
      - { series: 'yreap_scan_success{instance="gap"}', values: 1x25 }
      - { series: 'yreap_coverage_complete{instance="gap"}', values: 0x25 }
      - { series: 'yreap_coverage_complete{instance="hiccup"}', values: 1 0 0 1x22 }
      - { series: 'yreap_scan_timestamp_seconds{instance="fresh"}', values: 0+60x25 }
      - { series: 'yreap_scan_timestamp_seconds{instance="stuck"}', values: 0x25 }
      - { series: 'yreap_scan_timestamp_seconds{instance="deleted"}', values: 0 60 stale }
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - { labels: '{alertname="YarnContainerLeak", instance="leak"}', value: 1 }
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="YreapBlind", instance="failed"}', value: 1 }
          - { labels: '{alertname="YreapBlind", instance="gap"}', value: 1 }
          - { labels: '{alertname="YreapStale", instance="stuck"}', value: 1 }
          - { labels: '{alertname="YreapStale", instance="deleted"}', value: 1 }
