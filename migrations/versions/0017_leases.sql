-- A row outlives its lease for a while, so that the next fence is higher even if the clock is not.
CREATE TABLE leases (
    resource bytea PRIMARY KEY, -- A keyed digest.
    sealed bytea NOT NULL, -- The resource itself, encrypted.
    holder text NOT NULL, -- A task's claim as `TASK/CLAIM`, or else a call's id.
    task_id uuid,
    task_claim integer,
    agent_id text NOT NULL,
    person_id uuid NOT NULL,
    fence bigint NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX ON leases (holder);

-- A lease ends with its task's claim by this view alone: nothing has to run for it. It outlasts the
-- claim while a write of its holder runs, such as one that was approved after the work was handed in.
CREATE VIEW live_leases AS
SELECT * FROM leases l
WHERE expires_at > clock_timestamp() AND (task_id IS NULL
    OR (SELECT is_current_claim(tasks, l.task_claim) FROM tasks WHERE id = l.task_id)
    OR (SELECT true FROM open_calls WHERE resource = l.resource AND writer = l.holder LIMIT 1));

-- Writers share a resource's lock, and whoever takes its lease has it alone. So a write sees the
-- lease, or the taker sees the write. Resources share 64 locks, which keeps the lock table small.
CREATE FUNCTION lock_resources(written bytea[], taken bytea[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM CASE WHEN is_taken THEN pg_advisory_xact_lock(hashtext('leases'), stripe)
        ELSE pg_advisory_xact_lock_shared(hashtext('leases'), stripe) END
    FROM (
        SELECT get_byte(resource, 0) % 64 AS stripe, bool_or(resource = ANY (taken)) AS is_taken
        FROM unnest(written) resource GROUP BY 1 ORDER BY 1
    ) stripes;
END $$;

-- For each step that writes to a leased resource: its fence, or whose lease refuses it.
CREATE FUNCTION meet_leases(steps call_step[]) RETURNS verdict[] LANGUAGE plpgsql AS $$
DECLARE
    written bytea[] := ARRAY(SELECT resource FROM unnest(steps) WHERE resource IS NOT NULL);
BEGIN
    IF written = '{}' THEN RETURN '{}'; END IF;
    PERFORM lock_resources(written, '{}');
    IF NOT EXISTS (SELECT FROM leases WHERE resource = ANY (written)) THEN RETURN '{}'; END IF;
    RETURN ARRAY(
        SELECT (ordinality, 'lease', facts, holder IS NOT DISTINCT FROM writer)::verdict
        FROM unnest(steps) WITH ORDINALITY s, LATERAL (
            SELECT holder, lease_facts(l) AS facts FROM leases l WHERE resource = s.resource
                AND (s.takes_lease OR (SELECT true FROM live_leases WHERE resource = s.resource))
            OFFSET 0) lease);
END $$;

CREATE TYPE lease_want AS (
    place integer, resource bytea, sealed bytea, holder text, task_id uuid, task_claim integer,
    agent_id text, person_id uuid, seconds float8
);

-- Takes each lease, or makes it last longer. The resources are locked.
CREATE FUNCTION reserve_lease(wants lease_want[]) RETURNS SETOF refusal LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY
    SELECT place, obstacle FROM (
        SELECT place, holder <> first_value(holder) OVER (PARTITION BY resource ORDER BY place) AS is_second,
            coalesce(
                (SELECT lease_facts(l) FROM live_leases l WHERE resource = w.resource AND holder <> w.holder),
                (SELECT jsonb_build_object('writing_call', id) FROM open_calls
                    WHERE resource = w.resource AND writer IS DISTINCT FROM w.holder LIMIT 1)) AS obstacle
        FROM unnest(wants) w
    ) judged WHERE obstacle IS NOT NULL OR is_second;
    IF FOUND THEN RETURN; END IF;

    -- Fences follow the clock, so that they go on rising after a restore from a backup.
    INSERT INTO leases
    SELECT DISTINCT ON (resource) resource, sealed, holder, task_id, task_claim, agent_id, person_id,
        coalesce(own.fence, greatest(extract(epoch FROM clock_timestamp()) * 1e6,
            (SELECT fence + 1 FROM leases WHERE resource = w.resource))),
        greatest(own.expires_at, clock_timestamp() + make_interval(secs => seconds))
    FROM unnest(wants) w LEFT JOIN LATERAL (
        SELECT fence, expires_at FROM live_leases WHERE resource = w.resource AND holder = w.holder
        OFFSET 0) own ON true
    ORDER BY resource, seconds DESC
    ON CONFLICT (resource) DO UPDATE SET
        (sealed, holder, task_id, task_claim, agent_id, person_id, fence, expires_at) = (
            excluded.sealed, excluded.holder, excluded.task_id, excluded.task_claim,
            excluded.agent_id, excluded.person_id, excluded.fence, excluded.expires_at);
END $$;

CREATE FUNCTION lease_facts(lease anyelement) RETURNS jsonb LANGUAGE sql STABLE
AS $$ SELECT to_jsonb(lease) - 'resource' - 'sealed' $$;

CREATE TYPE lease_ending AS (place integer, call_id uuid);

CREATE FUNCTION settle_lease(endings lease_ending[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE leases SET expires_at = now()
    WHERE holder = ANY (ARRAY(SELECT call_id::text FROM unnest(endings)));
END $$;

-- A task's own request, in one statement so that no write waits for a replica. Gives the lease, or
-- what is in the way; and null if it is to be renewed, but is no longer the task's.
CREATE FUNCTION take_lease(want lease_want, is_renewal boolean, audit audit_row) RETURNS jsonb
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    obstacle jsonb;
BEGIN
    PERFORM lock_resources(ARRAY[want.resource], ARRAY[want.resource]);
    IF is_renewal AND NOT EXISTS (
        SELECT FROM live_leases WHERE resource = want.resource AND holder = want.holder
    ) THEN RETURN NULL; END IF;
    SELECT facts INTO obstacle FROM reserve_lease(ARRAY[want]);
    IF FOUND THEN RETURN obstacle; END IF;
    PERFORM append_audit(ARRAY[audit]);
    RETURN (SELECT lease_facts(l) FROM leases l WHERE resource = want.resource);
END $$;
