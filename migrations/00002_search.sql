-- +goose Up
-- How far the index has followed each generation. Every change raises version, and due_since is null once that is read.
CREATE TABLE search_generations (
    conversation_id bigint NOT NULL REFERENCES conversations ON DELETE CASCADE,
    generation      integer NOT NULL,
    version         bigint NOT NULL DEFAULT 1,
    changed_at      timestamptz NOT NULL DEFAULT now(),
    due_since       timestamptz DEFAULT now(),
    retry_at        timestamptz NOT NULL DEFAULT '-infinity',
    -- The transcript that was last read to its end.
    session_id      text NOT NULL DEFAULT '',
    bytes           bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (conversation_id, generation)
);
CREATE INDEX search_generations_due ON search_generations (due_since) WHERE due_since IS NOT NULL;

-- An entry of a transcript, or one part of a long one. hubkeeper makes the lexemes: no dictionary or locale has a say.
CREATE TABLE search_passages (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    conversation_id bigint NOT NULL REFERENCES conversations ON DELETE CASCADE,
    entry           bigint NOT NULL, -- a hash of what was said, by whom and when
    said_at         timestamptz NOT NULL,
    generation      integer NOT NULL,
    part            integer NOT NULL,
    orphaned        boolean NOT NULL DEFAULT false, -- its transcript was lost or cut, so this is the only copy
    speaker         text COLLATE "C" NOT NULL,
    lexemes         tsvector NOT NULL,
    text            text NOT NULL,
    UNIQUE (conversation_id, entry, generation, part)
);
ALTER TABLE search_passages ALTER lexemes SET STORAGE MAIN;
CREATE INDEX search_passages_by_lexeme ON search_passages USING gin (lexemes);
CREATE INDEX search_passages_by_generation ON search_passages (conversation_id, generation);
-- The trailing columns let a filter pass over rows without fetching them.
CREATE INDEX search_passages_by_time ON search_passages (said_at, id, conversation_id, generation, speaker);

-- Triggers note a change in the transaction that makes it, so no crash can lose one.
-- +goose StatementBegin
CREATE FUNCTION search_note_change() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    conversation bigint;
BEGIN
    IF TG_TABLE_NAME = 'conversations' THEN
        conversation := NEW.id;
    ELSE
        conversation := NEW.conversation_id;
    END IF;
    INSERT INTO search_generations AS g (conversation_id, generation) VALUES (conversation, NEW.generation)
    ON CONFLICT (conversation_id, generation) DO UPDATE
    SET version = g.version + 1, changed_at = now(), due_since = coalesce(g.due_since, now());
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER search_session_given AFTER INSERT ON conversations
FOR EACH ROW WHEN (NEW.session_id <> '') EXECUTE FUNCTION search_note_change();

CREATE TRIGGER search_session_changed AFTER UPDATE OF session_id, generation, session_turns, state ON conversations
FOR EACH ROW WHEN (NEW.session_id <> '' AND (
    (NEW.session_id, NEW.generation, NEW.session_turns) <> (OLD.session_id, OLD.generation, OLD.session_turns)
    OR NEW.state = 'asleep' AND OLD.state <> 'asleep'))
EXECUTE FUNCTION search_note_change();

CREATE TRIGGER search_generation_ended AFTER UPDATE OF state ON rotations
FOR EACH ROW WHEN (OLD.state = 'planned' AND NEW.state <> 'planned') EXECUTE FUNCTION search_note_change();

CREATE TRIGGER search_generation_given AFTER INSERT ON rotations
FOR EACH ROW WHEN (NEW.state <> 'planned') EXECUTE FUNCTION search_note_change();

INSERT INTO search_generations (conversation_id, generation)
SELECT id, generation FROM conversations WHERE session_id <> ''
UNION SELECT conversation_id, generation FROM rotations WHERE state <> 'planned';
