{{- /* What agents may do on the hub. The controller binds each ClusterRole here in one namespace at a time. */ -}}
{{ include "fleet.namespace" (dict "root" . "name" .Values.systemRegistrationNamespace) }}
---
# For a registration token, in its own namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleet-registration-request
rules:
  - apiGroups: [fleet.cattle.io]
    resources: [clusterregistrations]
    verbs: [create]
---
# For a registration token, in the registration namespace. Only the agent that asked knows its answer's name.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleet-registration-grant
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
# For a registered agent, in its cluster's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleet-cluster-agent
rules:
  - apiGroups: [fleet.cattle.io]
    resources: [clusterrecords]
    verbs: [get, list, watch]
  - apiGroups: [fleet.cattle.io]
    resources: [clusterrecords/status]
    verbs: [update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [fleet-agent]
    verbs: [get, update, patch]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [fleet-agent]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [fleet-agent-fallback]
    verbs: [get]
  # Its registry credentials, and the copies that its entries name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
---
# The builder's public keys and the hub's CA are for every service account to read.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fleet-signing-keys-reader
  namespace: {{ .Values.systemRegistrationNamespace | quote }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [fleet-signing-keys]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [fleet-hub-ca]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fleet-signing-keys-reader
  namespace: {{ .Values.systemRegistrationNamespace | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fleet-signing-keys-reader}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts"}
