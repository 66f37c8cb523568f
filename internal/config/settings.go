package config

import (
	"slices"
	"time"

	"hubkeeper/provider"
)

const fileSuffix = "_FILE"

// setting is one variable. Both loading and docs/configuration.md come from this table.
type setting struct {
	name  string
	value value
	// fallback is the default. With derive, which computes it, fallback only describes it.
	fallback string
	derive   func(Environment) string
	// secret values are never echoed, and may come from a file.
	secret bool
	// lenient settings fall back to their default with a warning, instead of stopping start-up.
	lenient bool
	// client settings are those that commands need to find the daemon.
	client bool
	help   string
}

func settings(c *Config) []setting {
	return slices.Concat([]setting{
		{
			name: "ANTHROPIC_API_KEY", value: token(&c.AnthropicAPIKey), secret: true,
			help: "The key that the gateway adds to Claude's model requests. It never enters a container.",
		},
		{
			name: "ANTHROPIC_AUTH_TOKEN", value: token(&c.AnthropicAuthToken), secret: true,
			help: "A bearer token, for a model proxy that takes one instead of a key.",
		},
		{
			name: "ANTHROPIC_BASE_URL", value: webAddress(&c.AnthropicBaseURL), fallback: "https://api.anthropic.com",
			help: "Where the gateway sends Claude's model requests.",
		},
		{name: "OPENAI_API_KEY", value: token(&c.OpenAIAPIKey), secret: true, help: "The key that the gateway adds to Codex's model requests."},
		{
			name: "OPENAI_BASE_URL", value: webAddress(&c.OpenAIBaseURL), fallback: "https://api.openai.com/v1",
			help: "Where the gateway sends Codex's model requests. It adds `/responses`.",
		},
		{
			name: "HUBKEEPER_PROVIDER", value: oneOf(&c.Provider, provider.Claude, provider.Codex), derive: defaultProvider,
			fallback: "`claude`, or `codex` if only it has a key",
			help:     "The default agent's CLI. After a change, each of its conversations is rotated at its next turn.",
		},
		{name: "HUBKEEPER_MODEL", value: token(&c.Model), help: "The model, for agents of `HUBKEEPER_PROVIDER`. Unset, the CLI chooses."},
		{name: "HUBKEEPER_INSTRUCTIONS", value: text(&c.Instructions), help: "Added to the agent's system prompt."},
		{
			name: "CLAUDE_TRANSCRIPT_ROTATE_BYTES", value: size(&c.RotateBytes), fallback: "12MiB", lenient: true,
			help: "A session larger than this is rotated.",
		},
		{
			name: "CLAUDE_TRANSCRIPT_ROTATE_AGE_DAYS", value: days(&c.RotateAge), fallback: "14", lenient: true,
			help: "A session older than this is rotated. 0 or less turns the age cap off.",
		},
		{
			name: "HUBKEEPER_ARCHIVE_RETENTION_DAYS", value: days(&c.ArchiveRetention),
			help: "Compressed originals older than this are pruned; their summaries stay. Unset or 0, nothing is ever deleted.",
		},
		{
			name: "HUBKEEPER_IDLE_CEILING", value: duration(&c.IdleCeiling, time.Millisecond), fallback: "30m",
			help: "A container is stopped after this long idle, or this long in a turn with no progress.",
		},
		{
			name: "HUBKEEPER_START_DEADLINE", value: duration(&c.StartDeadline, time.Millisecond), fallback: "90s",
			help: "The time from a wake to the first model request.",
		},
		{
			name: "HUBKEEPER_TURN_LIMIT", value: duration(&c.TurnLimit, time.Millisecond), fallback: "4h",
			help: "The longest turn, whatever its progress.",
		},
		{
			name: "HUBKEEPER_OUTAGE_LIMIT", value: duration(&c.OutageLimit, time.Millisecond), fallback: "24h",
			help: "How long a turn is retried through an outage before it fails.",
		},
		{
			name: "HUBKEEPER_DRAIN_TIMEOUT", value: duration(&c.DrainTimeout, 0), fallback: "60s",
			help: "How long running turns get after SIGTERM. The rest go on at the next start.",
		},
		{
			name: "HUBKEEPER_DATA_DIR", value: folder(&c.DataDir), derive: defaultDataDir, client: true,
			fallback: "`/var/lib/hubkeeper` as root, else `$XDG_STATE_HOME/hubkeeper`",
			help:     "Workspaces, transcripts, archives and the private database. The engine must see it at this path.",
		},
		{
			name: "HUBKEEPER_RUN_DIR", value: folder(&c.RunDir), derive: defaultRunDir, client: true,
			fallback: "`/run/hubkeeper` as root, else `$XDG_RUNTIME_DIR/hubkeeper`",
			help:     "Sockets and locks, local to the host. The engine must see it at this path.",
		},
		{
			name: "DATABASE_URL", value: text(&c.DatabaseURL), secret: true,
			help: "A PostgreSQL connection string. Unset, `serve` runs a private server in the data directory.",
		},
		{
			name: "HUBKEEPER_POSTGRES_BIN", value: folder(&c.PostgresBin),
			help: "Where the private server's `initdb` and `postgres` are. Unset: `PATH`, then `/usr/lib/postgresql/*/bin`.",
		},
		{
			name: "HUBKEEPER_LISTEN", value: hostPort(&c.Listen), fallback: "127.0.0.1:8420", client: true,
			help: "Where the API listens, and where commands look for it.",
		},
		{
			name: "HUBKEEPER_ADVERTISE", value: reachable(&c.Advertise),
			help: "Where other hosts reach this one's API, to pass a `shell` on. Unset, it follows from `HUBKEEPER_LISTEN`.",
		},
		{
			name: "HUBKEEPER_API_TOKEN", value: token(&c.APIToken), secret: true, client: true,
			help: "The API's bearer token. Unset, the first start makes one in `api-token` in the data directory, mode 0600.",
		},
		{
			name: "HUBKEEPER_READ_TOKEN", value: token(&c.ReadToken), secret: true,
			help: "A second token, for the API and the console, that can look but not act. It must differ from the first.",
		},
		{
			name: "HUBKEEPER_DAILY_BUDGET_USD", value: amount(&c.DailyBudget),
			help: "What the agent may spend in a UTC day. Past it, messages wait. Unset, there is no budget.",
		},
		{name: "HUBKEEPER_PRICES", value: file(&c.PricesFile), help: "A JSON file of model prices, on top of the built-in ones."},
		{
			name: "HUBKEEPER_EVENT_RETENTION_DAYS", value: days(&c.EventRetention), fallback: "30",
			help: "How long events, and the records and logs of runs, are kept. 0 keeps them for ever.",
		},
		{
			name: "HUBKEEPER_DISK_FLOOR", value: size(&c.DiskFloor), fallback: "1GiB",
			help: "With less than this free in the data directory, `status`, `doctor` and an alert say so.",
		},
		{
			name: "HUBKEEPER_RUNNER", value: oneOf(&c.Runner, RunnerDocker, RunnerKubernetes, RunnerProcess), fallback: string(RunnerDocker),
			help: "`kubernetes` runs each CLI in a pod. `process` runs it from `PATH` with no container, and isolates nothing.",
		},
		{name: "DOCKER_HOST", value: token(&c.DockerHost), help: "The Docker engine, on this machine. Unset, Docker's default socket."},
		{
			name: "HUBKEEPER_IMAGE", value: token(&c.Image), fallback: "hubkeeper-agent:latest",
			help: "The agent image, and the tag that `image build` gives it.",
		},
		{
			name: "HUBKEEPER_MAX_CONTAINERS", value: count(&c.MaxContainers), derive: defaultMaxContainers,
			fallback: "one per GiB of RAM, at least 2",
			help:     "Live containers on this host. At the limit, the longest-idle one gives way.",
		},
		{name: "HUBKEEPER_MEMORY_LIMIT", value: size(&c.MemoryLimit), fallback: "4GiB", help: "Memory per container."},
		{name: "HUBKEEPER_PIDS_LIMIT", value: count(&c.PidsLimit), fallback: "2048", help: "Processes and threads per container."},
		{
			name: "HUBKEEPER_HOST_ID", value: label(&c.HostID), derive: defaultHostID, fallback: "a hash of the machine id",
			help: "This host's name in leases and container labels. A second machine with the same one is refused.",
		},
		{
			name: "HUBKEEPER_LEASE", value: duration(&c.Lease, time.Second), fallback: "15s",
			help: "A supervisor that cannot reach the database stops its agents within this time.",
		},
		{
			name: "HUBKEEPER_LOG_LEVEL", value: logLevel(&c.LogLevel), fallback: "info",
			help: "Only `debug` can show what agents and the database print.",
		},
	}, channelSettings(&c.Channels), clusterSettings(&c.Cluster))
}

func defaultProvider(env Environment) string {
	if env.HasKey(provider.Codex) && !env.HasKey(provider.Claude) {
		return string(provider.Codex)
	}
	return string(provider.Claude)
}
