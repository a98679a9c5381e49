# A release as the first version of the agent stored it. Every later agent must keep, upgrade and remove it.
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: stored
    name: stored
  name: stored
---
apiVersion: v1
data:
  release: SDRzSUFBQUFBQUFDLzVTU3dXN2JNQXlHWDhYZ3JwWm5LNDFqNjdyVERqdHQyR0V3TUZBUzFXaVZKY0dTQXhSRjNuMlFpN1FwbW0zWXphUi9maVRGL3drOHpnUUNNRWFvd1hvVFFEeUJzVXZLUHpWRkZ4NUpnd0RlOHA1MW5QSDl0M1lVYlNmYXJ1a0dQaHdPZk4vOWdCb2MvbWVCSmtkNWsyNUJVb3VOMlFZUEFqNzdsTkc1U29VNUZoSFVrRExtTllHQWx4Ym5HdFFSbDF6R25TbWp4b3psKzgwK0oxclNNL1BVTm0zVFFnMFk3ZmZYTEM4WjcwUEcwanR0dXp1aTNDak0yVkZqdzBlOEo1OVp3YWFJcXJCVERndHBsaDVUcGhucWR4Vnk5ZG9Scy9wbGpqOG8za052YUo4ZjZvM1dvRXQwUTJxc3Y2Y2xMdGJuc2x6SGpKYURWdU9CRDBPbjJyc2QzL1c3ZzFGU3RxMDBacVMrUjJsNjA5OWdQUkJGdGxBSzY2SW8vYVZwb3VWa0ZURlVLcXhiWXppZmEzQkJQWUR3cTNNMVpKcWp3MXd3ejRrVHV2VTFTdXBJTTE0aVk5M2wxN21HR2IwMWxBcVdNVGI1RDlYWGJTSlJCZm1MVkU3Tkk4NXU4cTluRmRXcG0zeXhnNWg4VloxRUZUeE4vc0Y2TGFwUHdSdDcvd1hqNUMrbTJWUlhIdGppNm9LbjNDdzJYSzFydGFnMEdWeGRaaGhqRVR1VTVQNVZkOFIwRkJVZmRucHNOZC92NUdqMGVDQkNLVlduK3BITW5aTEQzWjRQTkI2R3dpb1hGeFZPL3RySVhRMDNYSFArSFFBQS8vOGlnMEdQeUFNQUFBPT0=
kind: Secret
metadata:
  labels:
    fleet.cattle.io/agent-namespace: stored-system
    fleet.cattle.io/bundle-name: app
    fleet.cattle.io/bundle-namespace: stored
    modifiedAt: "1798189261"
    name: app
    owner: helm
    status: deployed
    version: "1"
  name: sh.helm.release.v1.app.v1
  namespace: stored
type: helm.sh/release.v1
---
apiVersion: v1
data:
  v: one
kind: ConfigMap
metadata:
  annotations:
    meta.helm.sh/release-name: app
    meta.helm.sh/release-namespace: stored
    objectset.rio.cattle.io/id: default-app
  labels:
    app.kubernetes.io/managed-by: Helm
    objectset.rio.cattle.io/hash: 283d90d253b9fd97eeabbc1c69ef4cb84528e978
  name: a
  namespace: stored
