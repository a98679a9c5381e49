---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: clustergroups.fleet.cattle.io
spec:
  group: fleet.cattle.io
  names:
    categories:
    - fleet
    kind: ClusterGroup
    listKind: ClusterGroupList
    plural: clustergroups
    singular: clustergroup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.display.readyClusters
      name: Clusters-Ready
      type: string
    - jsonPath: .status.display.readyBundles
      name: Bundles-Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ClusterGroup gives a name to the Clusters of its namespace that
          match a selector.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec selects the members.
            properties:
              selector:
                description: Selector matches the labels of Clusters. An empty selector
                  matches all, and a missing one none.
                nullable: true
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
            type: object
          status:
            description: Status sums them up.
            properties:
              clusterCount:
                description: ClusterCount counts the members.
                type: integer
              conditions:
                description: Conditions are Ready, Reconciling and Stalled.
                items:
                  description: Condition is a standard condition that also accepts
                    those Rancher Fleet stored, which lack a reason.
                  properties:
                    lastTransitionTime:
                      description: LastTransitionTime is when Status last changed,
                        in RFC 3339.
                      type: string
                    lastUpdateTime:
                      description: LastUpdateTime is when the condition last changed,
                        in RFC 3339.
                      type: string
                    message:
                      description: Message names the object, the cause and the next
                        step.
                      type: string
                    observedGeneration:
                      description: ObservedGeneration is the metadata.generation that
                        the condition was worked out for.
                      format: int64
                      type: integer
                    reason:
                      description: Reason is the cause in one word, for programs.
                      type: string
                    status:
                      description: Status is True, False or Unknown.
                      type: string
                    type:
                      description: Type names the aspect that the condition describes.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              display:
                description: Display holds short texts for tables.
                properties:
                  readyBundles:
                    description: ReadyBundles is READY/DESIRED.
                    type: string
                  readyClusters:
                    description: ReadyClusters is READY/ALL.
                    type: string
                  state:
                    description: State is the worst state of any member's bundle,
                      and empty when all are Ready.
                    type: string
                type: object
              nonReadyClusterCount:
                description: NonReadyClusterCount counts those that are not Ready.
                type: integer
              nonReadyClusters:
                description: NonReadyClusters names up to ten of those.
                items:
                  type: string
                type: array
              observedGeneration:
                description: ObservedGeneration is the metadata.generation that the
                  status describes.
                format: int64
                type: integer
              resourceCounts:
                description: ResourceCounts counts the objects of those bundles by
                  state.
                properties:
                  desiredReady:
                    description: DesiredReady counts all objects.
                    type: integer
                  missing:
                    description: Missing counts those that do not exist.
                    type: integer
                  modified:
                    description: Modified counts those that differ from their release.
                    type: integer
                  notReady:
                    description: NotReady counts those that are not healthy.
                    type: integer
                  orphaned:
                    description: Orphaned is always 0. It is there for scripts that
                      were written for Rancher Fleet.
                    type: integer
                  ready:
                    description: Ready counts those that are healthy and unmodified.
                    type: integer
                  unknown:
                    description: Unknown counts those on offline clusters, and troubled
                      ones that an agent had no room to name.
                    type: integer
                  waitApplied:
                    description: WaitApplied counts those whose wanted version is
                      not installed.
                    type: integer
                type: object
              summary:
                description: Summary counts the members' bundles by state.
                properties:
                  desiredReady:
                    description: DesiredReady counts all deployments.
                    type: integer
                  errApplied:
                    description: ErrApplied counts those that an agent could not install.
                    type: integer
                  modified:
                    description: Modified counts those whose live objects differ from
                      the release.
                    type: integer
                  nonReadyResources:
                    description: NonReadyResources holds up to ten causes, worst first,
                      each with one example.
                    items:
                      description: NonReadyResource is a group of deployments that
                        are not Ready for the same cause.
                      properties:
                        bundleState:
                          description: State is the state of the group.
                          type: string
                        clusters:
                          description: Clusters names up to three clusters of the
                            group.
                          items:
                            type: string
                          type: array
                        count:
                          description: Count is how many deployments are in the group.
                          type: integer
                        message:
                          description: Message is the cause and the next step for
                            the example.
                          type: string
                        modifiedStatus:
                          description: ModifiedStatus lists objects that are not as
                            their release has them.
                          items:
                            description: ModifiedStatus is an object that is not as
                              its release has it.
                            properties:
                              apiVersion:
                                description: APIVersion is the object's group and
                                  version.
                                type: string
                              delete:
                                description: Delete is never set. It is there for
                                  scripts that were written for Rancher Fleet.
                                type: boolean
                              kind:
                                description: Kind is the object's kind.
                                type: string
                              missing:
                                description: Missing is true if the object does not
                                  exist.
                                type: boolean
                              name:
                                description: Name is the object's name.
                                type: string
                              namespace:
                                description: Namespace is empty for a cluster-scoped
                                  object.
                                type: string
                              patch:
                                description: Patch names the fields that differ.
                                type: string
                            type: object
                          type: array
                        name:
                          description: 'Name is one example: a cluster as NAMESPACE/NAME
                            on a Bundle, and a bundle elsewhere.'
                          type: string
                        nonReadyStatus:
                          description: NonReadyStatus lists objects that are not healthy.
                          items:
                            description: NonReadyStatus is an object that is not healthy.
                            properties:
                              apiVersion:
                                description: APIVersion is the object's group and
                                  version.
                                type: string
                              kind:
                                description: Kind is the object's kind.
                                type: string
                              name:
                                description: Name is the object's name.
                                type: string
                              namespace:
                                description: Namespace is empty for a cluster-scoped
                                  object.
                                type: string
                              summary:
                                description: Summary is its trouble.
                                properties:
                                  message:
                                    description: Message says why.
                                    items:
                                      type: string
                                    type: array
                                  state:
                                    description: State is NotReady.
                                    type: string
                                type: object
                            type: object
                          type: array
                        reason:
                          description: Reason is the cause in one word, for programs.
                          type: string
                      type: object
                    type: array
                  notReady:
                    description: NotReady counts those that are installed but not
                      healthy.
                    type: integer
                  offline:
                    description: Offline counts those on clusters whose heartbeat
                      has stopped.
                    type: integer
                  outOfSync:
                    description: OutOfSync counts those that are kept on an older
                      version.
                    type: integer
                  pending:
                    description: Pending counts those that have not been given to
                      their cluster yet.
                    type: integer
                  ready:
                    description: Ready counts those that run the wanted version and
                      are healthy.
                    type: integer
                  waitApplied:
                    description: WaitApplied counts those that an agent has yet to
                      install.
                    type: integer
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
