description: Each firing alert opens an incident.
webhook:
  secret: ALERTS_KEY
  when: payload.status == "firing"
on_behalf_of: incidents
pipeline: incident
