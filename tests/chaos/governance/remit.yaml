roles:
  admin: [platform]
  auditor: [compliance]

teams:
  /operations: {quota: {money: 1000000000}}
  /operations/support: {groups: [support]}

# Short, so that calls expire during a run, and race their last vote.
approvals:
  external: {by: self, expires: 8s}
  critical: {by: [finance-leads], quorum: 2, expires: 8s}
