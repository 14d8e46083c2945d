apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: quorateroles.quorate.io
spec:
  group: quorate.io
  scope: Namespaced
  names:
    kind: QuorateRole
    listKind: QuorateRoleList
    plural: quorateroles
    singular: quoraterole
    shortNames: [qrole]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Cluster, type: string, jsonPath: .spec.cluster}
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
      schema:
        openAPIV3Schema:
          description: >-
            A role in a cluster, with the same name as this resource. The operator keeps the role as it
            is declared here. The name cannot be root.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: self.metadata.name != 'root'
              message: the role root is built in and may do everything; choose another name
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What the role allows.
              type: object
              required: [cluster]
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
                permissions:
                  description: The role's permissions. Each has either a prefix or a key.
                  type: array
                  maxItems: 256
                  items:
                    type: object
                    required: [access]
                    x-kubernetes-validations:
                      - rule: has(self.prefix) != has(self.key)
                        message: write either a prefix or a key
                    properties:
                      prefix:
                        description: All keys that start with this prefix. An empty prefix means every key.
                        type: string
                        maxLength: 1024
                      key:
                        description: Only this key.
                        type: string
                        minLength: 1
                        maxLength: 1024
                      access:
                        description: What users with this role may do with those keys.
                        type: string
                        enum: [Read, Write, ReadWrite]
            status:
              description: Whether the cluster has the role.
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
                  description: Ready, which is true while the role is as declared.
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
