roles:
  admin: [platform]

teams:
  /engineering: {groups: [engineering, on-call]}

approvals:
  external: {by: self, expires: 1h}

# Incidents must be handled whoever is employed, so they run for an account that a group owns.
service_accounts:
  incidents:
    owner: on-call
    agents: [builder, observer]
    groups: [engineering]
