# A past version of a Bundle as the first release stores it. Its name holds a hash of its data, and a controller that
# works out another name ignores it.
apiVersion: apps/v1
kind: ControllerRevision
metadata:
  name: shop-web-6655646400
  labels: {fleet.cattle.io/revision: "true", fleet.cattle.io/commit: 8c5d1e0f3a7b9c2d4e6f8a0b1c3d5e7f9a2b4c6d}
  annotations: {fleet.cattle.io/revision-of: shop-web}
revision: 4
data:
  artifact:
    repository: registry.example.com/fleet/fleet-default/shop
    digest: sha256:4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c
    facts: [ClusterLabels.env]
  serviceAccount: deployer
  namespace: shop
  keepResources: true
  deleteNamespace: true
  correctDrift: {enabled: true, force: true, keepFailHistory: true}
  forceSyncGeneration: 7
  downstreamResources: [{kind: Secret, name: tls}]
  targetCustomizationMode: AllMatches
  dependsOn:
  - {name: shop-db, acceptedStates: [Ready, Modified]}
  - {selector: {matchLabels: {role: crds}}}
  targets:
  - name: prod
    clusterSelector: {matchLabels: {env: prod}}
    clusterGroup: shops
    clusterGroupSelector: {matchLabels: {region: eu}}
    downstreamResources: [{kind: ConfigMap, name: prices}]
  - {name: lab, clusterName: lab, doNotDeploy: true}
