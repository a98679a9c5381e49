# A record of the first release, with every field set. Every later controller and agent must read it.
apiVersion: fleet.cattle.io/v1alpha1
kind: ClusterRecord
metadata:
  name: record-000
  annotations: {fleet.cattle.io/cluster: edge, fleet.cattle.io/cluster-namespace: fleet-default}
spec:
  entries:
  - bundle: fleet-default/shop-web
    artifact: registry.example.com/fleet/fleet-default/shop@sha256:4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c
    customizations: [prod, eu]
    stamp: 1798178400000001
    serviceAccount: deployer
    targetNamespace: shop
    keepResources: true
    deleteNamespace: true
    correctDrift: {enabled: true, force: true, keepFailHistory: true}
    forceSyncGeneration: 7
    facts: 12146aa33faaa300
    restrictions:
      requireServiceAccount: true
      serviceAccounts: [deployer]
      namespaces: [shop]
      namespaceSelectors:
      - matchLabels: {team: shop}
        matchExpressions: [{key: tier, operator: In, values: [web]}]
      noNamespaceCreation: true
    dependsOn: [{bundle: fleet-default/shop-db, acceptedStates: [Ready, Modified]}]
    downstreamResources: [{kind: Secret, name: tls}]
    notAfter: 1798182000
    lastGood: sha256:9b2e9b2e9b2e9b2e9b2e9b2e9b2e9b2e9b2e9b2e9b2e9b2e9b2e9b2e9b2e9b2e
  - {bundle: fleet-default/shop-old, stamp: 1798178400000002, remove: true, after: [fleet-default/shop-web]}
  facts:
    12146aa33faaa300:
      name: edge
      namespace: fleet-default
      labels: {env: prod}
      annotations: {site: oslo}
      values: {ingress: {class: nginx}, replicas: 3}
status:
  entries:
  - bundle: fleet-default/shop-web
    stamp: 1798178400000001
    state: NotReady
    reason: ObjectsNotReady
    message: Deployment shop/web is not available
    objects: 14
    troubled: [{apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web, state: NotReady, message: 0 of 3 are available}]
    moreTroubled: 2
  - {bundle: fleet-default/shop-old, stamp: 1798178400000002, state: Removed}
