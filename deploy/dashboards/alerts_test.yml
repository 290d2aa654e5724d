# Run with: promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1h

tests:
  - name: a finding alerts at its own severity, unless it is simulated
    interval: 1h
    input_series:
      - series: gpubw_findings{instance="a", command="check", simulated="false", severity="fail", code="pcie-width", place="a/gpu3"}
        values: 1 1
      - series: gpubw_finding_info{instance="a", command="check", simulated="false", severity="fail", code="pcie-width", place="a/gpu3", pci="0000:69:00.0", message="its link runs at x8", advice="reseat it"}
        values: 1 1
      - series: gpubw_findings{instance="a", command="check", simulated="false", severity="warn", code="busy", place="a/gpu0"}
        values: 1 1
      - series: gpubw_findings{instance="a", command="check", simulated="false", severity="info", code="imex", place="a"}
        values: 1 1
      - series: gpubw_findings{instance="b", command="check", simulated="true", severity="fail", code="slow", place="sim0/gpu1"}
        values: 1 1
      - series: gpubw_info{instance="a", command="check", simulated="false"}
        values: 1 1
      - series: gpubw_info{instance="b", command="check", simulated="true"}
        values: 1 1
    alert_rule_test:
      - eval_time: 1h
        alertname: GpubwFault
        exp_alerts:
          - exp_labels: {instance: a, command: check, simulated: "false", severity: critical, code: pcie-width, place: a/gpu3}
            exp_annotations: {summary: "gpubw found pcie-width at a/gpu3 (PCI 0000:69:00.0): its link runs at x8. Next: reseat it"}
      - eval_time: 1h
        alertname: GpubwWarning
        exp_alerts:
          - exp_labels: {instance: a, command: check, simulated: "false", severity: warning, code: busy, place: a/gpu0}
            exp_annotations: {summary: gpubw warns of busy at a/gpu0}
      - eval_time: 1h
        alertname: GpubwSimulated
        exp_alerts:
          - exp_labels: {instance: b, severity: warning}
            exp_annotations: {summary: b serves simulated results}

  - name: a run that does not pass alerts once
    interval: 1h
    input_series:
      - series: gpubw_health{instance="a", command="check", simulated="false", verdict="fail"}
        values: 1 1
      - series: gpubw_findings{instance="a", command="check", simulated="false", severity="fail", code="corrupt", place="a/gpu1"}
        values: 1 1
      - series: gpubw_health{instance="b", command="check", simulated="false", verdict="fail"}
        values: 1 1
      - series: gpubw_health{instance="b", command="check", simulated="false", verdict="unknown"}
        values: 0 0
      - series: gpubw_health{instance="c", command="check", simulated="false", verdict="fail"}
        values: 0 0
      - series: gpubw_health{instance="c", command="check", simulated="false", verdict="unknown"}
        values: 1 1
      - series: gpubw_health{instance="d", command="doctor", simulated="false", verdict="unknown"}
        values: 1 1
    alert_rule_test:
      - eval_time: 1h
        alertname: GpubwMeasurementFailed
        exp_alerts:
          - exp_labels: {instance: b, command: check, simulated: "false", verdict: fail, severity: critical}
            exp_annotations: {summary: a measurement failed on b}
      - eval_time: 1h
        alertname: GpubwInconclusive
        exp_alerts:
          - exp_labels: {instance: c, command: check, simulated: "false", verdict: unknown, severity: warning}
            exp_annotations: {summary: the check on c could not vouch for every GPU}

  - name: a cluster's report alerts for each node
    interval: 1h
    input_series:
      - series: gpubw_health{instance="head", command="check", simulated="false", verdict="fail"}
        values: 1 1
      - series: gpubw_node_health{instance="head", command="check", simulated="false", node="a", verdict="fail"}
        values: 1 1
      - series: gpubw_findings{instance="head", command="check", simulated="false", severity="fail", code="slow", node="a", place="a/gpu1"}
        values: 1 1
      - series: gpubw_node_health{instance="head", command="check", simulated="false", node="b", verdict="fail"}
        values: 1 1
      - series: gpubw_node_health{instance="head", command="check", simulated="false", node="c", verdict="unknown"}
        values: 1 1
      - series: gpubw_node_health{instance="head", command="check", simulated="false", node="d", verdict="unknown"}
        values: 0 0
      - series: gpubw_unchecked{instance="head", command="check", simulated="false", node="c", what="host-link", inconclusive="true"}
        values: 1 1
      - series: gpubw_unchecked{instance="head", command="check", simulated="false", node="d", what="link-state", inconclusive="false"}
        values: 1 1
      - series: gpubw_health{instance="e", command="check", simulated="false", verdict="unknown"}
        values: 1 1
      - series: gpubw_node_health{instance="e", command="check", simulated="false", node="e", verdict="unknown"}
        values: 1 1
    alert_rule_test:
      - eval_time: 1h
        alertname: GpubwMeasurementFailed
        exp_alerts:
          - exp_labels: {instance: head, node: b, command: check, simulated: "false", verdict: fail, severity: critical}
            exp_annotations: {summary: a measurement failed on b}
      - eval_time: 1h
        alertname: GpubwInconclusive
        exp_alerts:
          - exp_labels: {instance: head, node: c, command: check, simulated: "false", verdict: unknown, severity: warning}
            exp_annotations: {summary: the check on c could not vouch for every GPU}
          - exp_labels: {instance: e, node: e, command: check, simulated: "false", verdict: unknown, severity: warning}
            exp_annotations: {summary: the check on e could not vouch for every GPU}
      - eval_time: 1h
        alertname: GpubwUnchecked
        exp_alerts:
          - exp_labels: {instance: head, node: d, command: check, simulated: "false", what: link-state, inconclusive: "false", severity: info}
            exp_annotations: {summary: the check on d does not cover link-state}

  - name: a node is held against its own past
    interval: 1h
    input_series:
      - series: gpubw_node_gpus{instance="a", node="a", command="check", simulated="false", state="used"}
        values: 8 8 8 7
      - series: gpubw_bandwidth_bytes_per_second{instance="a", node="a", simulated="false", test="host_to_device_memcpy_ce", engine="ce", dst="a/gpu0", size_bytes="536870912"}
        values: 55e9 55e9 51e9 45e9
      - series: gpubw_bandwidth_bytes_per_second{instance="a", node="a", simulated="false", test="host_to_device_memcpy_ce", engine="ce", dst="a/gpu0", size_bytes="4096"}
        values: 2e9 2e9 2e9 1e9
      - series: gpubw_bandwidth_bytes_per_second{instance="a", node="a", simulated="false", test="host_to_all_memcpy_ce", engine="ce", dst="a/gpu0", size_bytes="536870912"}
        values: 50e9 50e9 50e9 34e9
    alert_rule_test:
      - eval_time: 2h
        alertname: GpubwGPUMissing
      - eval_time: 3h
        alertname: GpubwGPUMissing
        exp_alerts:
          - exp_labels: {instance: a, node: a, command: check, simulated: "false", severity: warning}
            exp_annotations: {summary: "a found 7 GPUs, fewer than earlier this week"}
      - eval_time: 2h
        alertname: GpubwBandwidthDropped
      - eval_time: 3h
        alertname: GpubwBandwidthDropped
        exp_alerts:
          - exp_labels: {instance: a, node: a, test: host_to_device_memcpy_ce, severity: warning}
            exp_annotations: {summary: host_to_device_memcpy_ce on a is more than a tenth below its weekly median}

  - name: an old result goes stale
    interval: 1h
    input_series:
      - series: gpubw_run_start_timestamp_seconds{instance="a", command="check", simulated="false"}
        values: 0+0x30
    alert_rule_test:
      - eval_time: 25h
        alertname: GpubwStale
      - eval_time: 27h
        alertname: GpubwStale
        exp_alerts:
          - exp_labels: {instance: a, command: check, simulated: "false", severity: warning}
            exp_annotations: {summary: the last check on a is more than a day old}

  - name: a NIC goes down or slows
    interval: 1h
    input_series:
      - series: gpubw_nic_rate_bytes_per_second{node="a", name="halved", command="check", simulated="false"}
        values: 50e9 50e9 25e9
      - series: gpubw_nic_rate_bytes_per_second{node="a", name="healthy", command="check", simulated="false"}
        values: 50e9 50e9 50e9
      - series: gpubw_nic_rate_bytes_per_second{node="a", name="unplugged", command="check", simulated="false"}
        values: 50e9 50e9 stale
      - series: gpubw_nic_up{node="a", name="unplugged", command="check", simulated="false"}
        values: 1 1 0
      - series: gpubw_nic_up{node="a", name="unused", command="check", simulated="false"}
        values: 0 0 0
    alert_rule_test:
      - eval_time: 2h
        alertname: GpubwNICDegraded
        exp_alerts:
          - exp_labels: {severity: warning, node: a, name: halved, command: check, simulated: "false"}
            exp_annotations: {summary: "halved on a is down, or slower than earlier this week"}
          - exp_labels: {severity: warning, node: a, name: unplugged, command: check, simulated: "false"}
            exp_annotations: {summary: "unplugged on a is down, or slower than earlier this week"}
