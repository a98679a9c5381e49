# The hub's API server. This and the next five are what `fleet cluster token` prints, and what the Secret of a
# ClusterRegistrationToken holds under the key values.
apiServerURL: ""
# The PEM certificates that the hub's is checked against.
apiServerCA: ""
# The registration token.
token: ""
# The name of its ClusterRegistrationToken.
tokenName: ""
# The hub's namespace in which to register.
clusterNamespace: ""
# The hub's namespace in which the answer appears.
systemRegistrationNamespace: cattle-fleet-clusters-system

# Binds the agent to the Cluster with this spec.clientID. If there is none, the hub creates one. The default is the UID
# of the namespace kube-system.
# @schema {type: [string, number]}
clientID: ""
# The labels of the Cluster, if this registration creates it.
labels: {}

# system-store accepts a hub certificate from the system's authorities or apiServerCA; strict, from apiServerCA alone.
agentTLSMode: system-store
# Accepts any certificate, so whoever is on the path can pose as the hub. The Cluster's status says so.
insecureSkipTLSVerify: false
# The proxy for the hub and the registry.
proxy: ""
# The hosts that are reached without it. The cluster's own API server must be among them.
noProxy: 127.0.0.0/8,10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,.svc,.cluster.local

# The trust rules, as in a --trust-file. Without any, the hub's keys are pinned at registration.
# @schema {type: [object, string]}
trust: {}
# Takes no image or registry setting from the hub. It needs trust rules.
strict: false
# Lets the hub change the agent's image. A strict agent never does.
acceptUpgrades: true

# The decryption of SOPS files.
sops:
  # The age keys, by Bundle namespace: --set-file sops.keys.fleet-default=age.key. Leave it empty to manage the Secret
  # fleet-agent-sops yourself.
  # @schema {additionalProperties: {type: string}}
  keys: {}

# How to reach the registry, where the hub delivers nothing for it or the agent is strict.
registry:
  # The content of Docker's config.json.
  # @schema {type: [object, string]}
  config: {}
  # PEM certificates to trust beside the system's.
  ca: ""
# Registries to try before the one that the hub names, each as {from: PREFIX, to: PREFIX}, and optionally with ca,
# plainHTTP and credential: {username, password}.
# @schema {items: {type: object, required: [from, to]}}
mirrors: []
# Contacts the mirrors alone.
mirrorsOnly: false
# The images of deployed workloads.
images:
  # Rewrites them to come from this registry or prefix.
  registry: ""
  # Prefixes of images that stay as they are.
  except: []

# The agent's own image.
image:
  # Its repository.
  repository: ghcr.io/fleet/fleet-agent
  # Its tag, or TAG@DIGEST. The default is the chart's appVersion.
  # @schema {type: [string, number]}
  tag: ""
  # When the kubelet pulls it.
  # @schema {enum: ["", Always, IfNotPresent, Never]}
  imagePullPolicy: ""
# Secrets in the agent's namespace with which to pull it, each as {name: NAME}.
imagePullSecrets: []
# Values shared with other charts.
# @schema {additionalProperties: true}
global:
  # Those that Rancher sets.
  # @schema {additionalProperties: true}
  cattle:
    # Replaces the registry in image.repository.
    systemDefaultRegistry: ""

# The agent's Deployment.
agent:
  # One leads, and the others stand by.
  replicas: 1
# How replicas choose their leader. Each is a duration, such as 15s.
leaderElection:
  # How long a standby waits before it takes a Lease that is not renewed. The default is 15s.
  # @schema {pattern: "^([0-9.]+(ms|s|m|h))*$"}
  leaseDuration: ""
  # How long the leader tries to renew its Lease before it exits. The default is 10s.
  # @schema {pattern: "^([0-9.]+(ms|s|m|h))*$"}
  renewDeadline: ""
  # The time between tries. The default is 2s.
  # @schema {pattern: "^([0-9.]+(ms|s|m|h))*$"}
  retryPeriod: ""
# Where the agent's pod runs.
fleetAgent:
  # Added to the pod's own, which asks for Linux.
  nodeSelector: {}
  # Added to the pod's own, which let it run before the cloud provider has initialized the node.
  tolerations: []
  # Runs in the node's network, so that the agent can deploy the network plugin. The pod then has no probes, and does
  # not meet Pod Security restricted.
  hostNetwork: false
# Labels for the pod. The keys app and fleet.cattle.io/... are the chart's own.
# @schema {additionalProperties: {type: [string, number, boolean]}}
podLabels: {}
# Annotations for the pod, as a service mesh or a scraper reads. The keys fleet.cattle.io/... are the chart's own.
# @schema {additionalProperties: {type: [string, number, boolean]}}
podAnnotations: {}
# The user and group that the agent runs as. With 0 the platform chooses, as OpenShift does; it never runs as root.
runAsUser: 1000
# The pod's affinity.
affinity: {}
# The agent's resources. The default requests 20m of CPU and 128Mi of memory, and has no limit.
resources: {}
# Names a PriorityClass that exists.
priorityClassName: ""
# Creates one for the agent instead: {value: 1000000, preemptionPolicy: Never}.
# @schema {additionalProperties: false, properties: {value: {type: integer}, preemptionPolicy: {type: string}}}
priorityClass: {}
# Creates a PodDisruptionBudget: {minAvailable: 1} or {maxUnavailable: 50%}.
podDisruptionBudget: {}
# The agent's NetworkPolicy, which lets in only its ports for health and metrics.
networkPolicy:
  # Creates it.
  enabled: true
  # Its egress rules. The default allows all, so that the agent works in a namespace that denies by default. With none,
  # it says nothing of egress.
  egress: [{}]

# Prometheus metrics. The hub's own describe this cluster's state without them.
metrics:
  # Serves them on the pod's port 9090.
  enabled: false
  # Labels for the objects below, by which your Prometheus selects them: {release: kube-prometheus-stack}.
  labels: {}
  # The Prometheus Operator's PodMonitor.
  podMonitor:
    # Creates it.
    enabled: false
    # Time between scrapes. The default is Prometheus's own.
    interval: ""
  # The Prometheus Operator's PrometheusRule, with Fleet's alerts.
  rules:
    # Creates it.
    enabled: false
# Logs in detail.
debug: false
# Above 0, the same as debug.
debugLevel: 0
# More flags: see fleet-agent --help.
extraArgs: []
# More variables, each as {name: NAME, value: VALUE}.
extraEnv: []
# More volumes, for the files that flags name.
extraVolumes: []
# Where those are mounted.
extraVolumeMounts: []

# Rancher Fleet's own settings.
internal:
  # If set, it must be the release's namespace.
  systemNamespace: ""
