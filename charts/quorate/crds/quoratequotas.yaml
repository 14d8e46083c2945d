apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: quoratequotas.quorate.io
spec:
  group: quorate.io
  scope: Namespaced
  names:
    kind: QuorateQuota
    listKind: QuorateQuotaList
    plural: quoratequotas
    singular: quoratequota
    shortNames: [qquota]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Cluster, type: string, jsonPath: .spec.cluster}
        - {name: Prefix, type: string, jsonPath: .spec.prefix}
        - {name: Storage, type: string, jsonPath: .spec.storage}
        - {name: User, type: string, jsonPath: .spec.user}
        - {name: Requests, type: integer, jsonPath: .spec.requestsPerSecond}
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - name: Message
          type: string
          priority: 1
          jsonPath: .status.conditions[?(@.type=="Ready")].message
      schema:
        openAPIV3Schema:
          description: >-
            A limit for one tenant of a cluster: the bytes of a prefix, or the requests of a user.
            Deleting the resource lifts the limit.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: Either a prefix with storage, or a user with requestsPerSecond.
              type: object
              required: [cluster]
              x-kubernetes-validations:
                - rule: >-
                    has(self.prefix) != has(self.user) && has(self.prefix) == has(self.storage) &&
                    has(self.user) == has(self.requestsPerSecond)
                  message: write either prefix and storage, or user and requestsPerSecond
              properties:
                cluster:
                  description: The name of a QuorateCluster in this namespace. It cannot be edited.
                  type: string
                  maxLength: 52
                  x-kubernetes-validations:
                    - rule: self.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')
                      message: write the name of a QuorateCluster in this namespace
                    - rule: self == oldSelf
                      message: cannot be changed; create another resource for the other cluster
                prefix:
                  description: The keys that start with this prefix.
                  type: string
                  minLength: 1
                  maxLength: 512
                storage:
                  description: What those keys may hold, with their history, such as 500Mi.
                  type: string
                  maxLength: 32
                  x-kubernetes-validations:
                    - rule: isQuantity(self) && !self.endsWith('m') && !quantity(self).isLessThan(quantity('1Ki'))
                      message: write a size of at least 1Ki, such as 500Mi
                user:
                  description: The name of a user of the cluster, other than root.
                  type: string
                  minLength: 1
                  maxLength: 253
                  x-kubernetes-validations:
                    - rule: self != 'root'
                      message: root cannot have a quota
                requestsPerSecond:
                  description: How many requests each member takes from that user in a second.
                  type: integer
                  format: int64
                  minimum: 1
                  maximum: 1000000
            status:
              description: Whether the cluster has the quota.
              type: object
              # This default stays if the cluster does not exist, because no operator reads it.
              default:
                conditions:
                  - type: Ready
                    status: Unknown
                    reason: Pending
                    message: >-
                      waiting for the operator; if this lasts, spec.cluster is mistyped, and names no
                      QuorateCluster in this namespace
                    lastTransitionTime: "1970-01-01T00:00:00Z"
              properties:
                observedGeneration:
                  description: The metadata.generation that this status is about.
                  type: integer
                  format: int64
                conditions:
                  description: Ready, which is true while the members enforce the quota.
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
