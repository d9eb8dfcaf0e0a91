description: Helps with support tickets, and keeps what it learns.
owner: support-tools@example.com
team: /support
version: 1.0.0
stage: live
actions: ["memory:*", "imported:*"]
eval_waiver: Example agent, driven by hand.
