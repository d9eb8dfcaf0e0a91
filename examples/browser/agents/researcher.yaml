description: Reads one site, and asks before it clicks or types.
owner: developer-tools@example.com
team: /engineering
version: 1.0.0
stage: live
actions: ["browser:*"]
eval_waiver: Example agent, with no model behind it.
