# What the first version of the agent remembered of the release in release.yaml, and of the removed bundles stored/gone and
# stored/gone-too. Every later agent must read it.
---
apiVersion: v1
kind: ConfigMap
metadata: {name: fleet-agent-bundle-3800abc10f61593d8c42, namespace: stored-system, labels: {fleet.cattle.io/agent-ledger: "true"}}
data:
  v1: >-
    {"bundle":"stored/app","stamp":1798178400000002,"applied":1798178400000002,"entry":"0123456789abcdef01234567",
    "release":{"namespace":"stored","name":"app",
    "fingerprint":"v1-fdb8dc972881c04323637fcbb00bff9e66abf6f6","correctDrift":{"enabled":true}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: fleet-agent-removed, namespace: stored-system, labels: {fleet.cattle.io/agent-ledger: "true"}}
data:
  fleet-agent-bundle-1cd5d003120d0adbad72: "1798178400000003"
  fleet-agent-bundle-771d2b60b0a6aeb27879: "1798178400000004 0123456789abcdef01234567"
