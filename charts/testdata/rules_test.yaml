# The clock starts at 0, so a negative timestamp lies that many seconds before it.
rule_files: [../noderota/files/rules.yaml]
evaluation_interval: 5m
tests:
  - name: a node waits for over a week
    interval: 1m
    input_series:
      - {series: 'noderota_waiting_since_timestamp_seconds{node="a"}', values: -604200x20}
      - {series: 'noderota_waiting_since_timestamp_seconds{node="b"}', values: -518400x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: NoderotaRebootPending}
      - eval_time: 15m
        alertname: NoderotaRebootPending
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations:
              summary: a has waited more than 7 days for its reboot
              runbook_url: https://github.com/noderota/noderota/blob/main/docs/runbook.md#noderotarebootpending

  - name: a drain lasts, while another node is idle as long
    interval: 1m
    input_series:
      - {series: 'noderota_state{node="a", state="draining"}', values: 1x60}
      - {series: 'noderota_state{node="b", state="draining"}', values: 0x60}
      - {series: 'noderota_state{node="b", state="idle"}', values: 1x60}
      - {series: 'noderota_state_since_timestamp_seconds{node="a"}', values: 0x60}
      - {series: 'noderota_state_since_timestamp_seconds{node="b"}', values: 0x60}
    alert_rule_test:
      - {eval_time: 25m, alertname: NoderotaDrainStuck}
      - eval_time: 35m
        alertname: NoderotaDrainStuck
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations:
              summary: a has been draining for more than 30 minutes
              runbook_url: https://github.com/noderota/noderota/blob/main/docs/runbook.md#noderotadrainstuck

  - name: only the other agents report a failed node
    interval: 1m
    input_series:
      - {series: 'noderota_failed_node{node="b", failed_node="a"}', values: _x30 1x10 stale}
      - {series: 'noderota_failed_node{node="c", failed_node="a"}', values: _x30 1x10 stale}
    alert_rule_test:
      - {eval_time: 25m, alertname: NoderotaNodeNotBack}
      - eval_time: 35m
        alertname: NoderotaNodeNotBack
        exp_alerts:
          - exp_labels: {severity: critical, node: a}
            exp_annotations:
              summary: a has not come back from its turn
              runbook_url: https://github.com/noderota/noderota/blob/main/docs/runbook.md#noderotanodenotback
      - {eval_time: 45m, alertname: NoderotaNodeNotBack}

  - name: the roll halts
    interval: 1m
    input_series:
      - {series: 'noderota_roll_halted{node="b"}', values: 0x9 1x20}
      - {series: 'noderota_roll_halted{node="c"}', values: 0x9 1x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: NoderotaRollHalted}
      - eval_time: 20m
        alertname: NoderotaRollHalted
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No node takes a turn, because too many have failed
              runbook_url: https://github.com/noderota/noderota/blob/main/docs/runbook.md#noderotarollhalted

  - name: a sentinel survives its reboot
    interval: 1m
    input_series:
      - {series: 'noderota_reboot_loop{node="a"}', values: 0x9 1x20}
      - {series: 'noderota_reboot_loop{node="b"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: NoderotaRebootLoop}
      - eval_time: 20m
        alertname: NoderotaRebootLoop
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations:
              summary: a still asks for a reboot after it has had one
              runbook_url: https://github.com/noderota/noderota/blob/main/docs/runbook.md#noderotarebootloop

  - name: a quorum blocks with a gap, and a window does not count
    interval: 1m
    input_series:
      - {series: 'noderota_blocked{node="a", gate="quorum", subject="deployment/shop/web"}', values: 1x28 stale _x3 1x60}
      - {series: 'noderota_blocked{node="b", gate="window"}', values: 1x90}
    alert_rule_test:
      - {eval_time: 55m, alertname: NoderotaQuorumBlocking}
      - eval_time: 65m
        alertname: NoderotaQuorumBlocking
        exp_alerts:
          - exp_labels: {severity: warning, subject: deployment/shop/web}
            exp_annotations:
              summary: The quorum of deployment/shop/web has held a node back for an hour
              runbook_url: https://github.com/noderota/noderota/blob/main/docs/runbook.md#noderotaquorumblocking

  - name: a pause is forgotten
    interval: 1m
    input_series:
      - {series: 'noderota_paused_since_timestamp_seconds{node="a"}', values: -258600x20}
      - {series: 'noderota_paused_since_timestamp_seconds{node="b"}', values: -258600x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: NoderotaPausedTooLong}
      - eval_time: 15m
        alertname: NoderotaPausedTooLong
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Reboots have been paused for more than 3 days
              runbook_url: https://github.com/noderota/noderota/blob/main/docs/runbook.md#noderotapausedtoolong

  - name: a's agent is down, b's pod is gone, c's node is gone, d never had one, and e is well
    interval: 1m
    input_series:
      - {series: 'up{job="ops/noderota", node="a"}', values: 0x60}
      - {series: 'up{job="ops/noderota-graceful-drain", node="e"}', values: 0x60}
      - {series: 'kube_node_info{node="b"}', values: 1x60}
      - {series: 'kube_node_info{node="c"}', values: 1x4 stale}
      - {series: 'kube_node_info{node="d"}', values: 1x60}
      - {series: 'kube_node_info{node="e"}', values: 1x60}
      - {series: 'noderota_api_reachable{node="b"}', values: 1x4 stale}
      - {series: 'noderota_api_reachable{node="c"}', values: 1x4 stale}
      - {series: 'noderota_api_reachable{node="e"}', values: 1x60}
    alert_rule_test:
      - {eval_time: 25m, alertname: NoderotaAgentMissing}
      - eval_time: 45m
        alertname: NoderotaAgentMissing
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations:
              summary: No agent has answered on a for 30 minutes
              runbook_url: https://github.com/noderota/noderota/blob/main/docs/runbook.md#noderotaagentmissing
          - exp_labels: {severity: warning, node: b}
            exp_annotations:
              summary: No agent has answered on b for 30 minutes
              runbook_url: https://github.com/noderota/noderota/blob/main/docs/runbook.md#noderotaagentmissing

  - name: all agents are gone
    interval: 1m
    input_series:
      - {series: 'noderota_api_reachable{node="a"}', values: 1x4 stale}
    alert_rule_test:
      - {eval_time: 25m, alertname: NoderotaAgentMissing}
      - eval_time: 45m
        alertname: NoderotaAgentMissing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No agent has answered for 30 minutes
              runbook_url: https://github.com/noderota/noderota/blob/main/docs/runbook.md#noderotaagentmissing

  - name: an isolated pod outlives its deadline
    interval: 1m
    input_series:
      - {series: 'noderota_graceful_drain_overdue_pods{pod="x"}', values: 0x9 2x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: NoderotaPodOverdue}
      - eval_time: 20m
        alertname: NoderotaPodOverdue
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Isolated pods still run after their deadline
              runbook_url: https://github.com/noderota/noderota/blob/main/docs/runbook.md#noderotapodoverdue
