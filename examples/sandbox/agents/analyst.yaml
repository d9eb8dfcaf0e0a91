description: Writes programs, and runs them in a box.
owner: developer-tools@example.com
team: /engineering
version: 1.0.0
stage: live
actions: ["sandbox:*"]
eval_waiver: Example agent, with no model behind it.
