-- name: take_steps
SELECT take_steps($1)

-- name: reserve_and_take
SELECT reserve_and_take($1, $2, $3) FROM set_config('remit.patience', $4, true)

-- name: take_and_settle
SELECT take_and_settle($1, $2) FROM set_config('remit.patience', $3, true)

-- name: held_tasks
SELECT ARRAY(SELECT id FROM tasks asked WHERE id = ANY ($1) AND NOT charged_with(asked) <@ ARRAY(
    SELECT id FROM tasks WHERE id = ANY (charged_with(asked)) FOR NO KEY UPDATE SKIP LOCKED))

-- name: wait_for_tasks
SELECT lock_tasks($1)
