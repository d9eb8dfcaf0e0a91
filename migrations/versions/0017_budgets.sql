-- What an unsettled call has been charged, and to whom.
CREATE TABLE reservations (
    call_id uuid PRIMARY KEY,
    task_id uuid,
    day date NOT NULL, -- Of its admission, in UTC.
    team text NOT NULL,
    counting_teams text[] NOT NULL, -- Those whose quota counted it among its tool calls.
    agent_id text NOT NULL,
    person_id uuid NOT NULL,
    action text NOT NULL,
    input_tokens numeric NOT NULL,
    output_tokens numeric NOT NULL,
    money numeric NOT NULL
) WITH (
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false
);

-- A team's month, with the teams below it. Tokens and money are kept with or without a quota, so
-- that a quota that is set in mid-month starts from the truth.
CREATE TABLE team_spending (
    month date,
    team text COLLATE "C",
    tool_calls bigint NOT NULL,
    tokens numeric NOT NULL,
    money numeric NOT NULL,
    PRIMARY KEY (month, team)
) WITH (fillfactor = 50);

-- The bill. Tokens and money come as calls settle; tool calls are counted from the sealed log.
CREATE TABLE daily_usage (
    day date,
    team text COLLATE "C",
    agent_id text COLLATE "C",
    person_id text COLLATE "C", -- Empty once they are erased.
    action text COLLATE "C",
    tool_calls bigint NOT NULL DEFAULT 0,
    input_tokens numeric NOT NULL DEFAULT 0,
    output_tokens numeric NOT NULL DEFAULT 0,
    money numeric NOT NULL DEFAULT 0,
    PRIMARY KEY (day, team, agent_id, person_id, action)
) WITH (fillfactor = 70);

-- The first sealed position that is not yet counted.
CREATE TABLE usage_cursor (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    position bigint NOT NULL DEFAULT 0
);
INSERT INTO usage_cursor DEFAULT VALUES;

CREATE FUNCTION lineage(team text) RETURNS SETOF text LANGUAGE sql IMMUTABLE ROWS 3 AS $$
    SELECT array_to_string(parts[:depth], '/')
    FROM string_to_array(team, '/') parts, generate_series(2, cardinality(parts)) depth
$$;

-- A change to what a task and a team have spent. Negative amounts give back.
CREATE TYPE charge AS (
    task_id uuid, day date, team text, counting_teams text[],
    tool_calls integer, tokens numeric, money numeric
);

