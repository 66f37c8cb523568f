-- +goose Up
CREATE TABLE installation (
    id        uuid NOT NULL DEFAULT gen_random_uuid(),
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton)
);
INSERT INTO installation DEFAULT VALUES;

CREATE TABLE conversations (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name       text COLLATE "C" NOT NULL UNIQUE,
    dir        text NOT NULL, -- relative to the data directory
    created_at timestamptz NOT NULL DEFAULT now(),
    active_at  timestamptz NOT NULL DEFAULT now(),

    -- The mailbox. waiting_since is the conversation's place in line, and null when every message has ended.
    last_seq      bigint NOT NULL DEFAULT 0,
    waiting_since timestamptz,
    retry_at      timestamptz NOT NULL DEFAULT '-infinity',

    -- The lease. Every claim raises the epoch, and every write of the owner checks it.
    host        text,
    epoch       bigint NOT NULL DEFAULT 0,
    lease_until timestamptz,
    state       text NOT NULL DEFAULT 'asleep',

    -- The continuation.
    session_id     text NOT NULL DEFAULT '',
    generation     integer NOT NULL DEFAULT 1,
    session_origin text NOT NULL DEFAULT 'new',
    session_turns  integer NOT NULL DEFAULT 0,
    session_since  timestamptz NOT NULL DEFAULT now(),
    restored_bytes bigint NOT NULL DEFAULT 0, -- a restored session's caps count from this size, and from session_since

    -- Names. file_title and file_tag are what the transcript said at names_cursor.
    title           text NOT NULL DEFAULT '',
    generated_title text NOT NULL DEFAULT '',
    tag             text NOT NULL DEFAULT '',
    title_unwritten boolean NOT NULL DEFAULT false,
    tag_unwritten   boolean NOT NULL DEFAULT false,
    file_title      text NOT NULL DEFAULT '',
    file_tag        text NOT NULL DEFAULT '',
    names_cursor    bigint NOT NULL DEFAULT 0,
    names_version   bigint NOT NULL DEFAULT 0
);
CREATE INDEX conversations_waiting ON conversations (waiting_since) WHERE waiting_since IS NOT NULL;
CREATE INDEX conversations_owned ON conversations (host) WHERE host IS NOT NULL;

-- +goose StatementBegin
CREATE FUNCTION hold_lease(conversation bigint, claimed_epoch bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM conversations
    WHERE id = conversation AND epoch = claimed_epoch AND lease_until > clock_timestamp()
    FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RAISE EXCEPTION 'lease lost' USING ERRCODE = 'HK001';
    END IF;
END $$;
-- +goose StatementEnd

-- A turn holds the one ending of all its messages.
CREATE TABLE turns (
    id              uuid PRIMARY KEY,
    conversation_id bigint NOT NULL REFERENCES conversations ON DELETE CASCADE,
    status          text NOT NULL DEFAULT 'running',
    reply           text NOT NULL DEFAULT '',
    error           text NOT NULL DEFAULT '',
    notice          text NOT NULL DEFAULT '',
    prompt_id       uuid NOT NULL, -- the turn's own id, or that of a later "Continue."
    crashes         integer NOT NULL DEFAULT 0,
    stalls          integer NOT NULL DEFAULT 0,
    outage_tries    integer NOT NULL DEFAULT 0,
    outage_since    timestamptz,
    rescue          text NOT NULL DEFAULT '', -- why the session must be rotated before the next try
    rescued         boolean NOT NULL DEFAULT false,
    started_at      timestamptz NOT NULL DEFAULT now(),
    ended_at        timestamptz
);
CREATE UNIQUE INDEX turns_open ON turns (conversation_id) WHERE status = 'running';
CREATE INDEX turns_by_conversation ON turns (conversation_id, started_at);

CREATE TABLE messages (
    id              uuid PRIMARY KEY,
    conversation_id bigint NOT NULL REFERENCES conversations ON DELETE CASCADE,
    seq             bigint NOT NULL,
    idempotency_key text,
    text            text NOT NULL,
    turn_id         uuid REFERENCES turns ON DELETE CASCADE,
    created_at      timestamptz NOT NULL DEFAULT now(),
    UNIQUE (conversation_id, seq)
);
CREATE UNIQUE INDEX messages_idempotency ON messages (conversation_id, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX messages_queued ON messages (conversation_id, seq) WHERE turn_id IS NULL;
CREATE INDEX messages_by_turn ON messages (turn_id) WHERE turn_id IS NOT NULL;

CREATE TABLE runs (
    id              text PRIMARY KEY,
    conversation_id bigint NOT NULL REFERENCES conversations ON DELETE CASCADE,
    host            text NOT NULL,
    started_at      timestamptz NOT NULL DEFAULT now(),
    ended_at        timestamptz,
    stop_reason     text NOT NULL DEFAULT '',
    stop_detail     text NOT NULL DEFAULT ''
);
CREATE UNIQUE INDEX runs_open ON runs (conversation_id) WHERE ended_at IS NULL;
CREATE INDEX runs_by_conversation ON runs (conversation_id, started_at);

-- One row for each generation that has ended, or is about to.
CREATE TABLE rotations (
    conversation_id bigint NOT NULL REFERENCES conversations ON DELETE CASCADE,
    generation      integer NOT NULL,
    session_id      text NOT NULL,
    successor_id    text NOT NULL,
    state           text NOT NULL DEFAULT 'planned',
    reason          text NOT NULL,
    rescue          boolean NOT NULL,
    bytes           bigint NOT NULL,
    title           text NOT NULL,
    tag             text NOT NULL,
    markdown        text NOT NULL DEFAULT '', -- relative to the data directory
    hand_off        text NOT NULL DEFAULT '', -- what the successor was told, in case its transcript is lost
    rotated_at      timestamptz NOT NULL DEFAULT now(),
    sha256          text NOT NULL DEFAULT '', -- of the original; empty if there was none
    side_sha256     text NOT NULL DEFAULT '', -- of the tar of its side files; empty if there were none
    stored_bytes    bigint NOT NULL DEFAULT 0,
    archive_error   text NOT NULL DEFAULT '',
    archive_at      timestamptz NOT NULL DEFAULT now() + interval '2 seconds', -- lets the successor start first
    PRIMARY KEY (conversation_id, generation)
);
CREATE INDEX rotations_unretired ON rotations (archive_at) WHERE state IN ('switched', 'archived');

-- What an operator asked of a conversation. Whichever host owns the conversation carries it out.
CREATE TABLE requests (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    conversation_id bigint NOT NULL REFERENCES conversations ON DELETE CASCADE,
    kind            text NOT NULL,
    argument        text NOT NULL,
    refusal         text NOT NULL DEFAULT '',
    created_at      timestamptz NOT NULL DEFAULT now(),
    done_at         timestamptz
);
CREATE INDEX requests_pending ON requests (conversation_id) WHERE done_at IS NULL;
