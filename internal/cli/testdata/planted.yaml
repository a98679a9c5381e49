# A secret in each place that can hold one, beside facts that a support archive must keep.
{apiVersion: v1, kind: Namespace, metadata: {name: dumped}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: dumped, name: builder}}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: dumped, name: git}, stringData: {password: PLANTED-secret}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: dumped, name: values}, data: {values.yaml: PLANTED-configmap}}
---
{apiVersion: fleet.cattle.io/v1alpha1, kind: Content, metadata: {name: dumped}, content: PLANTEDcontent00}
---
apiVersion: fleet.cattle.io/v1alpha1
kind: GitRepo
metadata:
  namespace: dumped
  name: shop
  labels: {team: KEPT-label}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: '{"spec":{"x":"PLANTED-last-applied"}}'
    objectset.rio.cattle.io/applied: PLANTED-applied
spec:
  repo: https://PLANTED-user:PLANTED-url@git.example.com/KEPT-path.git
  clientSecretName: KEPT-secret-name
  targets: [{clusterSelector: {matchExpressions: [{key: env, operator: In, values: [KEPT-selector]}]}}]
status:
  conditions: [{type: Ready, status: "False", message: "KEPT-message: get https://b.example.com/c.tgz?sig=PLANTED-query failed"}]
---
apiVersion: fleet.cattle.io/v1alpha1
kind: Bundle
metadata: {namespace: dumped, name: inline, annotations: {fleet.cattle.io/path: KEPT-annotation}}
spec:
  resources: [{name: KEPT-file.yaml, content: PLANTED-resource}]
  namespaceAnnotations: {a: PLANTED-namespace-annotation}
  helm: {values: {db: {password: PLANTED-helm-password}, other: [PLANTED-helm-value]}, templateValues: {a: PLANTED-helm-template}}
  diff: {comparePatches: [{kind: Secret, operations: [{op: replace, path: /data, value: PLANTED-operation}]}]}
  targets: [{name: KEPT-target, clusterName: edge, helm: {values: {a: PLANTED-target-value}}}]
status:
  conditions: [{type: Ready, status: "False", message: "the chart refuses PLANTED-helm-password"}]
---
apiVersion: fleet.cattle.io/v1alpha1
kind: HelmOp
metadata: {namespace: dumped, name: chart}
spec: {helm: {repo: "https://me:PLANTED-chart-url@charts.example.com", chart: KEPT-chart, values: {a: PLANTED-helmop-value}}}
---
apiVersion: fleet.cattle.io/v1alpha1
kind: BundleDeployment
metadata: {namespace: dumped, name: stored-by-rancher-fleet}
spec: {deploymentID: KEPT-deployment, stagedOptions: {helm: {values: {a: PLANTED-staged-value}}}}
status: {modifiedStatus: [{kind: Secret, name: db, patch: '{"data":{"a":"PLANTED-patch"}}'}]}
---
apiVersion: fleet.cattle.io/v1alpha1
kind: Cluster
metadata: {namespace: dumped, name: edge, annotations: {note: PLANTED-annotation}}
spec:
  clientID: PLANTED-client-id
  kubeConfigSecret: edge
  templateValues: {a: PLANTED-template-value}
  agentEnvVars: [{name: KEPT_VARIABLE, value: PLANTED-agent-env}]
---
apiVersion: fleet.cattle.io/v1alpha1
kind: ClusterRecord
metadata: {namespace: dumped, name: record}
spec:
  facts: {f: {name: KEPT-fact, values: {a: PLANTED-fact-value}, annotations: {a: PLANTED-fact-annotation}}}
---
apiVersion: fleet.cattle.io/v1alpha1
kind: ClusterRegistration
metadata: {namespace: dumped, name: request}
spec: {clientID: PLANTED-registration-id, clientRandom: PLANTED-client-random-0123, clusterLabels: {a: KEPT-registration}}
---
apiVersion: apps/v1
kind: ControllerRevision
metadata: {namespace: dumped, name: revision, labels: {fleet.cattle.io/revision: "true"}}
revision: 1
data: {serviceAccount: KEPT-revision, helm: {values: {a: PLANTED-revision-value}}}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {namespace: dumped, name: fleet-agent, annotations: {fleet.cattle.io/agent-report: '{"version":"KEPT-report"}'}}
---
apiVersion: v1
kind: Event
metadata: {namespace: dumped, name: event}
involvedObject: {apiVersion: fleet.cattle.io/v1alpha1, kind: GitRepo, namespace: dumped, name: shop}
message: "KEPT-event: sent Authorization: Bearer PLANTED-bearer"
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: dumped, name: fleet-builder}
spec:
  selector: {matchLabels: {app: fleet-builder}}
  template:
    metadata: {labels: {app: fleet-builder}}
    spec: {containers: [{name: fleet-builder, image: KEPT-deployment-image, env: [{name: A, value: PLANTED-deployment-env}]}]}
---
apiVersion: v1
kind: Pod
metadata: {namespace: dumped, name: builder, labels: {app: fleet-builder}}
spec:
  serviceAccountName: builder
  containers:
    - name: fleet-builder
      image: KEPT-image
      args: [--registry=KEPT-argument, --password=PLANTED-argument, --token, PLANTED-next-argument]
      env: [{name: COSIGN_PASSWORD, value: PLANTED-pod-env}]
      ports: [{name: metrics, containerPort: 9090}]
    - {name: sidecar, image: sidecar, command: [sh, -c, PLANTED-command], args: [PLANTED-sidecar-argument]}
status:
  phase: Running
  containerStatuses: [{name: fleet-builder, image: a, imageID: a, ready: true, restartCount: 1}]
