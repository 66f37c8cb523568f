-- +goose Up
-- Spend is kept at each grain that it is read at, so that no report adds up many rows.
-- Conversations go by name, with no foreign key: the records outlive them.
CREATE TABLE spend_days (
    day             date NOT NULL, -- UTC
    agent           text COLLATE "C" NOT NULL,
    requests        bigint NOT NULL,
    estimated       bigint NOT NULL, -- requests whose tokens are partly a guess
    input           bigint NOT NULL,
    output          bigint NOT NULL,
    cache_read      bigint NOT NULL,
    cache_write_5m  bigint NOT NULL,
    cache_write_1h  bigint NOT NULL,
    unpriced_tokens bigint NOT NULL,
    cost            bigint NOT NULL, -- in billionths of a dollar, of the tokens that had a price
    reserve         bigint NOT NULL, -- what a budget counts for the others
    last_at         timestamptz NOT NULL,
    PRIMARY KEY (day, agent)
);

CREATE TABLE spend_conversations (conversation text COLLATE "C" PRIMARY KEY, LIKE spend_days);
ALTER TABLE spend_conversations DROP COLUMN day;

CREATE TABLE spend_turns (
    id     bigint GENERATED ALWAYS AS IDENTITY,
    turn   uuid NOT NULL, -- all zeros for what was spent between turns
    models text[] NOT NULL,
    LIKE spend_conversations,
    PRIMARY KEY (conversation, id),
    UNIQUE (conversation, turn)
);

-- Each host's latest batch, so that one whose answer was lost counts once.
CREATE TABLE spend_batches (
    host  text PRIMARY KEY,
    batch uuid NOT NULL
);

-- The breakers that are open. Each host has its own keys.
CREATE TABLE breakers (
    host   text NOT NULL,
    agent  text NOT NULL,
    cause  text NOT NULL,
    detail text NOT NULL,
    since  timestamptz NOT NULL,
    PRIMARY KEY (host, agent)
);
