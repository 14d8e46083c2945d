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
        - {name: Requester, type: string, jsonPath: .status.requestedBy}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: .status.message}
      schema:
        openAPIV3Schema:
          description: >-
            A one-time operation on a cluster. Operations run one at a time, oldest first, but
            RecoverQuorum and Restore replace any other operation. Deleting an operation that has
            started does not stop it, except for a Restore that has not yet copied the data. A Restore
            that cannot start, or makes no progress, fails after the cluster's unreachableFor.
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
                - rule: has(self.clusterID) || !(self.type in ['RecoverQuorum', 'Restore', 'Promote'])
                  fieldPath: .clusterID
                  message: write the cluster's status.clusterID, which keeps this from running twice
                - rule: has(self.member) == (self.type in ['ReplaceMember', 'MoveLeader'])
                  fieldPath: .member
                  message: ReplaceMember and MoveLeader need a member's name, and no other type takes one
                - rule: self.type == 'Restore' || !(has(self.revision) || has(self.time) || has(self.timeline))
                  message: only Restore takes a revision, a time or a timeline
                - rule: "!(has(self.revision) && has(self.time))"
                  message: write a revision or a time, not both
                - rule: self.type == 'Promote' || !has(self.force)
                  fieldPath: .force
                  message: only Promote takes force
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
                    RecoverQuorum bootstraps the cluster again after its quorum is lost. Restore is a
                    point-in-time restore from the backup archive. Both can lose writes. ReplaceMember
                    replaces a member with a new member on a new PVC. MoveLeader makes a member the
                    leader. Restart is a rolling restart. RotateCA replaces the operator's CAs.
                    RotateRootPassword replaces the generated root password. Promote makes a standby take
                    the place of its source.
                  type: string
                  maxLength: 32
                  enum: [RecoverQuorum, Restore, ReplaceMember, MoveLeader, Restart, RotateCA, RotateRootPassword, Promote]
                clusterID:
                  description: >-
                    The cluster's status.clusterID. The operation is refused if the cluster has a
                    different id. Promote requires this field. So do RecoverQuorum and Restore, which
                    give the cluster a new id.
                  type: string
                  maxLength: 32
                  x-kubernetes-validations:
                    - rule: self.matches('^[1-9a-f][0-9a-f]{0,15}$')
                      message: write the cluster's status.clusterID, such as "5f1c0e7a9b3d2c41"
                force:
                  description: >-
                    For Promote, if the source is gone. Its last writes may be lost, and the revision
                    jumps. It is refused while the source answers.
                  type: boolean
                member:
                  description: >-
                    Required for ReplaceMember and MoveLeader. The member to replace, or the member that
                    should become the leader.
                  type: string
                  minLength: 1
                  maxLength: 63
                revision:
                  description: For Restore. Restores the data as it was at this revision.
                  type: integer
                  format: int64
                  minimum: 1
                time:
                  description: >-
                    For Restore. Restores the data as it was at this time, such as 2027-01-04T10:00:00Z.
                    With neither revision nor time, the newest point in the archive is restored.
                  type: string
                  format: date-time
                  maxLength: 40
                timeline:
                  description: >-
                    For Restore. The timeline to restore, with its ancestors, whichever cluster wrote
                    it. Defaults to the cluster's own history.
                  type: string
                  maxLength: 128
                  x-kubernetes-validations:
                    - rule: self.matches('^[0-9A-Za-z][-0-9A-Za-z._]*$')
                      message: write a timeline's name alone, such as 20270104T100000.000Z-5f1c0e7a9b3d2c41-7d01c3aa
            status:
              description: The progress of the operation.
              type: object
              # This default stays if the cluster does not exist, because no operator reads it.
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
                    Pending, Running, Succeeded or Failed. If an operation failed without changing
                    anything, the reason of its Ready condition is Refused.
                  type: string
                message: {type: string, description: "What the operation is waiting for, or how it ended."}
                requestedBy:
                  description: >-
                    The Kubernetes user who created the resource. It comes from the annotation
                    quorate.io/requested-by, and only if the admission policy has checked that.
                  type: string
                startedAt:
                  description: When the operator started the operation.
                  type: string
                  format: date-time
                finishedAt: {type: string, format: date-time, description: When the operation ended.}
                steps:
                  description: The last 40 steps, newest last. Each step is also an Event of the cluster.
                  type: array
                  items:
                    type: object
                    properties:
                      time: {type: string, format: date-time, description: When the step happened.}
                      action: {type: string, description: The reason of the step's Event.}
                      message: {type: string, description: What happened.}
                conditions:
                  description: Ready, which is true once the operation has succeeded.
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
