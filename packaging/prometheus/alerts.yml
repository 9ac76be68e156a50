groups:
  - name: yreap
    rules:
      - alert: YarnContainerLeak
        expr: yreap_lost_orphans > 0
        # With a kill delay of 65 s, a normal kill that nothing dates can show in two scans a minute apart.
        for: 3m
        labels:
          severity: page
        annotations:
          summary: '{{ $labels.instance }} runs {{ $value }} container(s) that YARN has let go'
          description: Run `sudo yreap` there to see them and end them.

      - alert: YarnNodeManagerDown
        expr: yreap_nodemanager_up == 0
        # Longer than a restart, and shorter than the ten minutes after which the ResourceManager gives the node up.
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: 'The NodeManager on {{ $labels.instance }} is frozen, not answering or not running'
          description: Nothing supervises the containers there. Run `sudo yreap --format text` there to see its state.

      - alert: YreapBlind
        expr: yreap_scan_success == 0 or yreap_coverage_complete == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'yreap cannot see everything on {{ $labels.instance }}, so a leak could be missed'
          description: Run `sudo yreap --format text` there to see what is missing.

      - alert: YreapStale
        # The second half catches a file that has been deleted. A node that is down or scaled in has no `up` of 1.
        expr: >
          time() - yreap_scan_timestamp_seconds > 300
          or (
            (max_over_time(yreap_scan_timestamp_seconds[1d]) unless yreap_scan_timestamp_seconds)
            and on (job, instance) up == 1
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: 'yreap has stopped reporting on {{ $labels.instance }}'
          description: Check `systemctl status yreap-textfile.timer yreap-textfile.service` there.
