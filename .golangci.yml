version: "2"

run:
  build-tags: [cluster]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        seams-import-no-service:
          files: ["**/provider/**", "**/runner/**", "**/internal/store/**", "!$test", "!**/runner/runnertest/**"]
          deny:
            - pkg: hubkeeper/pollloop
            - pkg: hubkeeper/rotate
            - pkg: hubkeeper/archive
            - pkg: hubkeeper/hostsweep
            - pkg: hubkeeper/internal/api
            - pkg: hubkeeper/internal/gateway
            - pkg: hubkeeper/internal/daemon
        seams-know-no-store:
          files: ["**/provider/**", "**/runner/**", "**/archive/**", "**/hostsweep/**", "!$test"]
          deny:
            - pkg: hubkeeper/internal/store
        archive-sits-on-provider:
          files: ["**/archive/**", "!$test"]
          deny:
            - pkg: hubkeeper/rotate
            - pkg: hubkeeper/pollloop
            - pkg: hubkeeper/runner
        rotate-sits-below-the-loop:
          files: ["**/rotate/**", "!$test"]
          deny:
            - pkg: hubkeeper/pollloop
            - pkg: hubkeeper/runner
        sweeper-declares-what-it-needs:
          files: ["**/hostsweep/**", "!$test"]
          deny:
            - pkg: hubkeeper/pollloop
            - pkg: hubkeeper/rotate
        only-wiring-picks-implementations:
          files: ["$all", "!$test", "!**/cmd/**", "!**/internal/daemon/**", "!**/internal/bench/**"]
          deny:
            - pkg: hubkeeper/provider/claude
            - pkg: hubkeeper/provider/codex
            - pkg: hubkeeper/runner/docker
            - pkg: hubkeeper/runner/kubernetes
            - pkg: hubkeeper/runner/process
        checker-shares-no-logic:
          files: ["**/internal/chaos/check/**"]
          deny:
            - pkg: hubkeeper/
        one-docker-client:
          files: ["$all", "!**/runner/docker/**"]
          deny:
            - pkg: github.com/docker/docker
        one-kubernetes-client:
          files: ["$all", "!**/runner/kubernetes/**"]
          deny:
            - pkg: k8s.io/
        a-light-kubernetes-client:
          deny:
            - pkg: k8s.io/client-go/kubernetes
              desc: it links every API group into the shim
        sql-lives-in-the-store:
          files: ["$all", "!$test", "!**/internal/store/**", "!**/internal/postgres/**", "!**/internal/testdb/**", "!**/internal/chaos/check/**"]
          deny:
            - pkg: github.com/jackc/pgx
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [hubkeeper]
