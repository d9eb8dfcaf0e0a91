-- The database's half of the claims in gateway/claims/. Each takes its locks in order of key, as
-- other replicas do, and none undoes anything: a refusal rolls the batch back.

CREATE TYPE idempotency_key_want AS (place integer, key bytea, request bytea, call_id uuid);

CREATE FUNCTION reserve_idempotency_key(wants idempotency_key_want[]) RETURNS SETOF refusal
LANGUAGE plpgsql AS $$
DECLARE
    taken bytea[];
BEGIN
    WITH new AS (
        INSERT INTO idempotency_keys (key, request, call_id)
        SELECT key, request, call_id FROM unnest(wants) ORDER BY key, place
        ON CONFLICT DO NOTHING RETURNING key
    ) SELECT ARRAY(TABLE new) INTO taken;
    IF cardinality(taken) = cardinality(wants) THEN RETURN; END IF;
    RETURN QUERY
    SELECT w.place, CASE WHEN held.key <> ALL (taken) THEN holder(held.call_id, held.request = w.request) END
    FROM unnest(wants) w
    LEFT JOIN LATERAL (SELECT * FROM idempotency_keys WHERE key = w.key OFFSET 0) held ON true
    WHERE (held.call_id, held.request) IS DISTINCT FROM (w.call_id, w.request);
END $$;

CREATE FUNCTION holder(call_id uuid, is_same_request boolean) RETURNS jsonb LANGUAGE sql STABLE
RETURN CASE WHEN call_id IS NOT NULL
    THEN jsonb_build_object('call_id', call_id, 'is_same_request', is_same_request) END;

CREATE TYPE rate_limit_want AS (place integer, agent_id text, calls integer, seconds integer);

CREATE FUNCTION reserve_rate_limit(wants rate_limit_want[]) RETURNS SETOF refusal
LANGUAGE plpgsql AS $$
DECLARE
    agent record;
    excess float8;
BEGIN
    FOR agent IN
        SELECT agent_id, array_agg(place ORDER BY place DESC) AS latest_first,
            min(calls) AS calls, min(calls::float8 / seconds) AS per_second
        FROM unnest(wants) GROUP BY agent_id ORDER BY agent_id
    LOOP
        -- `least` lets a lowered limit start from its own allowance, not from the old one's debt.
        INSERT INTO rate_limits AS r (agent_id, used, counted_at)
        VALUES (agent.agent_id, cardinality(agent.latest_first), clock_timestamp())
        ON CONFLICT (agent_id) DO UPDATE
        SET counted_at = clock_timestamp(), used = excluded.used + greatest(0,
            least(r.used, agent.calls)
                - agent.per_second * extract(epoch FROM clock_timestamp() - r.counted_at))
        RETURNING used - agent.calls INTO excess;
        CONTINUE WHEN excess <= 0;
        RETURN QUERY
        SELECT place, jsonb_build_object('wait', ceil((excess - ceil(excess) + 1) / agent.per_second))
        FROM unnest(agent.latest_first[:ceil(excess)]) place;
    END LOOP;
END $$;

CREATE TYPE business_key_want AS (
    place integer, key bytea, request bytea, call_id uuid, hold_for interval, is_approved boolean
);

CREATE FUNCTION reserve_business_key(wants business_key_want[]) RETURNS SETOF refusal
LANGUAGE plpgsql AS $$
DECLARE
    taken bytea[];
BEGIN
    -- A commit may have changed an approved call's key while it waited.
    DELETE FROM business_keys k
    WHERE call_id = ANY (ARRAY(SELECT call_id FROM unnest(wants) WHERE is_approved))
        AND (call_id, key) NOT IN (SELECT call_id, key FROM unnest(wants));
    WITH new AS (
        INSERT INTO business_keys (key, request, call_id, hold_for)
        SELECT DISTINCT ON (key) key, request, call_id, hold_for FROM unnest(wants) ORDER BY key, place
        ON CONFLICT (key) DO UPDATE
        SET request = excluded.request, call_id = excluded.call_id, hold_for = excluded.hold_for,
            held_until = DEFAULT
        WHERE business_keys.held_until <= now()
        RETURNING key
    ) SELECT ARRAY(TABLE new) INTO taken;
    IF cardinality(taken) = cardinality(wants) THEN RETURN; END IF;
    RETURN QUERY
    SELECT w.place, CASE WHEN held.key <> ALL (taken) THEN holder(held.call_id, held.request = w.request) END
    FROM unnest(wants) w
    LEFT JOIN LATERAL (SELECT * FROM business_keys WHERE key = w.key OFFSET 0) held ON true
    WHERE held.call_id IS DISTINCT FROM w.call_id;
END $$;

CREATE TYPE business_key_ending AS (place integer, call_id uuid, did_nothing boolean);

