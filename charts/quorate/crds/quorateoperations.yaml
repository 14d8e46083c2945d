apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: quorateoperations.quorate.io
spec:
  group: quorate.io
  scope: Namespaced
  names:
    kind: QuorateOperation
    listKind: QuorateOperationList
    plural: quorateoperations
    singular: quorateoperation
    shortNames: [qop]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Cluster, type: string, jsonPath: .spec.cluster}
        - {name: Type, type: string, jsonPath: .spec.type}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: .status.message}
      schema:
        openAPIV3Schema:
          description: >-
            Something to be done to a cluster, once. Operations run one at a time, oldest first, but
            RecoverQuorum and Restore take the place of any other. Deleting one that has begun stops
            only a Restore that has not yet copied the data. A Restore that cannot begin, or makes no
            progress, fails after the cluster's unreachableFor.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What to do. It cannot be edited.
              type: object
              required: [cluster, type]
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: an operation runs once and cannot be edited; create another
                - rule: has(self.clusterID) || !(self.type in ['RecoverQuorum', 'Restore'])
                  fieldPath: .clusterID
                  message: write the cluster's status.clusterID, which keeps this from running twice
                - rule: has(self.member) == (self.type in ['ReplaceMember', 'MoveLeader'])
                  fieldPath: .member
                  message: ReplaceMember and MoveLeader need a member's name, and no other type takes one
                - rule: self.type == 'Restore' || !(has(self.revision) || has(self.time) || has(self.timeline))
                  message: only Restore takes a revision, a time or a timeline
                - rule: "!(has(self.revision) && has(self.time))"
                  message: write a revision or a time, not both
              properties:
                cluster:
                  description: The name of a QuorateCluster in this namespace.
                  type: string
                  maxLength: 52
                  x-kubernetes-validations:
                    - rule: self.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')
                      message: write the name of a QuorateCluster in this namespace
                type:
                  description: >-
                    RecoverQuorum founds the cluster anew once its quorum is lost, and Restore takes its
                    data back to a point in the archive; both can lose writes. ReplaceMember puts a new
                    member on a new claim in the place of one. MoveLeader makes a member the leader.
                    Restart restarts the members one at a time. RotateCA replaces the operator's CAs,
                    and RotateRootPassword the generated password.
                  type: string
                  maxLength: 32
                  enum: [RecoverQuorum, Restore, ReplaceMember, MoveLeader, Restart, RotateCA, RotateRootPassword]
                clusterID:
                  description: >-
                    The cluster's status.clusterID. The operation is refused if the cluster has
                    another. RecoverQuorum and Restore need it, and change it.
                  type: string
                  maxLength: 32
                  x-kubernetes-validations:
                    - rule: self.matches('^[1-9a-f][0-9a-f]{0,15}$')
                      message: write the cluster's status.clusterID, such as "5f1c0e7a9b3d2c41"
                member:
                  description: >-
                    For ReplaceMember and MoveLeader, which need it: the member to replace, or the one
                    that is to lead.
                  type: string
                  minLength: 1
                  maxLength: 63
                revision:
                  description: >-
                    For Restore: the data is to be as it was at this revision.
                  type: integer
                  format: int64
                  minimum: 1
                time:
                  description: >-
                    Or as it was at this time, such as 2027-01-04T10:00:00Z. With neither, the newest
                    point in the archive is restored.
                  type: string
                  format: date-time
                  maxLength: 40
                timeline:
                  description: >-
                    For Restore: the timeline to restore, with its ancestors, whoever wrote it. By
                    default the cluster's own history.
                  type: string
                  maxLength: 128
                  x-kubernetes-validations:
                    - rule: self.matches('^[0-9A-Za-z][-0-9A-Za-z._]*$')
                      message: write a timeline's name alone, such as 20270104T100000.000Z-5f1c0e7a9b3d2c41-7d01c3aa
            status:
              description: How far it has got.
              type: object
              # No operator looks at a resource whose cluster does not exist.
              default:
                phase: Pending
                message: &unanswered >-
                  waiting for the operator; if this lasts, check that spec.cluster names a
                  QuorateCluster in this namespace
                conditions:
                  - type: Ready
                    status: Unknown
                    reason: Pending
                    message: *unanswered
                    lastTransitionTime: "1970-01-01T00:00:00Z"
              properties:
                phase:
                  description: >-
                    Pending, Running, Succeeded or Failed. If one that failed has changed nothing,
                    the reason of its Ready condition is Refused.
                  type: string
                message: {type: string, description: "What it waits for, or how it ended."}
                startedAt: {type: string, format: date-time, description: When the operator took it up.}
                finishedAt: {type: string, format: date-time, description: When it ended.}
                steps:
                  description: The last 40, newest last. Each is also an Event of the cluster.
                  type: array
                  items:
                    type: object
                    properties:
                      time: {type: string, format: date-time, description: When it happened.}
                      action: {type: string, description: The reason of its Event.}
                      message: {type: string, description: What happened.}
                conditions:
                  description: Ready, which is true once it has succeeded.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64}
