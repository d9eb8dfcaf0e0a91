description: Answers questions about customers.
owner: support-tools@example.com
team: /operations/support
version: 1.0.0
stage: live
actions: ["hosted:*", "onsite:*", "crm:get_customer"]
eval_waiver: Example agent, driven by hand.
