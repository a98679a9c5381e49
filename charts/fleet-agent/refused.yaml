# Rancher Fleet's values that have no effect here, and what to do instead. Each is refused unless it is empty or false.
garbageCollectionInterval: a release that no Bundle asks for is removed only by `fleet prune`
disableSecurityContext: the pod always runs without privileges; see runAsUser
kubectl: the chart runs no kubectl job
agent.reconciler: give the agent --concurrency in extraArgs
agent.leaderElection: set leaderElection
leaderElection.enabled: replicas always elect a leader
internal.managedReleaseName: the release may have any name
