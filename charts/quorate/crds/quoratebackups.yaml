apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: quoratebackups.quorate.io
spec:
  group: quorate.io
  scope: Namespaced
  names:
    kind: QuorateBackup
    listKind: QuorateBackupList
    plural: quoratebackups
    singular: quoratebackup
    shortNames: [qbk]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Cluster, type: string, jsonPath: .spec.cluster}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Revision, type: integer, jsonPath: .status.revision}
        - {name: Size, type: integer, jsonPath: .status.size}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, priority: 1, jsonPath: .status.message}
      schema:
        openAPIV3Schema:
          description: >-
            One full snapshot, taken now and stored in the cluster's backup archive. The cluster's
            retention decides how long the snapshot is kept. Deleting this resource does not delete the
            snapshot.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What to back up. It cannot be edited.
              type: object
              required: [cluster]
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: a backup is taken once and cannot be edited; create another
              properties:
                cluster:
                  description: The name of a QuorateCluster in this namespace that has spec.backup.
                  type: string
                  maxLength: 52
                  x-kubernetes-validations:
                    - rule: self.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')
                      message: write the name of a QuorateCluster in this namespace
            status:
              description: The progress of the backup, and the snapshot once it is stored.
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
                    Pending, Running, Succeeded or Failed. It becomes Expired once the snapshot is no
                    longer in the cluster's archive.
                  type: string
                message: {type: string, description: "What the backup is waiting for, or how it ended."}
                clusterID: {type: string, description: The cluster's id at the time of the snapshot.}
                revision: {type: integer, format: int64, description: The revision that the snapshot holds.}
                index:
                  description: The index of the last log entry in the snapshot.
                  type: integer
                  format: int64
                time:
                  description: The time of the last change in the snapshot.
                  type: string
                  format: date-time
                size: {type: integer, format: int64, description: "The size of the stored object, in bytes."}
                sha256: {type: string, description: The SHA-256 of the stored object.}
                location: {type: string, description: "Where the snapshot is stored, as a URL such as s3://BUCKET/KEY."}
                conditions:
                  description: Ready, which is true from when the backup succeeds until it expires.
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
