-- A row for each shadowed call. It leaves `open` once, which is what makes an adoption run once.
CREATE TABLE proposals (
    call_id uuid PRIMARY KEY,
    agent_id text NOT NULL,
    agent_version text NOT NULL,
    person_id uuid NOT NULL,
    action text NOT NULL,
    request bytea NOT NULL, -- A keyed digest.
    state text NOT NULL DEFAULT 'open' CHECK (state IN ('open', 'adopted', 'declined', 'lapsed')),
    expires_at timestamptz NOT NULL,
    held_args bytea, -- Encrypted. Unlike the log, this keeps the secret ones.
    adopted_as uuid,
    CHECK ((state = 'open') = (held_args IS NOT NULL))
);
CREATE UNIQUE INDEX ON proposals (request) WHERE state = 'open';
CREATE INDEX ON proposals (person_id, agent_id) WHERE state = 'open';
CREATE INDEX ON proposals (expires_at) WHERE state = 'open';
CREATE INDEX ON proposals (call_id) WHERE state = 'open';
CREATE INDEX ON proposals (agent_id, call_id);

-- A proposal below this is archived, and so can no longer be read or judged.
CREATE FUNCTION first_unarchived_id() RETURNS uuid LANGUAGE sql STABLE
RETURN first_id_at((SELECT coalesce(max(until), 'epoch') FROM archived_months));

CREATE TYPE proposal_want AS (
    place integer, call_id uuid, agent_id text, agent_version text, person_id uuid,
    action text, request bytea, expires_at timestamptz, held_args bytea, most integer
);

CREATE FUNCTION reserve_proposal(wants proposal_want[]) RETURNS SETOF refusal
LANGUAGE plpgsql AS $$
DECLARE
    taken bytea[];
BEGIN
    -- One batch at a time adds to what an agent has proposed to a person, so the count is exact.
    PERFORM pg_advisory_xact_lock(turn) FROM (
        SELECT DISTINCT hashtextextended('proposals' || person_id || agent_id, 0) AS turn
        FROM unnest(wants) ORDER BY 1) turns;
    WITH new AS (
        INSERT INTO proposals (call_id, agent_id, agent_version, person_id, action,
            request, expires_at, held_args)
        SELECT call_id, agent_id, agent_version, person_id, action,
            request, expires_at, held_args
        FROM unnest(wants) ORDER BY request, place
        ON CONFLICT DO NOTHING RETURNING request
    ) SELECT ARRAY(TABLE new) INTO taken;
    RETURN QUERY
    SELECT w.place, CASE WHEN held.request <> ALL (taken) THEN holder(held.call_id, true) END
    FROM unnest(wants) w LEFT JOIN LATERAL (
        SELECT request, call_id FROM proposals WHERE request = w.request AND state = 'open' OFFSET 0
    ) held ON true
    WHERE held.call_id IS DISTINCT FROM w.call_id;
    IF FOUND THEN RETURN; END IF;

    RETURN QUERY
    SELECT place, '{}'::jsonb FROM (
        SELECT person_id, agent_id, min(most) AS most,
            array_agg(place ORDER BY place DESC) AS latest_first
        FROM unnest(wants) GROUP BY person_id, agent_id
    ) asked, LATERAL (
        SELECT count(*)::integer FROM proposals p
        WHERE p.person_id = asked.person_id AND p.agent_id = asked.agent_id AND state = 'open'
    ) standing, unnest(latest_first[:standing.count - most]) place;
END $$;

CREATE TYPE adoption_want AS (place integer, proposal uuid, call_id uuid, audit audit_row);

-- The proposal closes in the commit that admits its call: both happen, or neither.
CREATE FUNCTION reserve_adoption(wants adoption_want[]) RETURNS SETOF refusal
LANGUAGE plpgsql AS $$
DECLARE
    want adoption_want;
    taken uuid[] := '{}';
BEGIN
    FOR want IN SELECT * FROM unnest(wants) ORDER BY proposal, place LOOP
        UPDATE proposals SET state = 'adopted', held_args = NULL, adopted_as = want.call_id
        WHERE call_id = want.proposal AND state = 'open' AND expires_at > now();
        IF FOUND THEN
            taken := taken || want.proposal;
            PERFORM append_audit(ARRAY[want.audit]);
        ELSE
            RETURN NEXT (want.place, CASE WHEN want.proposal <> ALL (taken) THEN '{}'::jsonb END)::refusal;
        END IF;
    END LOOP;
END $$;
