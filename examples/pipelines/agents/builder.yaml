description: Designs changes, tries them in a box, commits them and runs their tests.
owner: platform@example.com
team: /engineering
version: 1.0.0
stage: live
actions: ["shop:commit", "shop:run_tests", "shop:get_source", "sandbox:*", "memory:remember"]
tasks_only: true
eval_waiver: A script, with no model.
runner:
  command: ["${PYTHON}", "${EXAMPLE}/agent.py"]