CREATE FUNCTION charge(charges charge[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    task record;
BEGIN
    FOR task IN
        SELECT task_id AS id, sum(tool_calls) AS tool_calls, sum(tokens) AS tokens, sum(money) AS money
        FROM unnest(charges) WHERE task_id IS NOT NULL GROUP BY task_id
    LOOP
        UPDATE tasks SET
            spent_tool_calls = spent_tool_calls + task.tool_calls,
            spent_tokens = spent_tokens + task.tokens,
            spent_money = trim_scale(spent_money + task.money)
        WHERE id = task.id;
    END LOOP;

    INSERT INTO team_spending AS spent
    SELECT date_trunc('month', day), above, sum(tool_calls * (above = ANY (counting_teams))::integer),
        sum(tokens), sum(money)
    FROM (SELECT * FROM unnest(charges) WHERE (tokens, money, counting_teams) <> (0, 0, '{}') OFFSET 0) c,
        lineage(team) above
    WHERE tokens <> 0 OR money <> 0 OR above = ANY (counting_teams)
    GROUP BY 1, 2 ORDER BY 1, 2
    ON CONFLICT (month, team) DO UPDATE SET
        tool_calls = spent.tool_calls + excluded.tool_calls,
        tokens = spent.tokens + excluded.tokens,
        money = spent.money + excluded.money;
END $$;

-- An ended task has given back what it did not use, so a charge to it reaches those above it.
CREATE FUNCTION charged_with(task tasks) RETURNS uuid[] LANGUAGE sql IMMUTABLE
RETURN CASE WHEN task.ended_at IS NULL THEN ARRAY[task.id] ELSE task.ancestors || task.id END;

-- In the order in which the board locks them. A caller that must not wait sets `remit.patience`.
CREATE FUNCTION lock_tasks(ids uuid[]) RETURNS void LANGUAGE plpgsql SET lock_timeout = 0 AS $$
BEGIN
    PERFORM set_config('lock_timeout', patience, true)
    FROM current_setting('remit.patience', true) patience WHERE patience <> '';
    PERFORM FROM tasks
    WHERE id = ANY (ARRAY(SELECT unnest(charged_with(tasks)) FROM tasks WHERE id = ANY (ids)))
    ORDER BY id FOR NO KEY UPDATE;
END $$;

CREATE TYPE quota AS (team text, tool_calls numeric, tokens numeric, money numeric);

-- With no `team`, the call will not run, and only its task is concerned.
CREATE TYPE budget_want AS (
    place integer, call_id uuid, task_id uuid, task_claim integer,
    needs_task boolean, is_approved boolean,
    team text, quotas quota[], counting_teams text[], agent_id text, person_id uuid, action text,
    input_tokens numeric, output_tokens numeric, money numeric
);

CREATE FUNCTION reserve_budget(wants budget_want[]) RETURNS SETOF refusal LANGUAGE plpgsql AS $$
DECLARE
    charges charge[];
BEGIN
    RETURN QUERY SELECT * FROM keep_tasks(wants);
    IF FOUND THEN RETURN; END IF;

    -- An approved call is charged anew: its price, or the month, may have changed while it waited.
    WITH earlier AS (
        DELETE FROM reservations
        WHERE call_id = ANY (ARRAY(SELECT call_id FROM unnest(wants) WHERE is_approved))
        RETURNING task_id, day, team, counting_teams, -1, -input_tokens - output_tokens, -money
    ) SELECT ARRAY(SELECT ROW(e.*)::charge FROM earlier e) INTO charges;
    WITH new AS (
        INSERT INTO reservations
        SELECT call_id, task_id, current_date, team, counting_teams, agent_id, person_id, action,
            input_tokens, output_tokens, money
        FROM unnest(wants) WHERE team IS NOT NULL
        RETURNING task_id, day, team, counting_teams, 1, input_tokens + output_tokens, money
    ) SELECT charges || ARRAY(SELECT ROW(n.*)::charge FROM new n) INTO charges;
    PERFORM charge(charges);

    RETURN QUERY SELECT * FROM overdrafts(wants);
END $$;

-- Refuses the calls whose claim on their task has ended, but for approved ones of work that was
-- handed in. An agent's own calls are heartbeats.
CREATE FUNCTION keep_tasks(wants budget_want[]) RETURNS SETOF refusal LANGUAGE plpgsql AS $$
DECLARE
    ids uuid[] := ARRAY(SELECT DISTINCT task_id FROM unnest(wants) WHERE task_id IS NOT NULL);
    asked record;
BEGIN
    IF ids = '{}' THEN RETURN; END IF;
    PERFORM lock_tasks(ids);
    FOR asked IN
        SELECT task_id, task_claim, is_approved, array_agg(place) FILTER (WHERE needs_task) AS places
        FROM unnest(wants) WHERE task_id IS NOT NULL GROUP BY task_id, task_claim, is_approved
    LOOP
        IF asked.is_approved THEN
            PERFORM FROM tasks WHERE id = asked.task_id AND (is_current_claim(tasks, asked.task_claim)
                OR (claim = asked.task_claim AND state IN ('in_review', 'completed')));
        ELSE
            UPDATE tasks SET heartbeat_at = now()
            WHERE id = asked.task_id AND is_current_claim(tasks, asked.task_claim);
        END IF;
        CONTINUE WHEN FOUND;
        RETURN QUERY SELECT place, jsonb_build_object('is_overdue', EXISTS (
            SELECT FROM tasks WHERE id = asked.task_id AND claim = asked.task_claim
                AND (state = 'in_progress' OR cause = 'deadline')))
        FROM unnest(asked.places) place;
    END LOOP;
END $$;

CREATE FUNCTION is_current_claim(task tasks, number integer) RETURNS boolean LANGUAGE sql AS $$
    -- `IS TRUE` keeps the planner from the index on states.
    SELECT (task.state = 'in_progress' AND task.claim = number
        AND coalesce(task.deadline > clock_timestamp(), true)) IS TRUE
$$;

-- Once the wants are charged: those that took more than was left of some limit.
CREATE FUNCTION overdrafts(wants budget_want[]) RETURNS SETOF refusal LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY
    WITH ask AS (
        SELECT w.place, account.team, account.task_id, measure, amount, balance
        FROM unnest(wants) w, LATERAL (
            SELECT NULL AS team, id AS task_id,
                max_tool_calls - spent_tool_calls - carved_tool_calls AS tool_calls,
                max_tokens - spent_tokens - carved_tokens AS tokens,
                max_money - spent_money - carved_money AS money
            FROM tasks WHERE id = ANY ((SELECT charged_with(tasks) FROM tasks WHERE id = w.task_id)::uuid[])
            UNION ALL
            SELECT q.team, NULL, q.tool_calls - s.tool_calls, q.tokens - s.tokens, q.money - s.money
            FROM unnest(w.quotas) q, LATERAL (
                SELECT * FROM team_spending
                WHERE month = date_trunc('month', current_date)::date AND team = q.team OFFSET 0) s
        ) account, LATERAL (VALUES
            ('tool_calls', 1, account.tool_calls),
            ('tokens', w.input_tokens + w.output_tokens, account.tokens),
            ('money', w.money, account.money)
        ) each_limit (measure, amount, balance)
        WHERE w.team IS NOT NULL AND amount > 0 AND balance < 0
    ), judged AS (
        SELECT *, balance + sum(amount) OVER same_limit AS room,
            sum(amount) OVER (same_limit ORDER BY place) AS with_earlier
        FROM ask WINDOW same_limit AS (PARTITION BY team, task_id, measure)
    )
    SELECT DISTINCT ON (place) place, CASE WHEN amount > room THEN jsonb_build_object(
        'team', team, 'measure', measure, 'left', trim_scale(greatest(room, 0))::text) END
    FROM judged WHERE with_earlier > room
    ORDER BY place, amount <= room, team DESC NULLS FIRST, measure, room;
END $$;

-- Null amounts keep what was reserved. `team` and the rest come only with a report of usage.
CREATE TYPE budget_ending AS (
    place integer, call_id uuid, is_final boolean, frees_tool_call boolean,
    input_tokens numeric, output_tokens numeric, money numeric,
    task_id uuid, team text, agent_id text, person_id uuid, action text
);

CREATE FUNCTION settle_budget(endings budget_ending[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    charges charge[];
    used reservations[];
BEGIN
    -- An upstream may report usage for a call that reserved nothing.
    INSERT INTO reservations
    SELECT call_id, task_id, current_date, team, '{}', agent_id, person_id, action, 0, 0, 0
    FROM unnest(endings) WHERE team IS NOT NULL ON CONFLICT DO NOTHING;

    WITH ended AS (
        SELECT r.*, is_final, frees_tool_call,
            settled(r.input_tokens, e.input_tokens, is_final) AS input_now,
            settled(r.output_tokens, e.output_tokens, is_final) AS output_now,
            settled(r.money, e.money, is_final) AS money_now
        FROM unnest(endings) e,
            LATERAL (SELECT * FROM reservations WHERE call_id = e.call_id OFFSET 0) r
    ), closed AS (
        DELETE FROM reservations WHERE call_id = ANY (ARRAY(SELECT call_id FROM ended WHERE is_final))
    ), kept AS (
        UPDATE reservations r SET (input_tokens, output_tokens, money) = (
            SELECT input_now, output_now, money_now FROM ended WHERE call_id = r.call_id)
        WHERE call_id = ANY (ARRAY(SELECT call_id FROM ended WHERE NOT is_final))
    )
    SELECT
        array_agg((task_id, day, team, counting_teams, -frees_tool_call::integer,
            input_now + output_now - input_tokens - output_tokens, money_now - money)::charge)
        FILTER (WHERE frees_tool_call OR money_now <> money
            OR input_now + output_now <> input_tokens + output_tokens),
        array_agg((call_id, task_id, day, team, counting_teams, agent_id, person_id, action,
            input_now, output_now, money_now)::reservations)
        FILTER (WHERE is_final AND input_now + output_now + money_now > 0)
    INTO charges, used FROM ended;

    -- Most calls use just what they reserved, and so wait for no task's or team's row.
    IF charges IS NOT NULL THEN
        PERFORM lock_tasks(ARRAY(SELECT task_id FROM unnest(charges)));
        PERFORM charge(charges);
    END IF;
    IF used IS NOT NULL THEN PERFORM bill(used); END IF;
END $$;

-- While a call is `unknown`, a report can raise its charge, and cannot lower it.
CREATE FUNCTION settled(reserved numeric, reported numeric, is_final boolean) RETURNS numeric
LANGUAGE sql IMMUTABLE
RETURN CASE WHEN is_final THEN coalesce(reported, reserved) ELSE greatest(reported, reserved) END;

CREATE FUNCTION bill(used reservations[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO daily_usage AS kept
    SELECT day, team, agent_id, person_id::text, action,
        0, sum(input_tokens), sum(output_tokens), sum(money)
    FROM unnest(used) GROUP BY 1, 2, 3, 4, 5 ORDER BY 1, 2, 3, 4, 5
    ON CONFLICT (day, team, agent_id, person_id, action) DO UPDATE SET
        input_tokens = kept.input_tokens + excluded.input_tokens,
        output_tokens = kept.output_tokens + excluded.output_tokens,
        money = kept.money + excluded.money;
END $$;
