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
      - { series: 'up{instance="deleted"}', values: 1x25 }
      - { series: 'yreap_scan_timestamp_seconds{instance="down"}', values: 0 60 stale }
      - { series: 'up{instance="down"}', values: 1 1 0x23 }
      - { series: 'up{instance="down", job="another-exporter"}', values: 1x25 }
      - { series: 'yreap_scan_timestamp_seconds{instance="scaled-in"}', values: 0 60 stale }
      - { series: 'up{instance="scaled-in"}', values: 1 1 stale }
      - { series: 'yreap_nodemanager_up{instance="frozen"}', values: 1 0x24 }
      - { series: 'yreap_nodemanager_up{instance="restarted"}', values: 1x17 0 0 0 1x5 }
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - { labels: '{alertname="YarnContainerLeak", instance="leak"}', value: 1 }
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="YarnNodeManagerDown", instance="frozen"}', value: 1 }
          - { labels: '{alertname="YreapBlind", instance="failed"}', value: 1 }
          - { labels: '{alertname="YreapBlind", instance="gap"}', value: 1 }
          - { labels: '{alertname="YreapStale", instance="stuck"}', value: 1 }
          - { labels: '{alertname="YreapStale", instance="deleted"}', value: 1 }
