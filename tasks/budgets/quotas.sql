-- name: this_month
SELECT * FROM team_spending WHERE month = date_trunc('month', current_date)::date
