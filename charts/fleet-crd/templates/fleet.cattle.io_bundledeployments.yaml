---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: bundledeployments.fleet.cattle.io
spec:
  group: fleet.cattle.io
  names:
    kind: BundleDeployment
    listKind: BundleDeploymentList
    plural: bundledeployments
    singular: bundledeployment
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.display.deployed
      name: Deployed
      type: string
    - jsonPath: .status.display.monitored
      name: Monitored
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          BundleDeployment shows one bundle on one cluster. It is a view of a record's entry, for people and scripts: the
          controller writes it a little after the fact, and nothing reads it.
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
            description: Spec holds what Rancher Fleet stored, until its cluster is
              migrated. A view has none.
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: Status is the state of the deployment.
            properties:
              artifact:
                description: Artifact is what the cluster was last sent, as REPOSITORY@DIGEST.
                type: string
              conditions:
                description: Conditions are Ready and Deployed.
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
                  deployed:
                    description: Deployed is True if the wanted version is installed.
                    type: string
                  monitored:
                    description: Monitored is True if the agent is online and watches
                      it.
                    type: string
                  state:
                    description: State is the state of the deployment.
                    type: string
                type: object
              incompleteState:
                description: IncompleteState is true if there are more troubled objects
                  than are listed.
                type: boolean
              modifiedStatus:
                description: ModifiedStatus lists objects that are not as their release
                  has them.
                items:
                  description: ModifiedStatus is an object that is not as its release
                    has it.
                  properties:
                    apiVersion:
                      description: APIVersion is the object's group and version.
                      type: string
                    delete:
                      description: Delete is never set. It is there for scripts that
                        were written for Rancher Fleet.
                      type: boolean
                    kind:
                      description: Kind is the object's kind.
                      type: string
                    missing:
                      description: Missing is true if the object does not exist.
                      type: boolean
                    name:
                      description: Name is the object's name.
                      type: string
                    namespace:
                      description: Namespace is empty for a cluster-scoped object.
                      type: string
                    patch:
                      description: Patch names the fields that differ.
                      type: string
                  type: object
                type: array
              nonModified:
                description: NonModified is true if it is installed, and no object
                  differs from the release.
                type: boolean
              nonReadyStatus:
                description: NonReadyStatus lists objects that are not healthy.
                items:
                  description: NonReadyStatus is an object that is not healthy.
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
              ready:
                description: Ready is true if the wanted version is installed and
                  healthy.
                type: boolean
              resourceCounts:
                description: ResourceCounts counts the release's objects by state.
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
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
    subresources:
      status: {}
