---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: bundles.fleet.cattle.io
spec:
  group: fleet.cattle.io
  names:
    kind: Bundle
    listKind: BundleList
    plural: bundles
    singular: bundle
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.display.readyClusters
      name: BundleDeployments-Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Bundle points at a signed artifact and says which clusters run it. The builder writes one for each bundle of a
          source; people may write their own.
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
            description: Spec is what to deploy, and where.
            properties:
              artifact:
                description: Artifact is the signed content.
                properties:
                  digest:
                    description: Digest is the digest of the artifact's manifest.
                    pattern: ^sha256:[0-9a-f]{64}$
                    type: string
                  facts:
                    description: Facts lists the cluster facts that the artifact's
                      templates read. Clusters are sent no others.
                    items:
                      description: 'FactName names a fact that a template reads: one
                        of the five below, or one key of a map as ClusterLabels.KEY.'
                      type: string
                    type: array
                  objectCount:
                    description: ObjectCount counts all of them.
                    type: integer
                  objects:
                    description: Objects lists the first 100 objects that the bundle
                      renders to, for any customization.
                    items:
                      description: ObjectRef names a Kubernetes object in a bundle.
                      properties:
                        apiVersion:
                          description: APIVersion is the object's group and version.
                          type: string
                        kind:
                          description: Kind is the object's kind.
                          type: string
                        name:
                          description: Name is the object's name.
                          type: string
                        namespace:
                          description: Namespace is empty for a cluster-scoped object.
                          type: string
                      type: object
                    maxItems: 100
                    type: array
                  packedFrom:
                    description: PackedFrom is set by the builder on a Bundle with
                      inline content, to the hash of the content that it packed.
                    type: string
                  repository:
                    description: Repository is HOST/PATH, with no tag.
                    maxLength: 512
                    minLength: 1
                    type: string
                required:
                - digest
                - repository
                type: object
              contentsId:
                description: |-
                  ContentsID is set by Rancher Fleet, which then keeps the files in a registry. Such a Bundle is not deployed
                  until its source is built again.
                type: string
              correctDrift:
                description: CorrectDrift undoes changes that others make to the bundle's
                  objects.
                nullable: true
                properties:
                  enabled:
                    description: Enabled turns the correction on.
                    type: boolean
                  force:
                    description: Force replaces objects instead of patching them.
                    type: boolean
                  keepFailHistory:
                    description: KeepFailHistory changes nothing, since a correction
                      makes no revision. A failed one shows in the status.
                    type: boolean
                type: object
              createNamespace:
                description: CreateNamespace creates the release's namespace if it
                  is missing. The default is true.
                type: boolean
              defaultNamespace:
                description: DefaultNamespace is the namespace of the release, and
                  of objects that name none. The default is "default".
                type: string
              deleteCRDResources:
                description: DeleteCRDResources lets a removal delete the bundle's
                  CustomResourceDefinitions, and so all their objects.
                type: boolean
              deleteNamespace:
                description: DeleteNamespace deletes the release's namespace when
                  the bundle is removed.
                type: boolean
              dependsOn:
                description: DependsOn lists bundles that must be deployed on a cluster
                  first.
                items:
                  description: Dependency selects bundles that must be deployed on
                    a cluster first. If both name and selector are set, both must
                    hold.
                  properties:
                    acceptedStates:
                      description: AcceptedStates lists the states in which the dependency
                        counts as met. The default is Ready.
                      items:
                        description: State is how far one bundle has come on one cluster.
                        type: string
                      type: array
                    name:
                      description: Name is a Bundle in the same namespace.
                      type: string
                    selector:
                      description: Selector matches the labels of Bundles.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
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
                type: array
              diff:
                description: Diff names differences from the release that are not
                  drift.
                nullable: true
                properties:
                  comparePatches:
                    description: ComparePatches are applied to the live and the wanted
                      object before they are compared.
                    items:
                      description: ComparePatch hides parts of the objects that it
                        names from drift detection.
                      properties:
                        apiVersion:
                          description: APIVersion is the object's group and version.
                          type: string
                        jsonPointers:
                          description: JSONPointers are paths that are left out of
                            the comparison.
                          items:
                            type: string
                          type: array
                        kind:
                          description: Kind is the object's kind.
                          type: string
                        name:
                          description: Name is the object's name.
                          type: string
                        namespace:
                          description: Namespace is empty for a cluster-scoped object.
                          type: string
                        operations:
                          description: Operations are JSON Patch operations, or "ignore"
                            for an object that may be missing.
                          items:
                            description: PatchOperation is one step of a JSON Patch.
                            properties:
                              op:
                                description: Op is the operation, usually "remove".
                                type: string
                              path:
                                description: Path is the JSON Pointer that it acts
                                  on.
                                type: string
                              value:
                                description: Value is its argument.
                                type: string
                            type: object
                          type: array
                      type: object
                    type: array
                type: object
              downstreamResources:
                description: DownstreamResources are Secrets and ConfigMaps copied
                  from the Bundle's namespace to the release's.
                items:
                  description: DownstreamResource names an object in the Bundle's
                    namespace.
                  properties:
                    kind:
                      description: Kind is Secret or ConfigMap, in any case.
                      type: string
                    name:
                      description: Name is the object's name.
                      type: string
                  type: object
                type: array
              forceSyncGeneration:
                description: ForceSyncGeneration deploys the bundle again whenever
                  it changes.
                format: int64
                type: integer
              helm:
                description: Helm names the chart and its values, and tunes the release.
                nullable: true
                properties:
                  atomic:
                    description: Atomic undoes a failed install or upgrade.
                    type: boolean
                  chart:
                    description: Chart is a directory or archive in the bundle, a
                      chart's name in Repo, or an archive, OCI or git URL.
                    type: string
                  disableCRDUpgrade:
                    description: DisableCRDUpgrade installs the files of the chart's
                      crds/ if they are missing, and never changes them.
                    type: boolean
                  disableDNS:
                    description: DisableDNS stops the chart's templates from resolving
                      host names.
                    type: boolean
                  disableDependencyUpdate:
                    description: DisableDependencyUpdate stops the build from fetching
                      dependencies that are missing from charts/.
                    type: boolean
                  disablePreProcess:
                    description: DisablePreProcess turns off ${ } templates and TemplateValues.
                    type: boolean
                  force:
                    description: Force replaces objects instead of patching them.
                    type: boolean
                  maxHistory:
                    description: MaxHistory is how many revisions of the release are
                      kept. The default is 2.
                    type: integer
                  releaseName:
                    description: ReleaseName is the name of the Helm release. The
                      default is made from the bundle's name.
                    maxLength: 53
                    type: string
                  repo:
                    description: Repo is the URL of a Helm repository, or the oci://
                      URL of a chart.
                    type: string
                  skipSchemaValidation:
                    description: SkipSchemaValidation skips the check of the values
                      against values.schema.json.
                    type: boolean
                  takeOwnership:
                    description: TakeOwnership adopts objects that exist already.
                    type: boolean
                  templateValues:
                    additionalProperties:
                      type: string
                    description: TemplateValues are templates that are each rendered,
                      read as YAML, and replace a top-level value.
                    type: object
                  timeoutSeconds:
                    description: TimeoutSeconds, if positive, makes Helm wait this
                      long for the objects to be ready.
                    type: integer
                  values:
                    description: Values are the chart's values. Keys and strings may
                      hold ${ } templates.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  valuesFiles:
                    description: ValuesFiles are files in the bundle that are merged
                      over Values, in order.
                    items:
                      type: string
                    type: array
                  valuesFrom:
                    description: ValuesFrom are ConfigMaps and Secrets in the target
                      cluster that are merged last, in order.
                    items:
                      description: ValuesFrom names values that live in the target
                        cluster. If both are set, the Secret is merged over the ConfigMap.
                      properties:
                        configMapKeyRef:
                          description: ConfigMapKeyRef names a key of a ConfigMap.
                          nullable: true
                          properties:
                            key:
                              description: Key holds the values as YAML. The default
                                is values.yaml.
                              type: string
                            name:
                              description: Name is the object's name.
                              type: string
                            namespace:
                              description: Namespace is the object's namespace. The
                                default is the release's.
                              type: string
                          type: object
                        secretKeyRef:
                          description: SecretKeyRef names a key of a Secret.
                          nullable: true
                          properties:
                            key:
                              description: Key holds the values as YAML. The default
                                is values.yaml.
                              type: string
                            name:
                              description: Name is the object's name.
                              type: string
                            namespace:
                              description: Namespace is the object's namespace. The
                                default is the release's.
                              type: string
                          type: object
                      type: object
                    type: array
                  version:
                    description: Version is the chart's version, or a semver range.
                      The default is the newest stable version.
                    type: string
                  waitForJobs:
                    description: WaitForJobs includes Jobs in that wait.
                    type: boolean
                type: object
              ignore:
                description: Ignore names conditions that do not count against readiness.
                nullable: true
                properties:
                  conditions:
                    description: Conditions lists sets of fields. A condition that
                      has all the fields of one set is ignored.
                    items:
                      additionalProperties:
                        type: string
                      type: object
                    type: array
                type: object
              keepResources:
                description: KeepResources leaves the objects in place when the bundle
                  is removed.
                type: boolean
              kustomize:
                description: Kustomize names the kustomization to build.
                nullable: true
                properties:
                  dir:
                    description: Dir is the kustomization's directory. The default
                      is the bundle's.
                    type: string
                type: object
              namespace:
                description: Namespace is the namespace of the release and of every
                  object. A cluster-scoped object is then an error.
                type: string
              namespaceAnnotations:
                additionalProperties:
                  type: string
                description: NamespaceAnnotations are added to the release's namespace.
                type: object
              namespaceLabels:
                additionalProperties:
                  type: string
                description: NamespaceLabels are added to the release's namespace.
                type: object
              paused:
                description: Paused keeps every cluster on what it has.
                type: boolean
              resources:
                description: Resources are files given inline, which the builder packs
                  and signs.
                items:
                  description: Resource is one file of a bundle.
                  properties:
                    content:
                      description: Content is the file, encoded as Encoding says.
                      type: string
                    encoding:
                      description: Encoding is empty for plain text, base64, or base64+gz.
                      type: string
                    name:
                      description: Name is the file's path. The default is manifests/file000.yaml
                        and so on, by position.
                      type: string
                  type: object
                type: array
              rolloutStrategy:
                description: RolloutStrategy bounds how fast a change spreads.
                nullable: true
                properties:
                  autoPartitionSize:
                    anyOf:
                    - type: integer
                    - type: string
                    description: AutoPartitionSize is the size of automatic partitions,
                      in clusters or as a percentage. The default is 25%.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  autoPartitionThreshold:
                    description: AutoPartitionThreshold is the number of clusters
                      from which partitions are made automatically. The default is
                      200.
                    nullable: true
                    type: integer
                  maxNew:
                    description: MaxNew is how many clusters may get the bundle for
                      the first time in one step. The default is 50.
                    nullable: true
                    type: integer
                  maxUnavailable:
                    anyOf:
                    - type: integer
                    - type: string
                    description: MaxUnavailable is how many clusters, or what percentage,
                      may be updating or unhealthy at once. The default is 100%.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  maxUnavailablePartitions:
                    anyOf:
                    - type: integer
                    - type: string
                    description: MaxUnavailablePartitions is how many partitions,
                      or what percentage, may be unavailable. The default is 0.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  onFailure:
                    description: 'OnFailure is what happens when a partition fails
                      or misses its deadline: stop, or rollback.'
                    enum:
                    - stop
                    - rollback
                    type: string
                  partitions:
                    description: Partitions are groups of clusters that are updated
                      in order. Clusters in none form a last one.
                    items:
                      description: Partition is one stage of a rollout.
                      properties:
                        approval:
                          description: Approval makes the partition wait for an Approval
                            of the digest before it starts.
                          type: boolean
                        clusterGroup:
                          description: ClusterGroup names a ClusterGroup that the
                            cluster is in.
                          type: string
                        clusterGroupSelector:
                          description: ClusterGroupSelector matches the labels of
                            a ClusterGroup that the cluster is in.
                          nullable: true
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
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
                        clusterName:
                          description: ClusterName matches a Cluster's name, or its
                            management.cattle.io/cluster-display-name label.
                          type: string
                        clusterSelector:
                          description: ClusterSelector matches a Cluster's labels.
                            An empty selector matches every cluster.
                          nullable: true
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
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
                        maxUnavailable:
                          anyOf:
                          - type: integer
                          - type: string
                          description: MaxUnavailable is how many of the partition's
                            clusters, or what percentage, may be updating or unhealthy
                            at once.
                          nullable: true
                          x-kubernetes-int-or-string: true
                        name:
                          description: Name tells partitions apart in the status.
                          type: string
                        progressDeadline:
                          description: ProgressDeadline is how long a cluster may
                            take to become Ready before the partition has failed.
                          pattern: ^(0|([0-9]{1,6}(\.[0-9]+)?(ns|us|µs|ms|s|m|h)){1,4})$
                          type: string
                        soak:
                          description: Soak is how long all the partition's clusters
                            must stay Ready before the next partition starts.
                          pattern: ^(0|([0-9]{1,6}(\.[0-9]+)?(ns|us|µs|ms|s|m|h)){1,4})$
                          type: string
                      type: object
                    maxItems: 64
                    type: array
                type: object
              serviceAccount:
                description: ServiceAccount is the account, in the agent's namespace,
                  that the bundle is deployed as.
                type: string
              sourceTargets:
                description: |-
                  SourceTargets, if set, bound the clusters that get the bundle: each must match one of these as well. The builder
                  sets them where overrideTargets has replaced the source's targets.
                items:
                  description: Target is a named choice of clusters.
                  properties:
                    clusterGroup:
                      description: ClusterGroup names a ClusterGroup that the cluster
                        is in.
                      type: string
                    clusterGroupSelector:
                      description: ClusterGroupSelector matches the labels of a ClusterGroup
                        that the cluster is in.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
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
                    clusterName:
                      description: ClusterName matches a Cluster's name, or its management.cattle.io/cluster-display-name
                        label.
                      type: string
                    clusterSelector:
                      description: ClusterSelector matches a Cluster's labels. An
                        empty selector matches every cluster.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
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
                    name:
                      description: Name tells targets apart in messages.
                      type: string
                  type: object
                type: array
              targetCustomizationMode:
                description: TargetCustomizationMode is FirstMatch, the default, or
                  AllMatches. Without TargetRestrictions it is always FirstMatch.
                enum:
                - FirstMatch
                - AllMatches
                type: string
              targetRestrictions:
                description: TargetRestrictions are the clusters that get the bundle.
                  Customizations never add to them.
                items:
                  description: Target is a named choice of clusters.
                  properties:
                    clusterGroup:
                      description: ClusterGroup names a ClusterGroup that the cluster
                        is in.
                      type: string
                    clusterGroupSelector:
                      description: ClusterGroupSelector matches the labels of a ClusterGroup
                        that the cluster is in.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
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
                    clusterName:
                      description: ClusterName matches a Cluster's name, or its management.cattle.io/cluster-display-name
                        label.
                      type: string
                    clusterSelector:
                      description: ClusterSelector matches a Cluster's labels. An
                        empty selector matches every cluster.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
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
                    name:
                      description: Name tells targets apart in messages.
                      type: string
                  type: object
                type: array
              targets:
                description: |-
                  Targets holds the customizations, followed by a copy of TargetRestrictions. Without restrictions, each entry is
                  both a target and its customization, and the first that matches a cluster applies.
                items:
                  description: Customization gives the clusters that it matches options
                    of their own.
                  properties:
                    clusterGroup:
                      description: ClusterGroup names a ClusterGroup that the cluster
                        is in.
                      type: string
                    clusterGroupSelector:
                      description: ClusterGroupSelector matches the labels of a ClusterGroup
                        that the cluster is in.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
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
                    clusterName:
                      description: ClusterName matches a Cluster's name, or its management.cattle.io/cluster-display-name
                        label.
                      type: string
                    clusterSelector:
                      description: ClusterSelector matches a Cluster's labels. An
                        empty selector matches every cluster.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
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
                    correctDrift:
                      description: CorrectDrift undoes changes that others make to
                        the bundle's objects.
                      nullable: true
                      properties:
                        enabled:
                          description: Enabled turns the correction on.
                          type: boolean
                        force:
                          description: Force replaces objects instead of patching
                            them.
                          type: boolean
                        keepFailHistory:
                          description: KeepFailHistory changes nothing, since a correction
                            makes no revision. A failed one shows in the status.
                          type: boolean
                      type: object
                    createNamespace:
                      description: CreateNamespace creates the release's namespace
                        if it is missing. The default is true.
                      type: boolean
                    defaultNamespace:
                      description: DefaultNamespace is the namespace of the release,
                        and of objects that name none. The default is "default".
                      type: string
                    deleteCRDResources:
                      description: DeleteCRDResources lets a removal delete the bundle's
                        CustomResourceDefinitions, and so all their objects.
                      type: boolean
                    deleteNamespace:
                      description: DeleteNamespace deletes the release's namespace
                        when the bundle is removed.
                      type: boolean
                    diff:
                      description: Diff names differences from the release that are
                        not drift.
                      nullable: true
                      properties:
                        comparePatches:
                          description: ComparePatches are applied to the live and
                            the wanted object before they are compared.
                          items:
                            description: ComparePatch hides parts of the objects that
                              it names from drift detection.
                            properties:
                              apiVersion:
                                description: APIVersion is the object's group and
                                  version.
                                type: string
                              jsonPointers:
                                description: JSONPointers are paths that are left
                                  out of the comparison.
                                items:
                                  type: string
                                type: array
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
                              operations:
                                description: Operations are JSON Patch operations,
                                  or "ignore" for an object that may be missing.
                                items:
                                  description: PatchOperation is one step of a JSON
                                    Patch.
                                  properties:
                                    op:
                                      description: Op is the operation, usually "remove".
                                      type: string
                                    path:
                                      description: Path is the JSON Pointer that it
                                        acts on.
                                      type: string
                                    value:
                                      description: Value is its argument.
                                      type: string
                                  type: object
                                type: array
                            type: object
                          type: array
                      type: object
                    doNotDeploy:
                      description: DoNotDeploy keeps the bundle off the matching clusters,
                        and removes it from those that have it.
                      type: boolean
                    downstreamResources:
                      description: DownstreamResources are Secrets and ConfigMaps
                        copied from the Bundle's namespace to the release's.
                      items:
                        description: DownstreamResource names an object in the Bundle's
                          namespace.
                        properties:
                          kind:
                            description: Kind is Secret or ConfigMap, in any case.
                            type: string
                          name:
                            description: Name is the object's name.
                            type: string
                        type: object
                      type: array
                    forceSyncGeneration:
                      description: ForceSyncGeneration deploys the bundle again whenever
                        it changes.
                      format: int64
                      type: integer
                    helm:
                      description: Helm names the chart and its values, and tunes
                        the release.
                      nullable: true
                      properties:
                        atomic:
                          description: Atomic undoes a failed install or upgrade.
                          type: boolean
                        chart:
                          description: Chart is a directory or archive in the bundle,
                            a chart's name in Repo, or an archive, OCI or git URL.
                          type: string
                        disableCRDUpgrade:
                          description: DisableCRDUpgrade installs the files of the
                            chart's crds/ if they are missing, and never changes them.
                          type: boolean
                        disableDNS:
                          description: DisableDNS stops the chart's templates from
                            resolving host names.
                          type: boolean
                        disableDependencyUpdate:
                          description: DisableDependencyUpdate stops the build from
                            fetching dependencies that are missing from charts/.
                          type: boolean
                        disablePreProcess:
                          description: DisablePreProcess turns off ${ } templates
                            and TemplateValues.
                          type: boolean
                        force:
                          description: Force replaces objects instead of patching
                            them.
                          type: boolean
                        maxHistory:
                          description: MaxHistory is how many revisions of the release
                            are kept. The default is 2.
                          type: integer
                        releaseName:
                          description: ReleaseName is the name of the Helm release.
                            The default is made from the bundle's name.
                          maxLength: 53
                          type: string
                        repo:
                          description: Repo is the URL of a Helm repository, or the
                            oci:// URL of a chart.
                          type: string
                        skipSchemaValidation:
                          description: SkipSchemaValidation skips the check of the
                            values against values.schema.json.
                          type: boolean
                        takeOwnership:
                          description: TakeOwnership adopts objects that exist already.
                          type: boolean
                        templateValues:
                          additionalProperties:
                            type: string
                          description: TemplateValues are templates that are each
                            rendered, read as YAML, and replace a top-level value.
                          type: object
                        timeoutSeconds:
                          description: TimeoutSeconds, if positive, makes Helm wait
                            this long for the objects to be ready.
                          type: integer
                        values:
                          description: Values are the chart's values. Keys and strings
                            may hold ${ } templates.
                          nullable: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        valuesFiles:
                          description: ValuesFiles are files in the bundle that are
                            merged over Values, in order.
                          items:
                            type: string
                          type: array
                        valuesFrom:
                          description: ValuesFrom are ConfigMaps and Secrets in the
                            target cluster that are merged last, in order.
                          items:
                            description: ValuesFrom names values that live in the
                              target cluster. If both are set, the Secret is merged
                              over the ConfigMap.
                            properties:
                              configMapKeyRef:
                                description: ConfigMapKeyRef names a key of a ConfigMap.
                                nullable: true
                                properties:
                                  key:
                                    description: Key holds the values as YAML. The
                                      default is values.yaml.
                                    type: string
                                  name:
                                    description: Name is the object's name.
                                    type: string
                                  namespace:
                                    description: Namespace is the object's namespace.
                                      The default is the release's.
                                    type: string
                                type: object
                              secretKeyRef:
                                description: SecretKeyRef names a key of a Secret.
                                nullable: true
                                properties:
                                  key:
                                    description: Key holds the values as YAML. The
                                      default is values.yaml.
                                    type: string
                                  name:
                                    description: Name is the object's name.
                                    type: string
                                  namespace:
                                    description: Namespace is the object's namespace.
                                      The default is the release's.
                                    type: string
                                type: object
                            type: object
                          type: array
                        version:
                          description: Version is the chart's version, or a semver
                            range. The default is the newest stable version.
                          type: string
                        waitForJobs:
                          description: WaitForJobs includes Jobs in that wait.
                          type: boolean
                      type: object
                    ignore:
                      description: Ignore names conditions that do not count against
                        readiness.
                      nullable: true
                      properties:
                        conditions:
                          description: Conditions lists sets of fields. A condition
                            that has all the fields of one set is ignored.
                          items:
                            additionalProperties:
                              type: string
                            type: object
                          type: array
                      type: object
                    keepResources:
                      description: KeepResources leaves the objects in place when
                        the bundle is removed.
                      type: boolean
                    kustomize:
                      description: Kustomize names the kustomization to build.
                      nullable: true
                      properties:
                        dir:
                          description: Dir is the kustomization's directory. The default
                            is the bundle's.
                          type: string
                      type: object
                    name:
                      description: Name identifies the customization. The default
                        is target000, target001 and so on, by position.
                      type: string
                    namespace:
                      description: Namespace is the namespace of the release and of
                        every object. A cluster-scoped object is then an error.
                      type: string
                    namespaceAnnotations:
                      additionalProperties:
                        type: string
                      description: NamespaceAnnotations are added to the release's
                        namespace.
                      type: object
                    namespaceLabels:
                      additionalProperties:
                        type: string
                      description: NamespaceLabels are added to the release's namespace.
                      type: object
                    serviceAccount:
                      description: ServiceAccount is the account, in the agent's namespace,
                        that the bundle is deployed as.
                      type: string
                    yaml:
                      description: YAML names the overlays for raw manifests.
                      nullable: true
                      properties:
                        overlays:
                          description: Overlays are directories under overlays/ whose
                            files replace, add to or patch the bundle's, in order.
                          items:
                            type: string
                          type: array
                      type: object
                  type: object
                type: array
              valuesHash:
                description: |-
                  ValuesHash is set by Rancher Fleet, which then keeps the Helm values in a Secret. Such a Bundle is not deployed
                  until its source is built again, or fleet migrate has moved the values here.
                type: string
              withdrawn:
                description: |-
                  Withdrawn says that the source no longer holds the bundle. It is removed from each cluster that is not paused,
                  and then deleted.
                type: boolean
              yaml:
                description: YAML names the overlays for raw manifests.
                nullable: true
                properties:
                  overlays:
                    description: Overlays are directories under overlays/ whose files
                      replace, add to or patch the bundle's, in order.
                    items:
                      type: string
                    type: array
                type: object
            type: object
          status:
            description: Status is how far that has come.
            properties:
              build:
                description: Build is the builder's report on inline content.
                properties:
                  contentHash:
                    description: ContentHash is the hash of the content that the report
                      is about.
                    type: string
                  error:
                    description: Error is why that content was not published.
                    properties:
                      message:
                        description: Message names the file or object, the cause and
                          the next step.
                        type: string
                      path:
                        description: Path is the bundle's path in its source, if the
                          problem is one bundle's.
                        type: string
                      reason:
                        description: Reason is the cause in one word, for programs.
                        type: string
                    required:
                    - message
                    - reason
                    type: object
                  warnings:
                    description: Warnings are likely mistakes that did not stop the
                      build.
                    items:
                      description: Problem is a cause of trouble, or a warning.
                      properties:
                        message:
                          description: Message names the file or object, the cause
                            and the next step.
                          type: string
                        path:
                          description: Path is the bundle's path in its source, if
                            the problem is one bundle's.
                          type: string
                        reason:
                          description: Reason is the cause in one word, for programs.
                          type: string
                      required:
                      - message
                      - reason
                      type: object
                    type: array
                required:
                - contentHash
                type: object
              conditions:
                description: Conditions are Ready, Reconciling, Stalled, Warnings
                  and Views.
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
                  readyClusters:
                    description: ReadyClusters is READY/DESIRED.
                    type: string
                  state:
                    description: State is the worst state of any cluster, and empty
                      when all are Ready.
                    type: string
                type: object
              maxUnavailable:
                description: MaxUnavailable is how many may be.
                type: integer
              maxUnavailablePartitions:
                description: MaxUnavailablePartitions is how many may do so before
                  the rollout waits.
                type: integer
              observedGeneration:
                description: ObservedGeneration is the metadata.generation that the
                  status describes.
                format: int64
                type: integer
              partitions:
                description: Partitions describes the first 100 stages of the rollout,
                  if spec.rolloutStrategy can hold a change back.
                items:
                  description: PartitionStatus is how far a rollout has come in one
                    partition.
                  properties:
                    approvedBy:
                      description: ApprovedBy is who approved the target for the partition.
                      type: string
                    count:
                      description: Count counts its clusters.
                      type: integer
                    maxUnavailable:
                      description: MaxUnavailable is how many of them may be unavailable
                        at once.
                      type: integer
                    name:
                      description: Name is the partition's name.
                      type: string
                    ready:
                      description: Ready counts the clusters that are Ready on the
                        target.
                      type: integer
                    readyAt:
                      description: ReadyAt is when all became Ready on the target,
                        if they still are.
                      format: date-time
                      type: string
                    slowest:
                      description: Slowest is the cluster that is nearest to the progress
                        deadline, if that is running for any.
                      properties:
                        cluster:
                          description: Cluster is NAMESPACE/NAME.
                          type: string
                        since:
                          description: Since is when it was sent the target, plus
                            the time for which its deadline has stood still.
                          format: date-time
                          type: string
                      required:
                      - cluster
                      - since
                      type: object
                    state:
                      description: State is Waiting, WaitApproval, Progressing, Soaking,
                        Failed or Done.
                      type: string
                    troubledAt:
                      description: TroubledAt is when that last ceased to hold. The
                        progress deadline counts from then.
                      format: date-time
                      type: string
                    unavailable:
                      description: Unavailable counts those that are.
                      type: integer
                    updated:
                      description: Updated counts those that have been sent the target.
                      type: integer
                  type: object
                type: array
              rollout:
                description: Rollout says which versions are on their way, and which
                  were rolled back.
                properties:
                  formerlyStable:
                    description: FormerlyStable lists the digests of stored revisions
                      that were stable before. An undo to one needs no approval.
                    items:
                      type: string
                    type: array
                  rejected:
                    description: Rejected lists the digests that were rolled back,
                      oldest first. None rolls out again unless it is retried.
                    items:
                      description: Rejection records a rollback.
                      properties:
                        cause:
                          description: Cause names the partition, the cluster and
                            its trouble.
                          type: string
                        digest:
                          description: Digest is the artifact that failed.
                          type: string
                        revision:
                          description: Revision names its ControllerRevision.
                          type: string
                        time:
                          description: Time is when it was rejected.
                          format: date-time
                          type: string
                      required:
                      - cause
                      - digest
                      - revision
                      - time
                      type: object
                    type: array
                  stable:
                    description: Stable names the last ControllerRevision that finished
                      rolling out.
                    type: string
                  target:
                    description: Target names the ControllerRevision that is rolling
                      out.
                    type: string
                  undoneTo:
                    description: UndoneTo is the target's digest while an undo keeps
                      the spec's from being the target.
                    type: string
                type: object
              summary:
                description: Summary counts the targeted clusters by state.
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
              unavailable:
                description: Unavailable counts the clusters that are updating or
                  unhealthy.
                type: integer
              unavailablePartitions:
                description: UnavailablePartitions counts the partitions that have
                  started and hold the next one back.
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
