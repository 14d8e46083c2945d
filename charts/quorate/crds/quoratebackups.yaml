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
            One full snapshot, taken now into the cluster's archive. The cluster's retention decides
            how long it is kept; deleting this resource deletes nothing.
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
              description: How far it has got, and the snapshot once it is stored.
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
                phase: {type: string, description: "Pending, Running, Succeeded or Failed; and Expired once the snapshot has left the cluster's archive."}
                message: {type: string, description: "What it waits for, or how it ended."}
                clusterID: {type: string, description: The id that the cluster had.}
                revision: {type: integer, format: int64, description: The revision that the snapshot holds.}
                index: {type: integer, format: int64, description: The index of the last log entry in it.}
                time: {type: string, format: date-time, description: The time of the last change in it.}
                size: {type: integer, format: int64, description: "The size of the stored object, in bytes."}
                sha256: {type: string, description: The SHA-256 of the stored object.}
                location: {type: string, description: "Where it is, as s3://BUCKET/KEY."}
                conditions:
                  description: Ready, which is true from when it has succeeded until it expires.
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
