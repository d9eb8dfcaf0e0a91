# The second fence: the connector's token can do no more than its actions do.
# Repeat the RoleBinding for each namespace that policies/kubernetes.yaml names.
apiVersion: v1
kind: ServiceAccount
metadata: {name: remit-viewer, namespace: remit}
automountServiceAccountToken: false
---
# It grants nothing until a RoleBinding names it, and then only in that binding's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: remit-viewer}
rules:
  - apiGroups: [""]
    resources: [pods, services, endpoints, persistentvolumeclaims, resourcequotas, events]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: remit-viewer, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: remit-viewer}
subjects:
  - {kind: ServiceAccount, name: remit-viewer, namespace: remit}
