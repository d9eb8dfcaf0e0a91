description: Reads metrics, logs and the team's memory, and changes nothing.
owner: platform@example.com
team: /engineering
version: 1.0.0
stage: live
actions: ["shop:get_metrics", "traffic:*", "kubernetes:*", "memory:recall"]
tasks_only: true
eval_waiver: A script, with no model.
runner:
  command: ["${PYTHON}", "${EXAMPLE}/agent.py"]
