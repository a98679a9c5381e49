# The hub's API server as other clusters reach it, such as https://hub.example.com:6443. The hub's own agent needs none.
# @schema {pattern: "^(https://.+)?$"}
apiServerURL: ""
# The PEM certificates that agents check that address against. The default is the cluster's own CA.
apiServerCA: ""
# What new agents accept for the hub's certificate: with system-store the system's authorities and apiServerCA, with
# strict apiServerCA alone.
# @schema {enum: [system-store, strict]}
agentTLSMode: system-store
# Creates a Cluster without the labels that its agent asks for.
ignoreClusterRegistrationLabels: false
# Where the hub leaves credentials and public keys for agents to collect. A registration token may read any Secret
# there whose name it knows, so keep nothing else in it.
# @schema {minLength: 1}
systemRegistrationNamespace: cattle-fleet-clusters-system

# What the controller creates when it starts. None of it is ever deleted.
bootstrap:
  # Creates the namespace, the Cluster local and the ClusterGroup default, and runs that cluster's agent.
  enabled: true
  # Where sources for the hub itself go.
  # @schema {minLength: 1}
  namespace: fleet-local
  # Where the hub's own agent runs. The default is the release's namespace. Its releases belong to that agent, so do
  # not change it later.
  agentNamespace: ""
  # Leaves out the agent, the Cluster and the ClusterGroup.
  localAgentDisabled: false
  # Labels for the Cluster local, beside name=local.
  # @schema {additionalProperties: {type: [string, number, boolean]}}
  clusterLabels: {}
  # A git URL, for which the GitRepo bootstrap is created.
  repo: ""
  # Its branch.
  branch: ""
  # Its paths, with commas between.
  paths: ""
  # The Secret with its credential, in the bootstrap namespace or in the release's, from where it is copied.
  secret: ""

# Where the builder publishes.
registry:
  # An outside registry as HOST[/PREFIX], in place of the built-in one.
  url: ""
  # A Secret of type kubernetes.io/dockerconfigjson, in the release's namespace, that may push there.
  secretName: ""
  # PEM certificates to trust for it, beside the system's.
  ca: ""
  # Reaches it without TLS.
  plainHTTP: false
  # The hub's own registry, which runs unless url is set.
  builtIn:
    # With neither this nor url, the hub follows only OCIRepos and has no signing key.
    enabled: true
    # HOST[:PORT] by which all agents reach it, the hub's own too. It is part of each artifact's name. The default is
    # the Service's name, which only the hub can reach.
    # @schema {pattern: "^[^/ ]*$"}
    address: ""
    # A Secret of type kubernetes.io/tls with a certificate for that address. Agents trust its ca.crt, if it has one,
    # and the system's authorities. The default is a certificate from a generated CA.
    tlsSecretName: ""
    # The Service fleet-registry, which is read-only.
    service:
      # NodePort and LoadBalancer open it to other clusters.
      # @schema {enum: [ClusterIP, NodePort, LoadBalancer]}
      type: ClusterIP
      # Its port.
      # @schema {minimum: 1, maximum: 65535}
      port: 5000
      # Its port on each node. With 0, Kubernetes picks one.
      nodePort: 0
      # Its annotations.
      annotations: {}
    # Where the content is kept. Without a volume it is lost with the pod, and published again.
    persistence:
      # With auto, there is a volume if storageClass is set or Helm finds a default StorageClass. helm template cannot
      # look, so set true or false there.
      # @schema {type: [boolean, string], enum: [auto, true, false]}
      enabled: auto
      # The volume's StorageClass, if not the default.
      storageClass: ""
      # The volume's size.
      size: 10Gi
      # A PersistentVolumeClaim to use instead.
      existingClaim: ""
    # The registry's resources. The default requests 20m of CPU and 64Mi of memory.
    resources: {}
    # Labels for its pods, over those in podLabels.
    # @schema {additionalProperties: {type: [string, number, boolean]}}
    podLabels: {}
    # Annotations for its pods, over those in podAnnotations.
    # @schema {additionalProperties: {type: [string, number, boolean]}}
    podAnnotations: {}

# GitRepos.
gitops:
  # If false, each one is rejected, and what it deployed keeps running.
  enabled: true
# HelmOps.
helmops:
  # If false, each one is rejected, and what it deployed keeps running.
  enabled: true
# ImageScans.
imagescan:
  # Lets the builder scan images, and so commit to the repositories of GitRepos.
  enabled: false
# The longest wait for a git server to list its references.
# @schema {pattern: "^([0-9.]+(ms|s|m|h))+$"}
gitClientTimeout: 30s
# Further SSH host keys for git, as ssh-keyscan prints them.
# @schema {items: {type: string}}
additionalKnownHosts: []
# Further builders, each as {id: ID}, and optionally with a nodeSelector. Each builds the sources whose label
# fleet.cattle.io/shard-ref is its ID.
# @schema {items: {type: object, required: [id], additionalProperties: false, properties: {nodeSelector: {type: object},
# @schema   id: {type: [string, integer], maxLength: 40, pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}}}}
shards: []

