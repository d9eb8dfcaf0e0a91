description: Deploys what has passed its tests.
owner: platform@example.com
team: /engineering
version: 1.0.0
stage: live
actions: ["shop:deploy"]
tasks_only: true
eval_waiver: A script, with no model.
runner:
  command: ["${PYTHON}", "${EXAMPLE}/agent.py"]