CREATE FUNCTION settle_business_key(endings business_key_ending[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    WITH freed AS (
        DELETE FROM business_keys
        WHERE call_id = ANY (ARRAY(SELECT call_id FROM unnest(endings) WHERE did_nothing))
    )
    UPDATE business_keys SET held_until = now() + hold_for
    WHERE call_id = ANY (ARRAY(SELECT call_id FROM unnest(endings) WHERE NOT did_nothing));
END $$;

-- An approved call whose terms have changed has no `request`: it waits in the place it still has.
CREATE TYPE pending_want AS (
    place integer, call_id uuid, approvers text[], barred uuid[],
    request bytea, agent_id text, person_id uuid, held_args bytea, most numeric
);

CREATE FUNCTION reserve_pending(wants pending_want[]) RETURNS SETOF refusal LANGUAGE plpgsql AS $$
DECLARE
    taken bytea[];
BEGIN
    WITH new AS (
        INSERT INTO approvals (request, call_id, agent_id, held_args, person_id)
        SELECT request, call_id, agent_id, held_args, person_id FROM unnest(wants)
        WHERE request IS NOT NULL ORDER BY request, place
        ON CONFLICT DO NOTHING RETURNING request
    ) SELECT ARRAY(TABLE new) INTO taken;
    RETURN QUERY
    SELECT w.place, CASE WHEN held.request <> ALL (taken) THEN holder(held.call_id, true) END
    FROM unnest(wants) w LEFT JOIN LATERAL (
        SELECT request, call_id FROM approvals WHERE request = w.request OFFSET 0) held ON true
    WHERE w.request IS NOT NULL AND held.call_id IS DISTINCT FROM w.call_id;
    IF FOUND THEN RETURN; END IF;

    RETURN QUERY
    WITH new AS (
        SELECT place, agent_id, most,
            row_number() OVER (PARTITION BY agent_id ORDER BY place DESC) - 1 AS behind_it
        FROM unnest(wants) WHERE request IS NOT NULL
    ), counted AS (
        INSERT INTO pending_counts AS p (agent_id, count)
        SELECT agent_id, count(*) FROM new GROUP BY agent_id ORDER BY agent_id
        ON CONFLICT (agent_id) DO UPDATE SET count = p.count + excluded.count RETURNING *
    )
    SELECT place, jsonb_build_object('most', most) FROM new JOIN counted USING (agent_id)
    WHERE count - behind_it > most;
    IF FOUND THEN RETURN; END IF;

    INSERT INTO inboxes (call_id, approver, barred)
    SELECT call_id, unnest(approvers), barred FROM unnest(wants) ON CONFLICT DO NOTHING;
END $$;

CREATE TYPE pending_ending AS (place integer, call_id uuid);

CREATE FUNCTION settle_pending(endings pending_ending[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- An upsert, because it locks the agents in order and an update would not.
    WITH removed AS (
        DELETE FROM approvals WHERE call_id = ANY (ARRAY(SELECT call_id FROM unnest(endings)))
        RETURNING agent_id
    )
    INSERT INTO pending_counts AS p (agent_id, count)
    SELECT agent_id, -count(*) FROM removed GROUP BY agent_id ORDER BY agent_id
    ON CONFLICT (agent_id) DO UPDATE SET count = p.count + excluded.count;
END $$;

CREATE TYPE run_labels_want AS (
    place integer, person_id uuid, run_key text, seen integer, labels text[]
);

-- One call at a time adds to a run, and only if the run has no label that it has not seen.
CREATE FUNCTION reserve_run_labels(wants run_labels_want[]) RETURNS SETOF refusal
LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY
    WITH first AS (
        SELECT DISTINCT ON (person_id, run_key) * FROM unnest(wants) ORDER BY person_id, run_key, place
    ), advanced AS (
        INSERT INTO run_labels AS run (person_id, run_key, labels)
        SELECT person_id, run_key, labels FROM first ORDER BY person_id, run_key
        ON CONFLICT (person_id, run_key) DO UPDATE SET labels = excluded.labels
        WHERE cardinality(run.labels) = (
            SELECT seen FROM first WHERE (person_id, run_key) = (run.person_id, run.run_key))
        RETURNING person_id, run_key
    )
    SELECT place, '{}'::jsonb FROM unnest(wants)
    WHERE place NOT IN (SELECT place FROM first JOIN advanced USING (person_id, run_key));
END $$;

-- The row is appended only if the run lacked one of the labels.
CREATE FUNCTION label_run(uuid, text, text[], audit audit_row) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO run_labels AS run (person_id, run_key, labels) VALUES ($1, $2, $3)
    ON CONFLICT (person_id, run_key) DO UPDATE
    SET labels = ARRAY(SELECT DISTINCT unnest(run.labels || excluded.labels))
    WHERE NOT run.labels @> excluded.labels;
    IF FOUND THEN PERFORM append_audit(ARRAY[audit]); END IF;
END $$;

CREATE TYPE run_labels_ending AS (
    place integer, person_id uuid, run_key text, labels text[], audit audit_row
);

CREATE FUNCTION settle_run_labels(endings run_labels_ending[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM label_run(person_id, run_key, labels, audit) FROM unnest(endings)
    ORDER BY person_id, run_key;
END $$;
