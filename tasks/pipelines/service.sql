-- name: page
SELECT * FROM pipeline_runs
WHERE ($1::uuid[] IS NULL OR person_id = ANY ($1)) AND ($2::text IS NULL OR pipeline = $2)
    AND ($3::uuid IS NULL OR id < $3)
ORDER BY id DESC LIMIT $4
