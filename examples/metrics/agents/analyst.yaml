description: Answers questions about the shop's figures.
owner: data-platform@example.com
team: /commercial
version: 1.0.0
stage: live
actions: ["shop:*"]
eval_waiver: Example agent, driven by hand.
