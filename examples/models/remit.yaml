roles:
  admin: [platform]
  auditor: [compliance]

teams:
  /operations/support: {groups: [support]}

approvals:
  external: {by: self, expires: 1h}
