# Only Crossfold's pods reach its scheduler and workers, and nothing reaches a driver.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: crossfold-cluster}
spec:
  podSelector:
    matchLabels: {app: crossfold}
    matchExpressions: [{key: role, operator: In, values: [scheduler, worker]}]
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {matchLabels: {app: crossfold}}}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: crossfold-driver}
spec:
  podSelector:
    matchLabels: {app: crossfold, role: driver}
  policyTypes: [Ingress]
