description: Looks at the shop's workloads when something is wrong.
owner: developer-tools@example.com
team: /engineering
version: 1.0.0
stage: live
actions: ["kubernetes:*"]
eval_waiver: Example agent, with no model behind it.
