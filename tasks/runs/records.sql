-- name: find
SELECT * FROM runs WHERE id = $1

-- name: by_ticket
SELECT * FROM runs WHERE ticket = $1

-- name: of_task
SELECT * FROM runs WHERE task_id = $1 ORDER BY claim DESC LIMIT 100

-- name: close
UPDATE runs SET ended_at = clock_timestamp(), outcome = $3, halt = $4, category = $5, will_retry = $6
WHERE task_id = $1 AND claim = $2 AND ended_at IS NULL RETURNING id

-- name: slow_down
-- Or an agent that always gives its task back would be started again without pause.
UPDATE tasks SET ready_at = now() + least(interval '15 minutes', interval '5 seconds' * 2 ^ (
    SELECT least(count(*) - 1, 10) FROM runs WHERE task_id = $1 AND outcome = 'released'))
WHERE id = $1 AND state = 'pending'
