description: Looks at the shop before the working day.
cron: 30 7 * * MON-FRI
time_zone: Europe/Berlin
on_behalf_of: incidents
task:
  name: observe
  goal: Report the shop's error rate.
  outputs_expected: [report]
  authority: {agent: observer, scopes: ["shop:get_metrics"]}
  budget: {minutes: 5, tool_calls: 5}
