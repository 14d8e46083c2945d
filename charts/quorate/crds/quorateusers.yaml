apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: quorateusers.quorate.io
spec:
  group: quorate.io
  scope: Namespaced
  names:
    kind: QuorateUser
    listKind: QuorateUserList
    plural: quorateusers
    singular: quorateuser
    shortNames: [quser]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Cluster, type: string, jsonPath: .spec.cluster}
        - {name: Secret, type: string, jsonPath: .status.secretName}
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
            A user in a cluster, with the same name as this resource, and a Secret to log in with. The
            operator keeps the user as it is declared here. The name cannot be root, and has at most 64
            characters.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: self.metadata.name != 'root'
              message: root has the Secret CLUSTER-root; choose another name, with the role root if necessary
            - rule: self.metadata.name.size() <= 64
              message: metadata.name is also the common name of a certificate; use at most 64 characters
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: The user's roles and password.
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
                roles:
                  description: Names of QuorateRoles, names of roles that were created by hand, or root.
                  type: array
                  maxItems: 256
                  items: {type: string, minLength: 1, maxLength: 253}
                passwordSecretRef:
                  description: The Secret that holds the password. By default a password is generated.
                  type: object
                  required: [name]
                  properties:
                    name: &secretName
                      description: A Secret in this namespace.
                      type: string
                      maxLength: 253
                      x-kubernetes-validations:
                        - rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                          message: write a Secret's name, of a-z and 0-9 with '-' or '.' between them
                    key:
                      description: >-
                        The key in the Secret that holds the password. A password is 1 to 72 bytes of
                        UTF-8.
                      type: string
                      default: password
                      maxLength: 253
                      x-kubernetes-validations:
                        - rule: self.matches('^[-A-Za-z0-9_.]+$')
                          message: write a key of the Secret, such as password
                secretTemplate:
                  description: The metadata of the Secret that the user gets.
                  type: object
                  properties:
                    name:
                      <<: *secretName
                      description: Defaults to CLUSTER-user-NAME.
                    labels:
                      description: >-
                        Extra labels. app.kubernetes.io/managed-by, app.kubernetes.io/name and the
                        prefix quorate.io/ are reserved for the operator.
                      type: object
                      maxProperties: 64
                      additionalProperties:
                        type: string
                        maxLength: 63
                        x-kubernetes-validations:
                          - rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                            message: write a label value of letters and digits, with '-', '_' or '.' between them
                      x-kubernetes-validations:
                        - rule: >-
                            self.all(key, !key.startsWith('quorate.io/') &&
                            !(key in ['app.kubernetes.io/managed-by', 'app.kubernetes.io/name']))
                          message: >-
                            the operator sets app.kubernetes.io/managed-by, app.kubernetes.io/name and
                            all quorate.io/ labels; use other keys
                        - &qualifiedKeys
                          rule: >-
                            self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                          message: write keys such as team or example.com/team
                    annotations:
                      description: Extra annotations. The prefix quorate.io/ is reserved for the operator.
                      type: object
                      maxProperties: 64
                      additionalProperties: {type: string}
                      x-kubernetes-validations:
                        - rule: self.all(key, !key.startsWith('quorate.io/'))
                          message: the operator sets all quorate.io/ annotations; use other keys
                        - *qualifiedKeys
            status:
              description: Whether the cluster has the user.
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
                secretName: {type: string, description: The Secret to log in with.}
                conditions:
                  description: Ready, which is true while the user is as declared and has its Secret.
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
