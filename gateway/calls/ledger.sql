-- name: take_steps
SELECT take_steps($1)

-- name: reserve_and_take
SELECT reserve_and_take($1, $2)

-- name: take_and_settle
SELECT take_and_settle($1, $2)
