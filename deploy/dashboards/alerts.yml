# Prometheus alert rules for the metrics that `gpubw check -o FILE.prom` writes.
# Simulated results raise GpubwSimulated and nothing else.
groups:
  - name: gpubw
    rules:
      - alert: GpubwFault
        expr: gpubw_findings{severity="fail", simulated="false"} > 0
        labels:
          severity: critical
        annotations:
          # The evidence is looked up, and is no label of the alert, so that a new figure does not start a new alert.
          summary: &finding >-
            gpubw {{ if eq $labels.severity "fail" }}found{{ else }}warns of{{ end }} {{ $labels.code }}
            {{- with $labels.place }} at {{ . }}{{ end }}
            {{- range printf "topk(1, gpubw_finding_info{instance=%q, command=%q, severity=%q, code=%q, place=%q, simulated='false'})"
            $labels.instance $labels.command $labels.severity $labels.code $labels.place | query }}
            {{- with .Labels.pci }} (PCI {{ . }}){{ end }}: {{ .Labels.message }}
            {{- with .Labels.advice }}. Next: {{ . }}{{ end }}{{ end }}

      - alert: GpubwWarning
        expr: gpubw_findings{severity="warn", simulated="false"} > 0
        labels:
          severity: warning
        annotations:
          summary: *finding

      # A failure that has a finding is left to GpubwFault, which names the place. Here and in the next rule, the
      # verdict on the whole run counts only where no node accounts for it.
      - alert: GpubwMeasurementFailed
        expr: |
          (
            gpubw_node_health{verdict="fail", simulated="false"} == 1
            unless on (instance, command, node) gpubw_findings{severity="fail", simulated="false"}
          ) or on (instance, command) (
            gpubw_health{verdict="fail", simulated="false"} == 1
            unless on (instance, command) gpubw_findings{severity="fail", simulated="false"}
          )
        labels:
          severity: critical
        annotations:
          summary: "a measurement failed on {{ or $labels.node $labels.instance }}"

      - alert: GpubwInconclusive
        expr: |
          gpubw_node_health{verdict="unknown", command="check", simulated="false"} == 1
          or on (instance) gpubw_health{verdict="unknown", command="check", simulated="false"} == 1
        labels:
          severity: warning
        annotations:
          summary: "the check on {{ or $labels.node $labels.instance }} could not vouch for every GPU"

      # Such a node can pass, but its pass covers less than it could.
      - alert: GpubwUnchecked
        expr: gpubw_unchecked{inconclusive="false", command="check", simulated="false"} == 1
        labels:
          severity: info
        annotations:
          summary: "the check on {{ $labels.node }} does not cover {{ $labels.what }}"

      # A GPU that has dropped off the bus leaves a node on which all the rest pass. One that was busy still counts.
      - alert: GpubwGPUMissing
        expr: |
          sum without (state) (gpubw_node_gpus{command="check", simulated="false"})
          < max_over_time(sum without (state) (gpubw_node_gpus{command="check", simulated="false"})[7d:5m])
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.node }} found {{ $value }} GPUs, fewer than earlier this week"

      # A check of one node has no like nodes to tell it that a port should be up. A port that is down has no rate.
      - alert: GpubwNICDegraded
        expr: |
          (gpubw_nic_rate_bytes_per_second{command="check", simulated="false"} or gpubw_nic_up{command="check", simulated="false"} == 0)
          < max_over_time(gpubw_nic_rate_bytes_per_second{command="check", simulated="false"}[7d])
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }} on {{ $labels.node }} is down, or slower than earlier this week"

      # Only one-way copy-engine readings of 100 MB and more are steady enough to hold against their own past.
      - alert: GpubwBandwidthDropped
        expr: |
          count by (instance, node, test) (
            gpubw_bandwidth_bytes_per_second{simulated="false", test=~"(host_to_device|device_to_host)_memcpy_ce|(multinode_)?device_to_device_memcpy_(read|write)_ce"}
            < 0.9 * quantile_over_time(0.5, gpubw_bandwidth_bytes_per_second{simulated="false", engine="ce", size_bytes=~"[0-9]{9,}"}[7d])
          )
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.test }} on {{ $labels.node }} is more than a tenth below its weekly median"

      # The textfile collector serves the last file for ever, and an old pass looks like a new one.
      - alert: GpubwStale
        expr: time() - gpubw_run_start_timestamp_seconds{command="check", simulated="false"} > 26 * 3600
        labels:
          severity: warning
        annotations:
          summary: "the last check on {{ $labels.instance }} is more than a day old"

      - alert: GpubwSimulated
        expr: count by (instance) (gpubw_info{simulated="true"})
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} serves simulated results"
