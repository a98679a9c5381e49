---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: ocirepos.fleet.cattle.io
spec:
  group: fleet.cattle.io
  names:
    categories:
    - fleet
    kind: OCIRepo
    listKind: OCIRepoList
    plural: ocirepos
    singular: ocirepo
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.repo
      name: Repo
      type: string
    - jsonPath: .status.revision
      name: Revision
      type: string
    - jsonPath: .status.display.readyBundleDeployments
      name: BundleDeployments-Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: OCIRepo deploys the bundles of a signed set in a registry, such
          as fleet bundle push publishes.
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
            description: Spec says which set to follow and which clusters get it.
            properties:
              allowTargetOverride:
                description: AllowTargetOverride lets the overrideTargets of a fleet.yaml
                  reach clusters outside Targets, as in Rancher Fleet.
                type: boolean
              caBundle:
                description: CABundle holds further PEM certificates to trust for
                  the registry.
                format: byte
                type: string
              clientSecretName:
                description: |-
                  ClientSecretName names the Secret with the hub's credential for Repo: a .dockerconfigjson, or a username and
                  a password.
                type: string
              correctDrift:
                description: CorrectDrift undoes changes that others make to the objects.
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
              deleteNamespace:
                description: DeleteNamespace deletes a release's namespace, in the
                  target cluster, when its bundle is removed.
                type: boolean
              digest:
                description: Digest names one set, as sha256:HEX.
                type: string
              disablePolling:
                description: DisablePolling checks the registry only when the spec
                  changes.
                type: boolean
              forceSyncGeneration:
                description: ForceSyncGeneration builds and deploys everything again
                  whenever it changes.
                format: int64
                type: integer
              insecureSkipTLSVerify:
                description: InsecureSkipTLSVerify accepts any certificate from the
                  registry.
                type: boolean
              keepResources:
                description: KeepResources leaves the objects in place when a bundle
                  is removed.
                type: boolean
              paused:
                description: Paused keeps every cluster on what it has.
                type: boolean
              plainHTTP:
                description: PlainHTTP reaches the registry without TLS.
                type: boolean
              pollingInterval:
                description: PollingInterval is how often the registry is checked
                  for a new set. The default is 15s.
                nullable: true
                pattern: ^(0|([0-9]{1,6}(\.[0-9]+)?(ns|us|µs|ms|s|m|h)){1,4})$
                type: string
              repo:
                description: Repo is the repository, as oci://HOST/PATH. It may end
                  in :TAG or @DIGEST, in place of the next three fields.
                minLength: 1
                type: string
              semver:
                description: Semver follows the tag that is the highest version in
                  this range.
                type: string
              serviceAccount:
                description: ServiceAccount is the account, in the agent's namespace,
                  that bundles are deployed as.
                type: string
              tag:
                description: Tag is the tag to follow. The default is latest.
                type: string
              targetNamespace:
                description: TargetNamespace is the namespace of every release and
                  object. A cluster-scoped object is then an error.
                type: string
              targets:
                description: Targets are the clusters to deploy to. The default is
                  the ClusterGroup "default".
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
              verify:
                description: Verify says who must have signed the set and each of
                  its bundles. The default is the builder's own key.
                properties:
                  deniedDigests:
                    description: DeniedDigests are sets and bundles that are refused,
                      whoever signed them.
                    items:
                      type: string
                    type: array
                  deniedKeys:
                    description: DeniedKeys are PEM public keys, or their fingerprints,
                      whose signatures do not count.
                    items:
                      type: string
                    type: array
                  signers:
                    description: Signers are the keys and identities that may sign.
                    items:
                      description: Signer is a key, or a keyless identity.
                      properties:
                        issuer:
                          description: Issuer is the OIDC issuer of a keyless identity.
                          type: string
                        key:
                          description: Key is a PEM public key. Several, as during
                            a rotation, count as one signer.
                          type: string
                        name:
                          description: Name stands in messages.
                          type: string
                        subject:
                          description: Subject is the subject of that identity's certificate.
                          type: string
                        subjectRegexp:
                          description: SubjectRegexp, in place of Subject, matches
                            the whole of it.
                          type: string
                      type: object
                    minItems: 1
                    type: array
                  threshold:
                    description: Threshold is how many of them must have signed. The
                      default is one.
                    type: integer
                  trustedRoot:
                    description: TrustedRoot is the content of Sigstore's trusted_root.json,
                      which keyless signers need.
                    type: string
                required:
                - signers
                type: object
              webhookSecret:
                description: WebhookSecret names the Secret that authenticates the
                  registry's notices of a push.
                type: string
            required:
            - repo
            type: object
          status:
            description: Status is how far that has come.
            properties:
              build:
                description: Build is the builder's report.
                properties:
                  builtGeneration:
                    description: BuiltGeneration is the metadata.generation of the
                      source that Revision was built for.
                    format: int64
                    type: integer
                  bundlesHash:
                    description: BundlesHash identifies the Bundles that the build
                      left on the hub.
                    type: string
                  change:
                    description: Change is the last revision that changed a bundle,
                      or failed to build.
                    properties:
                      foundAt:
                        description: FoundAt is when the builder first saw it.
                        format: date-time
                        type: string
                      revision:
                        description: Revision is a commit, the digest of a set, or
                          a chart's version.
                        type: string
                    required:
                    - foundAt
                    - revision
                    type: object
                  defaults:
                    description: Defaults names the fields that the namespace's Policies
                      filled in for that build, with their values.
                    type: string
                  errorCount:
                    description: ErrorCount counts all of them.
                    type: integer
                  errors:
                    description: Errors holds the first causes that kept a bundle
                      from being published. Such a bundle keeps its last good digest.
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
                  fetchError:
                    description: FetchError is why the last poll failed. The fields
                      from Revision on then describe an earlier build.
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
                  observedGeneration:
                    description: ObservedGeneration is the metadata.generation of
                      the source that the report is about.
                    format: int64
                    type: integer
                  rejected:
                    description: Rejected is why the spec cannot be acted on. The
                      fields from Revision on then describe an earlier build.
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
                  reread:
                    description: Reread is the value of status.reread that the builder
                      saw before it began its last successful read.
                    type: string
                  revision:
                    description: 'Revision is what was last built: a commit, the digest
                      of a set, or a chart''s version.'
                    type: string
                  set:
                    description: Set is the published set of the source's bundles,
                      as REPOSITORY@DIGEST.
                    type: string
                  warningCount:
                    description: WarningCount counts all of them.
                    type: integer
                  warnings:
                    description: Warnings holds the first likely mistakes that did
                      not stop the build.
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
                - observedGeneration
                type: object
              conditions:
                description: Conditions are Ready, Reconciling, Stalled, Accepted
                  and Warnings, and GitPolling on a GitRepo or Polled on the others.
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
              desiredReadyClusters:
                description: DesiredReadyClusters counts the clusters that should
                  run some bundle of the source.
                type: integer
              display:
                description: Display holds short texts for tables.
                properties:
                  error:
                    description: Error is true when the source needs a person.
                    type: boolean
                  message:
                    description: Message is the message of the Ready condition.
                    type: string
                  readyBundleDeployments:
                    description: ReadyBundleDeployments is READY/DESIRED.
                    type: string
                  state:
                    description: State is the worst state of any deployment, and empty
                      when all are Ready.
                    type: string
                type: object
              lastDelivery:
                description: LastDelivery is the last change that became Ready on
                  every cluster that was online.
                properties:
                  foundAt:
                    description: FoundAt is when the builder first saw it.
                    format: date-time
                    type: string
                  readyAt:
                    description: ReadyAt is when the controller first saw it Ready
                      on every cluster that was online.
                    format: date-time
                    type: string
                  revision:
                    description: Revision is a commit, the digest of a set, or a chart's
                      version.
                    type: string
                required:
                - foundAt
                - readyAt
                - revision
                type: object
              observedGeneration:
                description: ObservedGeneration is the metadata.generation that the
                  conditions describe.
                format: int64
                type: integer
              perClusterResourceCounts:
                additionalProperties:
                  description: ResourceCounts counts objects, over all deployments,
                    by state.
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
                description: PerClusterResourceCounts holds the same for each cluster,
                  by NAMESPACE/NAME, if there are at most 100.
                type: object
              readyClusters:
                description: ReadyClusters counts those on which all its bundles are
                  Ready.
                type: integer
              reread:
                description: |-
                  Reread asks the builder to read the source afresh, after the hub was found to be restored from a backup. The
                  builder answers with the same value in its report.
                type: string
              resourceCounts:
                description: ResourceCounts counts the objects of all deployments
                  by state.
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
              resources:
                description: Resources lists up to 200 objects that the bundles render
                  to, troubled ones first.
                items:
                  description: SourceResource is one object of a source, over all
                    its clusters.
                  properties:
                    apiVersion:
                      description: APIVersion is the object's group and version.
                      type: string
                    id:
                      description: ID is NAMESPACE/NAME, or NAME.
                      type: string
                    kind:
                      description: Kind is the object's kind.
                      type: string
                    message:
                      description: Message is its trouble on one of them.
                      type: string
                    name:
                      description: Name is the object's name.
                      type: string
                    namespace:
                      description: Namespace is empty for a cluster-scoped object.
                      type: string
                    perClusterState:
                      description: PerClusterState names up to three clusters for
                        each state but Ready.
                      properties:
                        missing:
                          description: Missing names clusters where it does not exist.
                          items:
                            type: string
                          type: array
                        modified:
                          description: Modified names clusters where it differs from
                            its release.
                          items:
                            type: string
                          type: array
                        notReady:
                          description: NotReady names clusters where the object is
                            not healthy.
                          items:
                            type: string
                          type: array
                        orphaned:
                          description: Orphaned is always empty. It is there for scripts
                            that were written for Rancher Fleet.
                          items:
                            type: string
                          type: array
                        unknown:
                          description: Unknown names clusters that are offline.
                          items:
                            type: string
                          type: array
                        waitApplied:
                          description: WaitApplied names clusters where its wanted
                            version is not installed.
                          items:
                            type: string
                          type: array
                      type: object
                    state:
                      description: State is the object's worst state on any cluster.
                      type: string
                    type:
                      description: Type is the kind in lower case, after its group
                        and a dot.
                      type: string
                  type: object
                type: array
              revision:
                description: Revision is the set that the conditions describe, as
                  TAG@DIGEST or DIGEST.
                type: string
              summary:
                description: Summary counts the deployments of the source's bundles
                  by state.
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
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name of an OCIRepo is a label on its Bundles, so it can have
            at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
