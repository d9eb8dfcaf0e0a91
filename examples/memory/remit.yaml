roles:
  admin: [platform]
  auditor: [compliance]

teams:
  /support: {groups: [support]}

approvals:
  external: {by: self, expires: 1h}
