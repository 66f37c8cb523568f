# Prometheus alert rules for hubkeeper, in the order of the runbook's questions. Name the scrape job "hubkeeper".
# Runbook links are relative to this file.
groups:
  - name: hubkeeper
    rules:
      # 1. Loops, PostgreSQL and the runner
      - alert: HubkeeperDown
        expr: up{job="hubkeeper"} == 0 or absent(up{job="hubkeeper"})
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "hubkeeper does not answer scrapes."
          runbook_url: ../docs/runbook.md#hubkeeperdown

      - alert: HubkeeperHostLost
        expr: max by (job) (hubkeeper_hosts{state="lost"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A supervisor has stopped beating, and did not say goodbye."
          runbook_url: ../docs/runbook.md#hubkeeperhostlost

      - alert: HubkeeperPostgresDown
        expr: hubkeeper_dependency_up{dependency="postgres"} == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "PostgreSQL does not answer, so messages are refused."
          runbook_url: ../docs/runbook.md#hubkeeperpostgresdown

      - alert: HubkeeperDatabaseUnreadable
        expr: hubkeeper_database_read_ok == 0 unless on (job, instance) hubkeeper_dependency_up{dependency="postgres"} == 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "PostgreSQL answers but cannot be read, so a silent hub would go unseen."
          runbook_url: ../docs/runbook.md#hubkeeperdatabaseunreadable

      - alert: HubkeeperRunnerDown
        expr: hubkeeper_dependency_up{dependency="runner"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "Docker, the cluster's API server or the agent image is gone, so no container can start."
          runbook_url: ../docs/runbook.md#hubkeeperrunnerdown

      - alert: HubkeeperStorageDown
        expr: hubkeeper_dependency_up{dependency="storage"} == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "A host cannot see the data directory, so it runs no agent."
          runbook_url: ../docs/runbook.md#hubkeeperstoragedown

      - alert: HubkeeperLoopStale
        expr: hubkeeper_loop_stale == 1 unless on (job, instance) hubkeeper_dependency_up{dependency="postgres"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "The {{ $labels.loop }} loop has stopped making progress."
          runbook_url: ../docs/runbook.md#hubkeeperloopstale

      # 2. Arrival
      - alert: HubkeeperChannelDeaf
        expr: max by (job, channel) (hubkeeper_channel_silent_seconds) > 300 unless on (job, channel) hubkeeper_channel_failing == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "Nothing has been heard from {{ $labels.channel }} for {{ $value | humanizeDuration }}."
          runbook_url: ../docs/runbook.md#hubkeeperchanneldeaf

      # Two pollers take turns, so a conflict comes and goes. A single one, as at a restart, has left the window in time.
      - alert: HubkeeperChannelConflict
        expr: max by (job, channel) (max_over_time(hubkeeper_channel_failing{class="conflict"}[3m])) == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Something else takes the messages of the {{ $labels.channel }} bot."
          runbook_url: ../docs/runbook.md#hubkeeperchannelconflict

      - alert: HubkeeperChannelRevoked
        expr: max by (job, channel) (hubkeeper_channel_failing{class="revoked"}) == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.channel }} refuses the bot's token."
          runbook_url: ../docs/runbook.md#hubkeeperchannelrevoked

      - alert: HubkeeperChannelGap
        expr: max by (job, channel) (hubkeeper_channel_gap) == 1
        labels: {severity: warning}
        annotations:
          summary: "Messages from {{ $labels.channel }} may have been missed."
          runbook_url: ../docs/runbook.md#hubkeeperchannelgap

      - alert: HubkeeperScheduleHalted
        expr: max by (job) (hubkeeper_schedules_halted) > 0
        labels: {severity: warning}
        annotations:
          summary: "A schedule has paused itself, and no longer runs."
          runbook_url: ../docs/runbook.md#hubkeeperschedulehalted

      # 3. Who is waiting
      - alert: HubkeeperSilent
        expr: max by (job) (hubkeeper_oldest_stalled_seconds) > 600 unless on (job) min by (job) (hubkeeper_draining) == 1
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "A message has waited {{ $value | humanizeDuration }} with no progress."
          runbook_url: ../docs/runbook.md#hubkeepersilent

      - alert: HubkeeperTurnLimit
        expr: sum by (job, instance) (increase(hubkeeper_stops_total{reason="turn_limit"}[15m])) > 0
        labels: {severity: page}
        annotations:
          summary: "A turn was stopped at the turn limit, and its message failed."
          runbook_url: ../docs/runbook.md#hubkeeperturnlimit

      - alert: HubkeeperLeftPaused
        expr: max by (job) (hubkeeper_oldest_paused_seconds) > 3600
        labels: {severity: warning}
        annotations:
          summary: "A paused conversation has had mail waiting for over an hour."
          runbook_url: ../docs/runbook.md#hubkeeperleftpaused

      - alert: HubkeeperLeftDraining
        expr: hubkeeper_draining == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A host has been draining for an hour."
          runbook_url: ../docs/runbook.md#hubkeeperleftdraining

      # 4. Starts and ownership
      - alert: HubkeeperStartsFailing
        expr: sum by (job, instance) (increase(hubkeeper_setbacks_total{cause=~"engine_down|image_missing|shim_unusable|start_refused|unschedulable|over_quota|network_open|start_deadline|host_fault|disk_full"}[10m])) >= 3
        labels: {severity: page}
        annotations:
          summary: "Containers keep failing to start."
          runbook_url: ../docs/runbook.md#hubkeeperstartsfailing

      - alert: HubkeeperOrphans
        expr: hubkeeper_orphans > 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "A container with no owner cannot be removed."
          runbook_url: ../docs/runbook.md#hubkeeperorphans

      # 5. Hung runs
      - alert: HubkeeperNearDeadline
        expr: hubkeeper_deadline_used_ratio > 0.8
        labels: {severity: warning}
        annotations:
          summary: "A run has used most of its time, in the phase {{ $labels.phase }}."
          runbook_url: ../docs/runbook.md#hubkeeperneardeadline

      # 6. Kills
      - alert: HubkeeperKilledTwice
        expr: max by (job) (hubkeeper_turns_killed_twice) > 0
        labels: {severity: page}
        annotations:
          summary: "The same message has lost its container twice."
          runbook_url: ../docs/runbook.md#hubkeeperkilledtwice

      - alert: HubkeeperOutOfMemory
        expr: sum by (job, instance) (increase(hubkeeper_stops_total{reason="out_of_memory"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A container ran out of memory."
          runbook_url: ../docs/runbook.md#hubkeeperoutofmemory

      # 7. Rotation
      - alert: HubkeeperRotationFailed
        expr: sum by (job, instance) (increase(hubkeeper_rotation_failures_total{reason!="archive"}[15m])) > 0
        labels: {severity: page}
        annotations:
          summary: "A session could not be rotated."
          runbook_url: ../docs/runbook.md#hubkeeperrotationfailed

      - alert: HubkeeperRescues
        expr: sum by (job) (increase(hubkeeper_rotations_total{reason=~"missing|poisoned|slow"}[1h])) >= 3
        labels: {severity: page}
        annotations:
          summary: "Three sessions or more needed a rescue within an hour."
          runbook_url: ../docs/runbook.md#hubkeeperrescues

      - alert: HubkeeperArchiveFailing
        expr: max by (job) (hubkeeper_archives_failing) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A rotated transcript cannot be compressed."
          runbook_url: ../docs/runbook.md#hubkeeperarchivefailing

      # 8. The provider and the budget
      - alert: HubkeeperKeyRefused
        expr: max by (job, agent) (hubkeeper_breaker_open) == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "The model API refuses the key or the billing of the agent {{ $labels.agent }}."
          runbook_url: ../docs/runbook.md#hubkeeperkeyrefused

      - alert: HubkeeperProviderErrors
        expr: sum by (job, class) (increase(hubkeeper_provider_errors_total{class=~"rate_limited|unavailable"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Model requests keep failing as {{ $labels.class }}."
          runbook_url: ../docs/runbook.md#hubkeeperprovidererrors

      - alert: HubkeeperBudgetLow
        expr: max by (job, agent) (hubkeeper_budget_used_ratio) >= 0.8
        labels: {severity: warning}
        annotations:
          summary: "The agent {{ $labels.agent }} has used {{ $value | humanizePercentage }} of its daily budget."
          runbook_url: ../docs/runbook.md#hubkeeperbudgetlow

      # 9. Replies
      - alert: HubkeeperNoReplies
        expr: sum by (job) (increase(hubkeeper_turns_total{outcome=~"empty|failed"}[1h])) >= 3
        labels: {severity: warning}
        annotations:
          summary: "Three turns or more ended without a reply within an hour."
          runbook_url: ../docs/runbook.md#hubkeepernoreplies

      - alert: HubkeeperOutboxStuck
        expr: max by (job) (hubkeeper_outbox_oldest_seconds) > 600
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "A post has waited {{ $value | humanizeDuration }} to reach its channel."
          runbook_url: ../docs/runbook.md#hubkeeperoutboxstuck

      - alert: HubkeeperDeadLetters
        expr: max by (job) (hubkeeper_dead_letters) > 0
        labels: {severity: warning}
        annotations:
          summary: "A post was given up, and did not reach its channel."
          runbook_url: ../docs/runbook.md#hubkeeperdeadletters

      # 10. Disk and restarts
      - alert: HubkeeperDiskLow
        expr: hubkeeper_disk_free_bytes < hubkeeper_disk_floor_bytes
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "The data directory has only {{ $value | humanize1024 }}B free."
          runbook_url: ../docs/runbook.md#hubkeeperdisklow

      - alert: HubkeeperRestarting
        expr: changes(hubkeeper_start_timestamp_seconds[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "hubkeeper keeps restarting."
          runbook_url: ../docs/runbook.md#hubkeeperrestarting
