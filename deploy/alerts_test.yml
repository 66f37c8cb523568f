# Run with `promtool test rules alerts_test.yml`. Each check lists every alert that fires, so it also shows that no other does.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a long turn that makes progress, routine stops and a short pause raise nothing
    interval: 1m
    input_series:
      - &up {series: 'up{job="hubkeeper", instance="a"}', values: 1x70}
      - {series: 'hubkeeper_oldest_unanswered_seconds{job="hubkeeper", instance="a"}', values: 0+60x60}
      - {series: 'hubkeeper_oldest_stalled_seconds{job="hubkeeper", instance="a"}', values: 5x60}
      - {series: 'hubkeeper_oldest_paused_seconds{job="hubkeeper", instance="a"}', values: 0+30x60}
      - {series: 'hubkeeper_draining{job="hubkeeper", instance="a"}', values: 0x60}
      - {series: 'hubkeeper_stops_total{job="hubkeeper", instance="a", reason="idle"}', values: 0+5x60}
      - {series: 'hubkeeper_stops_total{job="hubkeeper", instance="a", reason="gave_way"}', values: 0+5x60}
      - {series: 'hubkeeper_stops_total{job="hubkeeper", instance="a", reason="rotation"}', values: 0+1x60}
      - {series: 'hubkeeper_rotations_total{job="hubkeeper", instance="a", reason="size"}', values: 0+1x60}
      - {series: 'hubkeeper_turns_total{job="hubkeeper", instance="a", outcome="answered"}', values: 0+9x60}
    promql_expr_test:
      - {expr: &firing 'count by (alertname, severity) (ALERTS{alertstate="firing"})', eval_time: 60m, exp_samples: []}

  - name: the daemon stops answering
    interval: 1m
    input_series:
      - {series: 'up{job="hubkeeper", instance="a"}', values: 1x4 0x9}
    promql_expr_test:
      - {expr: *firing, eval_time: 6m, exp_samples: []}
      - {expr: *firing, eval_time: 8m, exp_samples: [{labels: '{alertname="HubkeeperDown", severity="page"}', value: 1}]}

  - name: a host is lost, and stays so
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_hosts{job="hubkeeper", instance="a", state="serving"}', values: 2x4 1x9}
      - {series: 'hubkeeper_hosts{job="hubkeeper", instance="a", state="lost"}', values: 0x4 1x9}
    promql_expr_test:
      - {expr: *firing, eval_time: 6m, exp_samples: []}
      - {expr: *firing, eval_time: 8m, exp_samples: [{labels: '{alertname="HubkeeperHostLost", severity="warning"}', value: 1}]}

  - name: a host loses sight of the data directory
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_dependency_up{job="hubkeeper", instance="a", dependency="storage"}', values: 1x4 0x9}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - {expr: *firing, eval_time: 7m, exp_samples: [{labels: '{alertname="HubkeeperStorageDown", severity="page"}', value: 1}]}

  - name: the scrape job is missing
    interval: 1m
    input_series: []
    promql_expr_test:
      - {expr: *firing, eval_time: 3m, exp_samples: [{labels: '{alertname="HubkeeperDown", severity="page"}', value: 1}]}

  - name: PostgreSQL down pages once, not for each loop that it stalls
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_dependency_up{job="hubkeeper", instance="a", dependency="postgres"}', values: 1x4 0x20}
      - {series: 'hubkeeper_database_read_ok{job="hubkeeper", instance="a"}', values: 1x4 0x20}
      - {series: 'hubkeeper_loop_stale{job="hubkeeper", instance="a", loop="poll"}', values: 0x4 1x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HubkeeperPostgresDown", severity="page"}', value: 1}]}

  - name: PostgreSQL answers pings but no query
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_dependency_up{job="hubkeeper", instance="a", dependency="postgres"}', values: 1x20}
      - {series: 'hubkeeper_database_read_ok{job="hubkeeper", instance="a"}', values: 1x4 0x15}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="HubkeeperDatabaseUnreadable", severity="page"}', value: 1}]}

  - name: Docker goes away and comes back
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_dependency_up{job="hubkeeper", instance="a", dependency="runner"}', values: 1x4 0x4 1x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 6m, exp_samples: []}
      - {expr: *firing, eval_time: 8m, exp_samples: [{labels: '{alertname="HubkeeperRunnerDown", severity="page"}', value: 1}]}
      - {expr: *firing, eval_time: 11m, exp_samples: []}

  - name: a loop stalls
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_dependency_up{job="hubkeeper", instance="a", dependency="postgres"}', values: 1x20}
      - {series: 'hubkeeper_loop_stale{job="hubkeeper", instance="a", loop="poll"}', values: 0x4 1x9}
    promql_expr_test:
      - {expr: *firing, eval_time: 6m, exp_samples: []}
      - {expr: *firing, eval_time: 8m, exp_samples: [{labels: '{alertname="HubkeeperLoopStale", severity="page"}', value: 1}]}

  - name: a hub goes silent, with one of two hosts draining
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_oldest_stalled_seconds{job="hubkeeper", instance="a"}', values: 0+60x20}
      - {series: 'hubkeeper_draining{job="hubkeeper", instance="a"}', values: 1x20}
      - {series: 'hubkeeper_oldest_stalled_seconds{job="hubkeeper", instance="b"}', values: 0+60x20}
      - {series: 'hubkeeper_draining{job="hubkeeper", instance="b"}', values: 0x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 12m, exp_samples: []}
      - {expr: *firing, eval_time: 14m, exp_samples: [{labels: '{alertname="HubkeeperSilent", severity="page"}', value: 1}]}

  - name: a drain of every host is no silent hub, but is not forgotten
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_oldest_stalled_seconds{job="hubkeeper", instance="a"}', values: 0+60x70}
      - {series: 'hubkeeper_draining{job="hubkeeper", instance="a"}', values: 1x70}
    promql_expr_test:
      - {expr: *firing, eval_time: 50m, exp_samples: []}
      - {expr: *firing, eval_time: 61m, exp_samples: [{labels: '{alertname="HubkeeperLeftDraining", severity="warning"}', value: 1}]}

  - name: a turn reaches its limit
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_stops_total{job="hubkeeper", instance="a", reason="turn_limit"}', values: 0x4 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="HubkeeperTurnLimit", severity="page"}', value: 1}]}
      - {expr: *firing, eval_time: 25m, exp_samples: []}

  - name: a pause is forgotten
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_oldest_paused_seconds{job="hubkeeper", instance="a"}', values: 0+60x70}
    promql_expr_test:
      - {expr: *firing, eval_time: 59m, exp_samples: []}
      - {expr: *firing, eval_time: 62m, exp_samples: [{labels: '{alertname="HubkeeperLeftPaused", severity="warning"}', value: 1}]}

  - name: a third start fails
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_setbacks_total{job="hubkeeper", instance="a", cause="start_refused"}', values: 0x10 1 2 2 3 3}
      - {series: 'hubkeeper_setbacks_total{job="hubkeeper", instance="a", cause="rate_limited"}', values: 0+1x15}
    promql_expr_test:
      - {expr: *firing, eval_time: 13m, exp_samples: []}
      - {expr: *firing, eval_time: 15m, exp_samples: [{labels: '{alertname="HubkeeperStartsFailing", severity="page"}', value: 1}]}

  - name: a cluster refuses three starts, each for its own cause
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_setbacks_total{job="hubkeeper", instance="a", cause="unschedulable"}', values: 0x10 1x4}
      - {series: 'hubkeeper_setbacks_total{job="hubkeeper", instance="a", cause="over_quota"}', values: 0x11 1x3}
      - {series: 'hubkeeper_setbacks_total{job="hubkeeper", instance="a", cause="network_open"}', values: 0x13 1x1}
    promql_expr_test:
      - {expr: *firing, eval_time: 13m, exp_samples: []}
      - {expr: *firing, eval_time: 15m, exp_samples: [{labels: '{alertname="HubkeeperStartsFailing", severity="page"}', value: 1}]}

  - name: an orphan survives its sweeps
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_orphans{job="hubkeeper", instance="a"}', values: 0 1 0 0 1x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="HubkeeperOrphans", severity="page"}', value: 1}]}

  - name: a tool nears its deadline
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_deadline_used_ratio{job="hubkeeper", instance="a", phase="tool"}', values: 0+0.1x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 7m, exp_samples: []}
      - {expr: *firing, eval_time: 9m, exp_samples: [{labels: '{alertname="HubkeeperNearDeadline", severity="warning"}', value: 1}]}

  - name: one kill is retried quietly, and the second pages
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_stops_total{job="hubkeeper", instance="a", reason="silent"}', values: 0 1 1 2 2}
      - {series: 'hubkeeper_turns_killed_twice{job="hubkeeper", instance="a"}', values: 0 0 0 1 1}
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: []}
      - {expr: *firing, eval_time: 4m, exp_samples: [{labels: '{alertname="HubkeeperKilledTwice", severity="page"}', value: 1}]}

  - name: a container runs out of memory
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_stops_total{job="hubkeeper", instance="a", reason="out_of_memory"}', values: 0x4 1x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="HubkeeperOutOfMemory", severity="warning"}', value: 1}]}

  - name: a rotation fails
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_rotation_failures_total{job="hubkeeper", instance="a", reason="size"}', values: 0x4 1x5}
      - {series: 'hubkeeper_rotation_failures_total{job="hubkeeper", instance="a", reason="archive"}', values: 0+1x9}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="HubkeeperRotationFailed", severity="page"}', value: 1}]}

  - name: a third session is rescued
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_rotations_total{job="hubkeeper", instance="a", reason="poisoned"}', values: 0x60 1 2 2 2 2}
      - {series: 'hubkeeper_rotations_total{job="hubkeeper", instance="a", reason="slow"}', values: 0x63 1 1}
    promql_expr_test:
      - {expr: *firing, eval_time: 63m, exp_samples: []}
      - {expr: *firing, eval_time: 65m, exp_samples: [{labels: '{alertname="HubkeeperRescues", severity="page"}', value: 1}]}

  - name: an archive keeps failing
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_archives_failing{job="hubkeeper", instance="a"}', values: 1x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 29m, exp_samples: []}
      - {expr: *firing, eval_time: 31m, exp_samples: [{labels: '{alertname="HubkeeperArchiveFailing", severity="warning"}', value: 1}]}

  - name: the breaker opens and closes
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_breaker_open{job="hubkeeper", instance="a", agent="default"}', values: 0x4 1x4 0x4}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - {expr: *firing, eval_time: 7m, exp_samples: [{labels: '{alertname="HubkeeperKeyRefused", severity="page"}', value: 1}]}
      - {expr: *firing, eval_time: 11m, exp_samples: []}

  - name: a burst of rate limits passes, and a lasting one warns
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_provider_errors_total{job="hubkeeper", instance="a", agent="default", class="rate_limited"}', values: 0 9x20 9+1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 17m, exp_samples: []}
      - {expr: *firing, eval_time: 45m, exp_samples: [{labels: '{alertname="HubkeeperProviderErrors", severity="warning"}', value: 1}]}

  - name: the budget runs low
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_budget_used_ratio{job="hubkeeper", instance="a", agent="default"}', values: 0.5 0.79 0.8}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - {expr: *firing, eval_time: 2m, exp_samples: [{labels: '{alertname="HubkeeperBudgetLow", severity="warning"}', value: 1}]}

  - name: turns end without replies
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_turns_total{job="hubkeeper", instance="a", outcome="empty"}', values: 0x60 1 2 2 2 2}
      - {series: 'hubkeeper_turns_total{job="hubkeeper", instance="a", outcome="failed"}', values: 0x63 1 1}
    promql_expr_test:
      - {expr: *firing, eval_time: 63m, exp_samples: []}
      - {expr: *firing, eval_time: 65m, exp_samples: [{labels: '{alertname="HubkeeperNoReplies", severity="warning"}', value: 1}]}

  - name: the disk fills
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_disk_free_bytes{job="hubkeeper", instance="a"}', values: 200x4 99x9}
      - {series: 'hubkeeper_disk_floor_bytes{job="hubkeeper", instance="a"}', values: 100x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 6m, exp_samples: []}
      - {expr: *firing, eval_time: 8m, exp_samples: [{labels: '{alertname="HubkeeperDiskLow", severity="page"}', value: 1}]}

  - name: the daemon keeps restarting
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_start_timestamp_seconds{job="hubkeeper", instance="a"}', values: 0 0 120 120 240 240 360}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="HubkeeperRestarting", severity="warning"}', value: 1}]}

  - name: a channel goes deaf
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_channel_silent_seconds{job="hubkeeper", instance="a", channel="telegram"}', values: 0+60x15}
      - {series: 'hubkeeper_channel_failing{job="hubkeeper", instance="a", channel="telegram", class="revoked"}', values: 0x15}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - {expr: *firing, eval_time: 8m, exp_samples: [{labels: '{alertname="HubkeeperChannelDeaf", severity="page"}', value: 1}]}

  - name: a revoked token pages once, not also as deafness
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_channel_silent_seconds{job="hubkeeper", instance="a", channel="telegram"}', values: 0+60x15}
      - {series: 'hubkeeper_channel_failing{job="hubkeeper", instance="a", channel="telegram", class="revoked"}', values: 0 1x14}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - {expr: *firing, eval_time: 10m, exp_samples: [{labels: '{alertname="HubkeeperChannelRevoked", severity="page"}', value: 1}]}

  - name: a conflict pages when it keeps coming back, and not when it is over at once
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_channel_failing{job="hubkeeper", instance="a", channel="telegram", class="conflict"}', values: 0 1 0x7 1 0 1 0 1 0 1 0}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 7m, exp_samples: []}
      - {expr: *firing, eval_time: 16m, exp_samples: [{labels: '{alertname="HubkeeperChannelConflict", severity="page"}', value: 1}]}

  - name: a channel has a gap, and later a schedule pauses itself
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_channel_gap{job="hubkeeper", instance="a", channel="slack"}', values: 0 0 1 1 0 0 0}
      - {series: 'hubkeeper_schedules_halted{job="hubkeeper", instance="a"}', values: 0 0 0 0 2 2 0}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - {expr: *firing, eval_time: 3m, exp_samples: [{labels: '{alertname="HubkeeperChannelGap", severity="warning"}', value: 1}]}
      - {expr: *firing, eval_time: 5m, exp_samples: [{labels: '{alertname="HubkeeperScheduleHalted", severity="warning"}', value: 1}]}
      - {expr: *firing, eval_time: 6m, exp_samples: []}

  - name: a post waits, and is given up
    interval: 1m
    input_series:
      - *up
      - {series: 'hubkeeper_outbox_oldest_seconds{job="hubkeeper", instance="a"}', values: 0+60x15 0x5}
      - {series: 'hubkeeper_dead_letters{job="hubkeeper", instance="a"}', values: 0x15 1x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 11m, exp_samples: []}
      - {expr: *firing, eval_time: 14m, exp_samples: [{labels: '{alertname="HubkeeperOutboxStuck", severity="page"}', value: 1}]}
      - {expr: *firing, eval_time: 17m, exp_samples: [{labels: '{alertname="HubkeeperDeadLetters", severity="warning"}', value: 1}]}
