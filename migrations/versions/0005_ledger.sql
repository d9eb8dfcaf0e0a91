-- The steps of calls, a batch at a time. Each way in is one statement, so no lock is ever held
-- while the database waits for a replica.
--
-- These tables are often empty when a statement is planned, and its plan must still be right once
-- they are not. Hence the settings on the ways in, and each `= ANY`, which keeps a join on its index.

CREATE TYPE call_step AS (
    call_id uuid,
    was text,
    becomes text,
    due_in float8,
    epoch bigint,
    person_id uuid,
    person_version bigint,
    run_key text,
    run_labels integer,
    resource bytea,
    writer text,
    takes_lease boolean,
    audit audit_row
);

-- What a batch asks of one claim: a list of objects, each with its step's `place`, from 1.
CREATE TYPE claim_batch AS (claim text, items json);

-- Why a claim has no room for a step. With no facts, only an earlier step of its batch is in the way.
CREATE TYPE refusal AS (place integer, facts jsonb);

-- Most steps are taken, and get none. With no claim, the step was out of date.
CREATE TYPE verdict AS (place integer, claim text, facts jsonb, is_taken boolean);

CREATE FUNCTION take_steps(steps call_step[]) RETURNS verdict[] LANGUAGE plpgsql
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    leased verdict[] := meet_leases(steps);
    shut_out integer[] := '{}';
    done record;
BEGIN
    IF leased <> '{}' THEN shut_out := ARRAY(SELECT place FROM unnest(leased) WHERE NOT is_taken); END IF;
    WITH step AS (
        SELECT * FROM unnest(steps) WITH ORDINALITY s
        WHERE ordinality <> ALL (shut_out) AND (s.epoch IS NULL OR (
            s.epoch = (SELECT epoch FROM registry_state WHERE only_row)
            AND s.person_version = (SELECT version FROM people WHERE id = s.person_id)
            AND (s.run_labels IS NULL OR s.run_labels = coalesce((
                SELECT cardinality(labels) FROM run_labels r
                WHERE r.person_id = s.person_id AND r.run_key = s.run_key), 0))))
    ), opened AS (
        INSERT INTO open_calls (id, stage, due_at, resource, writer)
        SELECT call_id, becomes, now() + make_interval(secs => due_in), resource, writer FROM step
        WHERE was IS NULL AND becomes IS NOT NULL
    ), moved AS (
        UPDATE open_calls SET stage = becomes, due_at = now() + make_interval(secs => due_in),
            resource = step.resource, writer = step.writer
        FROM step
        WHERE id = ANY (ARRAY(SELECT call_id FROM step WHERE was IS NOT NULL AND becomes IS NOT NULL))
            AND id = call_id AND stage = was AND becomes IS NOT NULL
        RETURNING ordinality, audit, id, watched
    ), closed AS (
        DELETE FROM open_calls USING step
        WHERE id = ANY (ARRAY(SELECT call_id FROM step WHERE was IS NOT NULL AND becomes IS NULL))
            AND id = call_id AND stage = was AND becomes IS NULL
        RETURNING ordinality, audit, id, watched
    ), taken AS (
        SELECT ordinality, audit, call_id, false AS watched FROM step WHERE was IS NULL
        UNION ALL TABLE moved
        UNION ALL TABLE closed
    )
    SELECT coalesce(array_agg(ordinality), '{}') AS places,
        append_audit(array_agg(audit) FILTER (WHERE (audit).id IS NOT NULL)),
        count(CASE WHEN watched THEN pg_notify('remit', call_id::text)::text END)
    INTO done FROM taken;

    IF cardinality(done.places) = cardinality(steps) THEN RETURN leased; END IF;
    RETURN ARRAY(
        SELECT l FROM unnest(leased) l WHERE place = ANY (done.places || shut_out::bigint[])
        UNION ALL
        SELECT (place, NULL, NULL, false)::verdict FROM generate_subscripts(steps, 1) place
        WHERE place <> ALL (done.places || shut_out::bigint[]));
END $$;

-- All of the batch, or none of it. The claim NAME is `reserve_NAME(NAME_want[])`.
CREATE FUNCTION reserve_and_take(steps call_step[], claims claim_batch[], endings claim_batch[])
RETURNS verdict[] LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    batch claim_batch;
    verdicts verdict[] := lock_steps(steps);
BEGIN
    FOREACH batch IN ARRAY claims LOOP
        EXIT WHEN verdicts <> '{}';
        EXECUTE format(
            'SELECT ARRAY(SELECT (place, $1, facts, false)::verdict FROM %I('
                'ARRAY(SELECT w FROM json_populate_recordset(NULL::%I, $2) w)))',
            'reserve_' || batch.claim, batch.claim || '_want')
        INTO verdicts USING batch.claim, batch.items;
    END LOOP;
    IF verdicts = '{}' THEN verdicts := take_and_settle(steps, endings); END IF;
    IF false = ANY (SELECT is_taken FROM unnest(verdicts)) THEN RAISE SQLSTATE 'RM001'; END IF;
    RETURN verdicts;
EXCEPTION WHEN SQLSTATE 'RM001' THEN -- Undoes all that was reserved.
    RETURN ARRAY(SELECT v FROM unnest(verdicts) v WHERE NOT is_taken);
END $$;

-- Everywhere, resources are locked first, then calls, then claims. A call takes one step in a batch.
CREATE FUNCTION lock_steps(steps call_step[]) RETURNS verdict[] LANGUAGE plpgsql AS $$
DECLARE
    ids uuid[];
    written bytea[];
    leased bytea[];
BEGIN
    SELECT array_agg(call_id) FILTER (WHERE was IS NOT NULL),
        array_agg(resource) FILTER (WHERE resource IS NOT NULL),
        array_agg(resource) FILTER (WHERE takes_lease)
    INTO ids, written, leased FROM unnest(steps);
    IF written IS NOT NULL THEN PERFORM lock_resources(written, leased); END IF;
    IF ids IS NULL THEN RETURN '{}'; END IF;
    PERFORM FROM open_calls WHERE id = ANY (ids) ORDER BY id FOR UPDATE;
    RETURN ARRAY(
        SELECT (ordinality, NULL, NULL, false)::verdict FROM (
            SELECT *, row_number() OVER (PARTITION BY call_id ORDER BY ordinality) AS turn
            FROM unnest(steps) WITH ORDINALITY WHERE was IS NOT NULL) step
        WHERE turn > 1 OR was IS DISTINCT FROM (SELECT stage FROM open_calls WHERE id = call_id));
END $$;

-- The claim NAME is `settle_NAME(NAME_ending[])`. It hears only of the steps that were taken.
CREATE FUNCTION take_and_settle(steps call_step[], claims claim_batch[]) RETURNS verdict[]
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    batch claim_batch;
    verdicts verdict[] := take_steps(steps);
BEGIN
    FOREACH batch IN ARRAY claims LOOP
        EXECUTE format(
            'SELECT %I(ARRAY(SELECT e FROM json_populate_recordset(NULL::%I, $1) e '
                'WHERE place <> ALL ($2)))',
            'settle_' || batch.claim, batch.claim || '_ending')
        USING batch.items, ARRAY(SELECT place FROM unnest(verdicts) WHERE NOT is_taken);
    END LOOP;
    RETURN verdicts;
END $$;