# The controller.
controller:
  # One leads, and the others stand by.
  replicas: 1
  # Its resources. The default requests 50m of CPU and 128Mi of memory.
  resources: {}
  # Labels for its pods, over those in podLabels.
  # @schema {additionalProperties: {type: [string, number, boolean]}}
  podLabels: {}
  # Annotations for its pods, over those in podAnnotations.
  # @schema {additionalProperties: {type: [string, number, boolean]}}
  podAnnotations: {}
  # The number of BundleDeployments past which a Bundle that has none gets none. 0 turns them off, as a large hub should.
  maxViews: 5000
  # The life of ClusterRegistrationTokens.
  registrationTokenTTL:
    # Refuses a token that has no spec.ttl.
    required: false
  # More flags: see fleet-controller --help.
  extraArgs: []
# The builder, and each shard's.
builder:
  # One leads, and the others stand by.
  replicas: 1
  # Its resources. The default requests 100m of CPU and 256Mi of memory.
  resources: {}
  # Labels for its pods, over those in podLabels.
  # @schema {additionalProperties: {type: [string, number, boolean]}}
  podLabels: {}
  # Annotations for its pods, over those in podAnnotations.
  # @schema {additionalProperties: {type: [string, number, boolean]}}
  podAnnotations: {}
  # More flags: see fleet-builder --help.
  extraArgs: []
  # More volumes, for the files that flags name.
  extraVolumes: []
  # Where those are mounted.
  extraVolumeMounts: []
# The hub's own agent.
agent:
  # One leads, and the others stand by.
  replicas: 1
  # Its resources. The default requests 20m of CPU and 128Mi of memory.
  resources: {}
  # Labels for its pods, over those in podLabels.
  # @schema {additionalProperties: {type: [string, number, boolean]}}
  podLabels: {}
  # Annotations for its pods, over those in podAnnotations.
  # @schema {additionalProperties: {type: [string, number, boolean]}}
  podAnnotations: {}
  # More flags: see fleet-agent --help.
  extraArgs: []
  # More volumes, for the files that flags name.
  extraVolumes: []
  # Where those are mounted.
  extraVolumeMounts: []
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

# The controller's image.
image:
  # Its repository.
  repository: ghcr.io/fleet/fleet-controller
  # Its tag, or TAG@DIGEST. The default is the chart's appVersion.
  # @schema {type: [string, number]}
  tag: ""
  # When the kubelet pulls it.
  # @schema {enum: ["", Always, IfNotPresent, Never]}
  imagePullPolicy: ""
# The image of the builder and the built-in registry.
builderImage:
  # Its repository.
  repository: ghcr.io/fleet/fleet-builder
  # Its tag, or TAG@DIGEST. The default is the chart's appVersion.
  # @schema {type: [string, number]}
  tag: ""
  # When the kubelet pulls it.
  # @schema {enum: ["", Always, IfNotPresent, Never]}
  imagePullPolicy: ""
# The agent's image: the hub's own, those that the hub installs, and what it upgrades agents to.
agentImage:
  # Its repository.
  repository: ghcr.io/fleet/fleet-agent
  # Its tag, or TAG@DIGEST. The default is the chart's appVersion.
  # @schema {type: [string, number]}
  tag: ""
  # When the kubelet pulls it for the hub's own agent.
  # @schema {enum: ["", Always, IfNotPresent, Never]}
  imagePullPolicy: ""
# Secrets with which to pull the images, each as {name: NAME}.
imagePullSecrets: []
# Values shared with other charts.
# @schema {additionalProperties: true}
global:
  # Those that Rancher sets.
  # @schema {additionalProperties: true}
  cattle:
    # Replaces the registry in each image's repository.
    systemDefaultRegistry: ""

# The proxy for git servers, registries and downstream clusters.
proxy: ""
# The hosts that are reached without it. The hub's own API server must be among them.
noProxy: 127.0.0.0/8,10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,.svc,.cluster.local
# Variables for every container, each as {name: NAME, value: VALUE}.
extraEnv: []
# Labels for every pod. The keys app and fleet.cattle.io/... are the chart's own.
# @schema {additionalProperties: {type: [string, number, boolean]}}
podLabels: {}
# Annotations for every pod, as a service mesh or a scraper reads. The keys fleet.cattle.io/... are the chart's own.
# @schema {additionalProperties: {type: [string, number, boolean]}}
podAnnotations: {}
# Lines for every pod's /etc/hosts, each as {ip: ADDRESS, hostnames: [NAME]}.
hostAliases: []
# Added to every pod's own, which asks for Linux.
nodeSelector: {}
# Added to every pod's own.
tolerations: []
# Every pod's affinity.
affinity: {}
# The resources of each program that is given none of its own.
# @schema {additionalProperties: false, properties: {requests: {type: object}, limits: {type: object}}}
resources: {}
# Every pod's PriorityClass, which must exist.
priorityClassName: ""
# The user and group that the programs run as. With 0 the platform chooses, as OpenShift does; they never run as root.
runAsUser: 65532
# A NetworkPolicy for each program, which lets in only its own ports.
networkPolicy:
  # Creates them.
  enabled: true
  # Their egress rules. The default allows all, so that Fleet works in a namespace that denies by default. With none,
  # they say nothing of egress.
  egress: [{}]

# Prometheus metrics.
metrics:
  # Serves them on each pod's port 9090.
  enabled: true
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
  # A ConfigMap with the Grafana dashboard.
  dashboard:
    # Creates it.
    enabled: false
    # Where it goes. The default is the release's namespace.
    namespace: ""
    # The label, with the value 1, by which Grafana's sidecar finds it.
    label: grafana_dashboard
# Logs in detail.
debug: false
# Above 0, the same as debug.
debugLevel: 0
# The form of log lines.
# @schema {enum: [text, json]}
logFormat: text
