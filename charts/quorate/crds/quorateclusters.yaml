apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: quorateclusters.quorate.io
spec:
  group: quorate.io
  scope: Namespaced
  names:
    kind: QuorateCluster
    listKind: QuorateClusterList
    plural: quorateclusters
    singular: quoratecluster
    shortNames: [qc]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.replicas
          statusReplicasPath: .status.replicas
          labelSelectorPath: .status.selector
      additionalPrinterColumns:
        - {name: Ready, type: integer, jsonPath: .status.readyReplicas, description: Healthy voters}
        - {name: Replicas, type: integer, jsonPath: .spec.replicas, description: Voters wanted}
        - {name: Leader, type: string, jsonPath: .status.leader}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Reason, type: string, jsonPath: .status.reason, description: Why it is not Ready}
        - name: Backup
          type: date
          jsonPath: .status.backup.windows[-1:].to.time
          description: The age of the newest point that can be restored
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - name: Message
          type: string
          priority: 1
          jsonPath: .status.conditions[?(@.type=="Ready")].message
      schema:
        openAPIV3Schema:
          description: >-
            A cluster of Quorate members, which clients use as etcd. Its name is also used for Services
            and pods, so the name must start with a letter and have at most 52 characters of a-z, 0-9
            and "-".
          type: object
          x-kubernetes-validations:
            # A Service's name and a pod's host name have 63 characters at most. 52 leaves room for
            # "-peers", and for any member number.
            - rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$')
              message: >-
                metadata.name also names Services and pods; use at most 52 characters of a-z, 0-9
                and '-', starting with a letter
            # An increase can be reverted as long as the volumes have not grown.
            - rule: >-
                !isQuantity(self.spec.storage.size) ||
                !quantity(self.spec.storage.size).isLessThan(quantity(oldSelf.spec.storage.size)) ||
                !has(oldSelf.status) || !has(oldSelf.status.storageBytes) ||
                quantity(self.spec.storage.size).asApproximateFloat() >= double(oldSelf.status.storageBytes)
              fieldPath: .spec.storage.size
              message: >-
                volumes cannot shrink; write at least status.storageBytes, or restore a backup into a
                smaller cluster
            - rule: >-
                ['-ca', '-peer-ca', '-root'].all(suffix,
                self.spec.tls.caSecretName != self.metadata.name + suffix &&
                self.spec.tls.serverSecretName != self.metadata.name + suffix)
              fieldPath: .spec.tls
              message: >-
                the operator makes the Secrets NAME-ca, NAME-peer-ca and NAME-root itself; give yours
                another name
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: >-
                The desired state of the cluster. An empty spec gives three members with TLS and auth
                on.
              type: object
              default: {}
              x-kubernetes-validations:
                - rule: has(self.backup) || self.?recovery.?quorumLoss.?policy.orValue('') != 'FromSurvivorThenBackup'
                  fieldPath: .recovery.quorumLoss.policy
                  message: FromSurvivorThenBackup needs an archive; set spec.backup, or write FromSurvivor
                - rule: >-
                    !has(self.backup) || !has(self.follow) || !has(self.follow.archive) ||
                    !has(self.backup.s3) || !has(self.follow.archive.s3) ||
                    self.backup.s3.bucket != self.follow.archive.s3.bucket ||
                    has(self.backup.s3.endpoint) != has(self.follow.archive.s3.endpoint) ||
                    has(self.backup.s3.endpoint) && self.backup.s3.endpoint != self.follow.archive.s3.endpoint ||
                    has(self.backup.s3.prefix) != has(self.follow.archive.s3.prefix) ||
                    has(self.backup.s3.prefix) && self.backup.s3.prefix != self.follow.archive.s3.prefix
                  fieldPath: .backup.s3
                  message: &notItsSource a standby cannot back up to the archive that it follows; write another prefix
                - rule: >-
                    !has(self.backup) || !has(self.follow) || !has(self.follow.archive) ||
                    !has(self.backup.gcs) || !has(self.follow.archive.gcs) ||
                    self.backup.gcs.bucket != self.follow.archive.gcs.bucket ||
                    has(self.backup.gcs.prefix) != has(self.follow.archive.gcs.prefix) ||
                    has(self.backup.gcs.prefix) && self.backup.gcs.prefix != self.follow.archive.gcs.prefix
                  fieldPath: .backup.gcs
                  message: *notItsSource
                - rule: >-
                    !has(self.backup) || !has(self.follow) || !has(self.follow.archive) ||
                    !has(self.backup.azure) || !has(self.follow.archive.azure) ||
                    self.backup.azure.account != self.follow.archive.azure.account ||
                    self.backup.azure.container != self.follow.archive.azure.container ||
                    has(self.backup.azure.prefix) != has(self.follow.archive.azure.prefix) ||
                    has(self.backup.azure.prefix) && self.backup.azure.prefix != self.follow.archive.azure.prefix
                  fieldPath: .backup.azure
                  message: *notItsSource
                - rule: >-
                    !has(self.backup) || !has(self.follow) || !has(self.follow.archive) ||
                    !has(self.backup.volume) || !has(self.follow.archive.volume) ||
                    self.backup.volume.claimName != self.follow.archive.volume.claimName ||
                    has(self.backup.volume.prefix) != has(self.follow.archive.volume.prefix) ||
                    has(self.backup.volume.prefix) && self.backup.volume.prefix != self.follow.archive.volume.prefix
                  fieldPath: .backup.volume
                  message: *notItsSource
              properties:
                replicas:
                  description: The number of voters, which is 1, 3, 5 or 7. `kubectl scale` sets it too.
                  type: integer
                  format: int32
                  default: 3
                  x-kubernetes-validations:
                    - rule: self in [1, 3, 5, 7]
                      message: write 1, 3, 5 or 7; an even number survives no more failures than the odd number below it
                image:
                  description: >-
                    The members' image. Defaults to the chart's image when the cluster is created. If
                    the field is empty, the cluster keeps the last image that all its members ran, so
                    upgrading the chart does not change it. A change starts a rolling upgrade.
                  type: string
                  default: ""
                  maxLength: 512
                  x-kubernetes-validations:
                    - rule: "!self.matches('\\\\s')"
                      message: write an image name without spaces, such as example.com/quorate:0.2.0
                paused:
                  description: >-
                    If true, the operator observes and reports, but changes nothing. Deleting the
                    resource still works.
                  type: boolean
                  default: false
                hibernated:
                  description: If true, all members are stopped, and their PVCs are kept.
                  type: boolean
                  default: false
                storage:
                  description: Each member's PersistentVolumeClaim (PVC).
                  type: object
                  default: {}
                  properties:
                    size:
                      description: >-
                        The size of each PVC, at least 64Mi. The database's quota is at most 40% of this
                        size. PVCs are expanded in place if their StorageClass allows that. Otherwise
                        the members move to new PVCs. The size cannot go below status.storageBytes.
                      type: string
                      default: 10Gi
                      maxLength: 32
                      x-kubernetes-validations:
                        - rule: isQuantity(self) && !quantity(self).isLessThan(quantity('64Mi'))
                          message: write a size of at least 64Mi, such as 10Gi
                    storageClassName:
                      description: >-
                        Defaults to Kubernetes' default StorageClass. Naming another class moves the
                        members to new PVCs of that class.
                      type: string
                      maxLength: 253
                    whenDeleted:
                      description: >-
                        What happens when the resource is deleted. Retain keeps the PVCs, Secrets and
                        state, and a new resource of the same name adopts them. Delete deletes them, and
                        with them the data, except for PVCs with the label quorate.io/kept.
                      type: string
                      default: Retain
                      enum: [Retain, Delete]
                resources:
                  description: >-
                    The CPU and memory of a member's container, as in a Pod. A member sizes its buffers
                    and caches for its memory limit. Without a limit, it uses its memory request, but at
                    least 512Mi. A change starts a rolling restart.
                  type: object
                  default: {}
                  x-kubernetes-validations: &request_within_limit
                    - rule: >-
                        (oldSelf.hasValue() && oldSelf.value() == self) ||
                        !has(self.requests) || !has(self.requests.memory) || !has(self.limits) || !has(self.limits.memory) ||
                        type(self.requests.memory) == int || type(self.limits.memory) == int ||
                        !isQuantity(self.requests['memory']) || !isQuantity(self.limits['memory']) ||
                        !quantity(self.limits['memory']).isLessThan(quantity(self.requests['memory']))
                      optionalOldSelf: true
                      message: the memory limit is below the request; raise the limit or lower the request
                  properties:
                    requests: &quantities
                      description: >-
                        Defaults to 100m of cpu and 512Mi of memory. If you set a limit for cpu or
                        memory, its default request does not apply.
                      type: object
                      # With one more, Kubernetes 1.30 finds the rule below too costly.
                      maxProperties: 15
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                        maxLength: 32
                        x-kubernetes-validations:
                          - rule: "type(self) == int ? self >= 0 : isQuantity(self) && !self.startsWith('-')"
                            message: write a quantity such as 500m for cpu or 1Gi for memory
                      # A stored resource that breaks such a rule can still be updated, if this part
                      # is unchanged.
                      x-kubernetes-validations:
                        - rule: >-
                            (oldSelf.hasValue() && oldSelf.value() == self) || !has(self.memory) ||
                            type(self.memory) == int || !self.memory.endsWith('m')
                          optionalOldSelf: true
                          message: m means thousandths of a byte; write memory such as 512Mi
                    limits:
                      <<: *quantities
                      description: By default there are no limits. A memory limit must be at least 128Mi.
                      x-kubernetes-validations:
                        - rule: >-
                            (oldSelf.hasValue() && oldSelf.value() == self) || !has(self.memory) ||
                            (type(self.memory) == int ? self.memory >= 134217728 :
                            !isQuantity(self['memory']) || !quantity(self['memory']).isLessThan(quantity('128Mi')))
                          optionalOldSelf: true
                          message: a member needs a memory limit of at least 128Mi; note that 512m is half a byte, and write 512Mi
                placement:
                  description: >-
                    How members are spread over nodes and zones, for high availability. A change starts
                    a rolling restart.
                  type: object
                  default: {}
                  properties:
                    spread:
                      description: >-
                        Preferred spreads members over zones and nodes where possible. Required gives
                        each member its own node, and spreads the members evenly over the zones.
                      type: string
                      default: Preferred
                      enum: [Preferred, Required]
                podTemplate:
                  description: >-
                    Settings that are added to the pods of members and proxies. A change starts a
                    rolling restart of the members.
                  type: object
                  default: {}
                  properties:
                    labels: &labels
                      description: >-
                        Extra labels. app.kubernetes.io/managed-by and the prefix quorate.io/ are
                        reserved for the operator.
                      type: object
                      maxProperties: 64
                      additionalProperties: &labelValue
                        type: string
                        maxLength: 63
                        x-kubernetes-validations:
                          - rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                            message: write a label value of letters and digits, with '-', '_' or '.' between them
                      x-kubernetes-validations:
                        - rule: self.all(key, !key.startsWith('quorate.io/') && key != 'app.kubernetes.io/managed-by')
                          message: the operator sets app.kubernetes.io/managed-by and all quorate.io/ labels; use other keys
                        - &qualifiedKeys
                          rule: >-
                            self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                          message: write keys such as team or example.com/team
                    annotations: &annotations
                      description: Extra annotations. The prefix quorate.io/ is reserved for the operator.
                      type: object
                      maxProperties: 64
                      additionalProperties: {type: string}
                      x-kubernetes-validations:
                        - rule: self.all(key, !key.startsWith('quorate.io/'))
                          message: the operator sets all quorate.io/ annotations; use other keys
                        - *qualifiedKeys
                    nodeSelector:
                      description: Labels that a node must have to run the pods.
                      type: object
                      maxProperties: 64
                      additionalProperties: *labelValue
                      x-kubernetes-validations: [*qualifiedKeys]
                    tolerations:
                      description: >-
                        As in a Pod. If a member tolerates the taint of a drain, that taint does not
                        make the operator move the member.
                      type: array
                      maxItems: 64
                      items:
                        type: object
                        properties:
                          key: {type: string}
                          operator: {type: string, enum: [Equal, Exists]}
                          value: {type: string}
                          effect: {type: string, enum: ["", NoSchedule, PreferNoSchedule, NoExecute]}
                          tolerationSeconds: {type: integer, format: int64}
                    affinity:
                      description: >-
                        As in a Pod. The operator adds its own anti-affinity terms to keep members
                        apart.
                      type: object
                      properties:
                        nodeAffinity:
                          type: object
                          properties:
                            requiredDuringSchedulingIgnoredDuringExecution:
                              type: object
                              required: [nodeSelectorTerms]
                              properties:
                                nodeSelectorTerms:
                                  type: array
                                  items: &nodeTerm
                                    type: object
                                    properties:
                                      matchExpressions: &expressions
                                        type: array
                                        items:
                                          type: object
                                          required: [key, operator]
                                          properties:
                                            key: {type: string}
                                            operator:
                                              type: string
                                              enum: [In, NotIn, Exists, DoesNotExist, Gt, Lt]
                                            values: &texts {type: array, items: {type: string}}
                                      matchFields: *expressions
                            preferredDuringSchedulingIgnoredDuringExecution:
                              type: array
                              items:
                                type: object
                                required: [weight, preference]
                                properties:
                                  weight: &weight {type: integer, minimum: 1, maximum: 100}
                                  preference: *nodeTerm
                        podAffinity: &podAffinity
                          type: object
                          properties:
                            requiredDuringSchedulingIgnoredDuringExecution:
                              type: array
                              items: &podTerm
                                type: object
                                required: [topologyKey]
                                properties:
                                  topologyKey: {type: string}
                                  labelSelector: &labelSelector
                                    type: object
                                    properties:
                                      matchLabels: {type: object, additionalProperties: {type: string}}
                                      matchExpressions: *expressions
                                  namespaceSelector: *labelSelector
                                  namespaces: *texts
                                  matchLabelKeys: *texts
                                  mismatchLabelKeys: *texts
                            preferredDuringSchedulingIgnoredDuringExecution:
                              type: array
                              items:
                                type: object
                                required: [weight, podAffinityTerm]
                                properties:
                                  weight: *weight
                                  podAffinityTerm: *podTerm
                        podAntiAffinity: *podAffinity
                    env:
                      description: >-
                        Environment variables, as in a container, such as https_proxy. $(NAME) is not
                        expanded. Names that start with ETCD_ or QUORATE_ are refused; write flags in config.extraArgs.
                      type: array
                      maxItems: 64
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [name]
                      items:
                        type: object
                        required: [name]
                        x-kubernetes-validations:
                          - rule: "!(has(self.value) && has(self.valueFrom))"
                            message: write value or valueFrom, not both
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            x-kubernetes-validations:
                              - rule: self.matches('^[A-Za-z_][-A-Za-z0-9_.]*$') && !self.matches('^(ETCD|QUORATE)_')
                                message: write a name such as https_proxy; flags go in config.extraArgs, and not in ETCD_ variables
                          value: {type: string}
                          valueFrom:
                            type: object
                            minProperties: 1
                            maxProperties: 1
                            properties:
                              secretKeyRef: &keyRef
                                type: object
                                required: [name, key]
                                properties:
                                  name: {type: string}
                                  key: {type: string}
                                  optional: {type: boolean}
                              configMapKeyRef: *keyRef
                              fieldRef:
                                type: object
                                required: [fieldPath]
                                properties:
                                  fieldPath: {type: string}
                    priorityClassName: {type: string, description: The pods' PriorityClass.}
                    serviceAccountName:
                      description: >-
                        The pods' service account, such as one with a cloud identity for backups. Its
                        Kubernetes token is not mounted.
                      type: string
                    imagePullSecrets:
                      description: As in a Pod. The chart's imagePullSecrets are added to these.
                      type: array
                      items:
                        type: object
                        required: [name]
                        properties:
                          name: {type: string}
                    securityContext:
                      description: >-
                        As in a Pod. Each field that you set replaces the operator's default for that
                        field. The defaults pass the restricted Pod Security level. The image runs under
                        any UID. fsGroup defaults to 65532, so set it if your platform assigns ranges,
                        as OpenShift does.
                      type: object
                      properties:
                        runAsUser: &id {type: integer, format: int64, minimum: 0}
                        runAsGroup: *id
                        runAsNonRoot: {type: boolean}
                        fsGroup: *id
                        fsGroupChangePolicy: {type: string, enum: [OnRootMismatch, Always]}
                        supplementalGroups: {type: array, items: *id}
                        seccompProfile: &profile
                          type: object
                          required: [type]
                          properties:
                            type: {type: string, enum: [RuntimeDefault, Localhost, Unconfined]}
                            localhostProfile: {type: string}
                        appArmorProfile: *profile
                        seLinuxOptions:
                          type: object
                          properties:
                            user: {type: string}
                            role: {type: string}
                            type: {type: string}
                            level: {type: string}
                        sysctls:
                          type: array
                          items:
                            type: object
                            required: [name, value]
                            properties:
                              name: {type: string}
                              value: {type: string}
                proxy:
                  description: >-
                    gRPC proxies behind the Service NAME-proxy. All watchers of the same range share one
                    watch on the cluster.
                  type: object
                  default: {}
                  properties:
                    replicas:
                      description: The number of proxies.
                      type: integer
                      default: 0
                      minimum: 0
                      maximum: 100
                    resources:
                      description: >-
                        The CPU and memory of a proxy's container. A proxy sizes its buffers for its
                        memory limit. Without a limit, it uses its memory request, but at least 256Mi.
                      type: object
                      x-kubernetes-validations: *request_within_limit
                      properties:
                        requests:
                          <<: *quantities
                          description: >-
                            Defaults to 100m of cpu and 256Mi of memory. If you set a limit for cpu or
                            memory, its default request does not apply.
                        limits:
                          <<: *quantities
                          description: By default there are no limits. A memory limit must be at least 64Mi.
                          x-kubernetes-validations:
                            - rule: >-
                                (oldSelf.hasValue() && oldSelf.value() == self) || !has(self.memory) ||
                                (type(self.memory) == int ? self.memory >= 67108864 :
                                !isQuantity(self['memory']) || !quantity(self['memory']).isLessThan(quantity('64Mi')))
                              optionalOldSelf: true
                              message: a proxy needs a memory limit of at least 64Mi; note that 512m is half a byte, and write 512Mi
                monitoring:
                  description: How Prometheus finds the cluster's pods.
                  type: object
                  default: {}
                  properties:
                    podMonitor:
                      description: >-
                        Creates a PodMonitor for the cluster's pods. This needs the Prometheus operator.
                      type: boolean
                      default: false
                    labels:
                      description: Labels of the PodMonitor, by which your Prometheus selects it.
                      type: object
                      maxProperties: 64
                      additionalProperties: *labelValue
                      x-kubernetes-validations:
                        - rule: >-
                            self.all(key, !key.startsWith('quorate.io/') &&
                            !(key in ['app.kubernetes.io/managed-by', 'app.kubernetes.io/name']))
                          message: >-
                            the operator sets app.kubernetes.io/managed-by, app.kubernetes.io/name and
                            all quorate.io/ labels; use other keys
                        - *qualifiedKeys
                service:
                  description: The Service NAME, which sends clients to the voters that are serving.
                  type: object
                  default: {}
                  x-kubernetes-validations:
                    - rule: self.type == 'LoadBalancer' || !(has(self.loadBalancerClass) || has(self.loadBalancerSourceRanges))
                      message: loadBalancerClass and loadBalancerSourceRanges need the type LoadBalancer
                    - rule: self.type != 'ClusterIP' || !(has(self.nodePort) || has(self.externalTrafficPolicy))
                      message: nodePort and externalTrafficPolicy need the type NodePort or LoadBalancer
                  properties:
                    externalAddress:
                      description: >-
                        Where clients outside Kubernetes reach the Service. It goes into the certificates,
                        the member list, and the users' Secrets as externalEndpoints. A change starts a
                        rolling restart.
                      type: object
                      required: [host]
                      properties:
                        host:
                          description: A DNS name or an IP address.
                          type: string
                          maxLength: 253
                          x-kubernetes-validations:
                            - rule: >-
                                self.matches(r'^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?[.])*[a-z]([-a-z0-9]{0,61}[a-z0-9])?$') ||
                                self.matches(r'^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)[.]){3}(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)$') ||
                                self.matches('^([0-9a-f]{1,4}:){7}[0-9a-f]{1,4}$|^([0-9a-f]{1,4}:){1,4}:([0-9a-f]{1,4}(:[0-9a-f]{1,4}){0,2})?$')
                              message: write a name such as etcd.example.com or an IP address, in small letters and with no port
                        port: {type: integer, format: int32, default: 2379, minimum: 1, maximum: 65535, description: The port.}
                    nodePort:
                      description: As in a Service. By default Kubernetes chooses it.
                      type: integer
                      format: int32
                      minimum: 1
                      maximum: 65535
                    externalTrafficPolicy:
                      description: As in a Service. Local keeps the clients' addresses, for `top` and the audit log.
                      type: string
                      enum: [Cluster, Local]
                    loadBalancerClass: {type: string, minLength: 1, maxLength: 317, description: As in a Service.}
                    loadBalancerSourceRanges:
                      description: As in a Service.
                      type: array
                      maxItems: 256
                      items: {type: string, maxLength: 64, format: cidr}
                    trafficDistribution: {type: string, minLength: 1, maxLength: 64, description: As in a Service.}
                    labels:
                      <<: *labels
                      description: More labels for the Service.
                    type:
                      description: As in a Service.
                      type: string
                      default: ClusterIP
                      enum: [ClusterIP, NodePort, LoadBalancer]
                    annotations:
                      <<: *annotations
                      description: >-
                        The Service's annotations. The prefix quorate.io/ is reserved for the operator.
                config:
                  description: Settings of the members. A change starts a rolling restart.
                  type: object
                  default: {}
                  x-kubernetes-validations:
                    - rule: >-
                        duration(self.?electionTimeout.orValue('1s')).getMilliseconds() >=
                        5 * duration(self.?heartbeatInterval.orValue('100ms')).getMilliseconds()
                      fieldPath: .electionTimeout
                      message: write at least 5 times heartbeatInterval, such as 1s for 100ms
                  properties:
                    maxRequestBytes:
                      description: The maximum size of a write request, in bytes.
                      type: integer
                      format: int64
                      default: 1572864
                      minimum: 1024
                      maximum: 67108864
                    maxTxnOps:
                      description: The maximum number of operations in a transaction.
                      type: integer
                      format: int32
                      default: 128
                      minimum: 1
                      maximum: 1000000
                    electionTimeout:
                      description: >-
                        How long a follower waits for a silent leader before it starts an election. From
                        100ms to 50s, and at least 5 times heartbeatInterval.
                      type: string
                      default: 1s
                      maxLength: 24
                      x-kubernetes-validations:
                        - rule: >-
                            self.matches('^([0-9]{1,5}m?s)+$') &&
                            duration(self) >= duration('100ms') && duration(self) <= duration('50s')
                          message: write a time from 100ms to 50s, such as 1s or 2500ms
                    heartbeatInterval:
                      description: The time between a leader's heartbeats, from 10ms to 10s.
                      type: string
                      default: 100ms
                      maxLength: 24
                      x-kubernetes-validations:
                        - rule: >-
                            self.matches('^([0-9]{1,5}m?s)+$') &&
                            duration(self) >= duration('10ms') && duration(self) <= duration('10s')
                          message: write a time from 10ms to 10s, such as 100ms
                    logLevel:
                      description: The lowest severity that members log.
                      type: string
                      default: info
                      enum: [debug, info, warn, error]
                    extraArgs:
                      description: >-
                        More flags for the members, each as one item, such as --log-format=json. A flag
                        that the operator sets itself is refused.
                      type: array
                      maxItems: 64
                      items:
                        type: string
                        maxLength: 1024
                        x-kubernetes-validations:
                          - rule: self.matches('^--[a-z0-9][-a-z0-9]*(=[^[:cntrl:]]*)?$')
                            message: write each flag with its value as one item, such as --log-format=json
                          - rule: >-
                              !self.matches('^--(experimental-)?(listen|advertise|initial|discovery|peer|client|backup|follow|audit|auto|force)-') &&
                              !self.matches('^--(name|(data|wal)-dir|(config|cert|key|trusted-ca)-file|await-bootstrap|retired|discovery|help|version)(=|$)') &&
                              !self.matches('^--(auth-token-ttl|quota-backend-bytes|max-request-bytes|max-txn-ops|election-timeout|heartbeat-interval|log-level)(=|$)')
                            message: the operator sets this flag, or relies on its default; look for a field of the spec instead
                audit:
                  description: >-
                    Makes members write an audit log to their standard output. By default there is none.
                    Setting or changing this field starts a rolling restart.
                  type: object
                  properties:
                    level:
                      description: >-
                        Writes logs each change, and each request that is refused or fails. All logs
                        reads too.
                      type: string
                      default: Writes
                      enum: [Writes, All]
                maintenance:
                  description: Maintenance of the database. A change starts a rolling restart.
                  type: object
                  default: {}
                  properties:
                    autoCompaction:
                      description: >-
                        How much history to keep, such as 5m, 72h or 3d. Write "off", in quotes, if
                        clients compact the history themselves.
                      type: string
                      default: 1h
                      maxLength: 24
                      x-kubernetes-validations:
                        - rule: >-
                            self == 'off' || self.matches('^[1-9][0-9]{0,3}d$') ||
                            (self.matches('^([0-9]{1,5}[hms])+$') && duration(self) >= duration('1s'))
                          message: write a time such as 5m, 72h or 3d, or "off"
                auth:
                  description: How clients log in.
                  type: object
                  default: {}
                  properties:
                    enabled:
                      description: >-
                        If true, clients must authenticate as a user, with a password or with the name
                        in a client certificate. With TLS on, a change starts a rolling restart, unless
                        tls.clientCertificates is set.
                      type: boolean
                      default: true
                    tokenTTL:
                      description: >-
                        How long an unused token stays valid, at least 1s. A change starts a rolling
                        restart.
                      type: string
                      default: 5m
                      maxLength: 24
                      x-kubernetes-validations:
                        - rule: self.matches('^([0-9]{1,5}[hms])+$') && duration(self) >= duration('1s')
                          message: write a time of at least 1s, such as 30s, 5m or 1h30m
                    rootPasswordSecretRef:
                      description: The Secret that holds root's password. By default a password is generated.
                      type: object
                      required: [name]
                      properties:
                        name:
                          description: A Secret in this namespace.
                          type: string
                          maxLength: 253
                          x-kubernetes-validations:
                            - rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                              message: write the name of a Secret in this namespace
                        key:
                          description: >-
                            The key in the Secret that holds the password. A password is 1 to 72 bytes
                            of UTF-8.
                          type: string
                          default: password
                          maxLength: 253
                          x-kubernetes-validations:
                            - rule: self.matches('^[-A-Za-z0-9_.]+$')
                              message: write a key of the Secret, such as password
                tls:
                  description: TLS for clients. Members always use mutual TLS (mTLS) with each other.
                  type: object
                  default: {}
                  x-kubernetes-validations:
                    - rule: self.enabled || self.?clientCertificates.orValue('') != 'Required'
                      fieldPath: .clientCertificates
                      message: certificates need TLS; set tls.enabled to true, or leave clientCertificates out
                    - rule: >-
                        !has(self.enabled) || self.enabled ||
                        (size(self.extraNames) == 0 && self.caSecretName == '' && self.serverSecretName == '')
                      message: extraNames, caSecretName and serverSecretName need TLS; set tls.enabled to true, or leave them out
                    - rule: "!has(self.extraNames) || size(self.extraNames) == 0 || self.serverSecretName == ''"
                      fieldPath: .extraNames
                      message: the operator cannot add names to your own server certificate; add them to that certificate yourself
                  properties:
                    enabled:
                      description: >-
                        If true, clients connect with TLS. This field cannot be edited. To change it and
                        keep the data, delete the resource with storage.whenDeleted set to Retain, and
                        create the resource again. The cluster is down in between.
                      type: boolean
                      default: true
                      x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: >-
                            cannot be changed, because clients would have to change with it; to keep
                            the data, delete the resource with storage.whenDeleted set to Retain, and
                            create it again
                    clientCertificates:
                      description: >-
                        Whether a client must present a certificate (mTLS). Defaults to Optional, or to
                        Required when auth is off. A change starts a rolling restart.
                      type: string
                      maxLength: 16
                      enum: [Optional, Required]
                    extraNames:
                      description: Extra DNS names and IP addresses (SANs) for the server certificates.
                      type: array
                      default: []
                      maxItems: 64
                      items:
                        type: string
                        maxLength: 253
                        x-kubernetes-validations:
                          - rule: >-
                              self.matches('^([*][.])?[A-Za-z0-9]([-A-Za-z0-9.]*[A-Za-z0-9])?$') ||
                              self.matches('^[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*$')
                            message: write a DNS name or an IP address, such as etcd.example.com, with no scheme or port
                    caSecretName:
                      description: >-
                        A Secret with your own CA, as tls.crt and tls.key. This CA signs the
                        certificates of servers and clients. By default the operator creates a CA.
                      type: string
                      default: ""
                      maxLength: 253
                      x-kubernetes-validations: &optionalSecretName
                        - rule: self.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$')
                          message: write the name of a Secret in this namespace
                    serverSecretName:
                      description: >-
                        A Secret with your own server certificate, as tls.crt, tls.key and optionally
                        ca.crt. It cannot be combined with extraNames.
                      type: string
                      default: ""
                      maxLength: 253
                      x-kubernetes-validations: *optionalSecretName
                    certificateLifetime:
                      description: >-
                        How long the certificates that the operator issues are valid, from 1h to 3650d.
                        The operator renews a certificate after two thirds of its lifetime. A shorter
                        lifetime takes effect immediately.
                      type: string
                      default: 2160h
                      maxLength: 24
                      x-kubernetes-validations:
                        # A shorter time that is already stored stays valid.
                        - rule: >-
                            (oldSelf.hasValue() && oldSelf.value() == self) ||
                            self.matches('^([1-9][0-9]{0,2}|[12][0-9]{3}|3[0-5][0-9]{2}|36[0-4][0-9]|3650)d$') ||
                            (self.matches('^([0-9]{1,5}[hms])+$') && duration(self) >= duration('1h') &&
                            duration(self) <= duration('87600h'))
                          optionalOldSelf: true
                          message: write a time from 1h to 3650d, such as 720h or 90d; m means minutes
                    rotationGrace:
                      description: >-
                        How long clients have to reload their Secrets, at each of the first two steps of
                        a CA rotation.
                      type: string
                      default: 2m
                      maxLength: 24
                      x-kubernetes-validations:
                        - rule: self.matches('^([0-9]{1,5}[hms])+$')
                          message: write a time such as 30s, 5m or 1h30m
                recovery:
                  description: What the operator does automatically when members are lost.
                  type: object
                  default: {}
                  properties:
                    memberReplacement:
                      description: Applies while the cluster has a quorum.
                      type: object
                      default: {}
                      properties:
                        enabled:
                          description: >-
                            If true, the operator replaces lost members, and moves a member whose node
                            is drained or shared with another member.
                          type: boolean
                          default: true
                        unreachableFor:
                          description: >-
                            A member is lost when neither the leader nor the operator has reached it for
                            this long, at least 5s. If there is proof, such as an empty disk, the member
                            is lost immediately. A Restore also fails when it has made no progress for
                            this long.
                          type: string
                          default: 5m
                          maxLength: 24
                          x-kubernetes-validations:
                            - rule: self.matches('^([0-9]{1,5}[hms])+$') && duration(self) >= duration('5s')
                              message: write a time of at least 5s, such as 30s, 5m or 1h30m
                    quorumLoss:
                      description: Applies when the cluster has lost its quorum.
                      type: object
                      default: {}
                      properties:
                        policy:
                          description: >-
                            What happens when there is proof that the quorum cannot return. Manual
                            reports the loss, and waits for a person. FromSurvivor recovers if a member
                            with data responds. FromSurvivorThenBackup also recovers from the backup
                            alone, and needs spec.backup. Both automatic policies can lose acknowledged
                            writes, and both wait while the backup cannot be read.
                          type: string
                          default: Manual
                          maxLength: 32
                          enum: [Manual, FromSurvivor, FromSurvivorThenBackup]
                backup:
                  description: >-
                    Continuous backup, for point-in-time restore. The backup, called the archive, holds
                    full snapshots and every change. Set one of s3, gcs, azure and volume. Setting or
                    changing this field starts a rolling restart.
                  type: object
                  x-kubernetes-validations:
                    - &oneStorage
                      rule: "[has(self.s3), has(self.gcs), has(self.azure), has(self.volume)].exists_one(set, set)"
                      message: write exactly one of s3, gcs, azure and volume
                  properties:
                    s3: &s3
                      description: >-
                        An S3-compatible bucket for the archive. Give each cluster its own prefix. If the prefix
                        already holds an archive, the cluster must be restored from it. The operator
                        checks this first, so creation waits until the bucket is reachable.
                      type: object
                      required: [bucket]
                      x-kubernetes-validations:
                        - rule: >-
                            self.?pathStyle.orValue(true) ||
                            !has(self.endpoint) || !self.endpoint.matches('^https?://(\\[|[0-9.]+([:/]|$))')
                          fieldPath: .pathStyle
                          message: a bucket cannot be part of an IP address; leave pathStyle out
                      properties:
                        endpoint: &endpoint
                          description: >-
                            The S3 server's URL, such as https://s3.example.com. Defaults to AWS's
                            endpoint for the region.
                          type: string
                          maxLength: 512
                          x-kubernetes-validations:
                            - rule: &isUrl self.matches('^https?://([-A-Za-z0-9._]+|\\[[0-9A-Fa-f:.]+\\])(:([1-5]?[0-9]{1,4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?(/[-A-Za-z0-9._~/]*)?$')
                              message: write a URL such as https://s3.example.com or http://minio.storage:9000
                        region:
                          description: >-
                            The bucket's region. Defaults to the pod's AWS_REGION, or else us-east-1.
                          type: string
                          maxLength: 63
                          x-kubernetes-validations:
                            - rule: self.matches('^[-A-Za-z0-9_]*$')
                              message: write a region such as us-east-1
                        bucket: &bucket
                          description: The bucket's name. The bucket must exist.
                          type: string
                          maxLength: 255
                          x-kubernetes-validations:
                            - rule: self.matches('^[A-Za-z0-9][-A-Za-z0-9._]*$')
                              message: write the bucket's name alone, and any folder as the prefix
                        prefix: &prefix
                          description: A folder in the bucket, such as clusters/demo.
                          type: string
                          maxLength: 200
                          x-kubernetes-validations:
                            - rule: "!self.matches('[[:cntrl:]]|[^/]//+[^/]|(^|/)[.][.]?(/|$)')"
                              message: write a folder such as clusters/demo, with no part that is empty, "." or ".."
                        pathStyle:
                          description: >-
                            Puts the bucket's name into the URL's path, not into the host name. Defaults
                            to true if there is an endpoint.
                          type: boolean
                        credentialsSecretName: &secretName
                          description: >-
                            A Secret with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and optionally
                            AWS_SESSION_TOKEN. Without this Secret, members use the web-identity or
                            container credentials of podTemplate.serviceAccountName.
                          type: string
                          maxLength: 253
                          x-kubernetes-validations:
                            - rule: self.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$')
                              message: write the name of a Secret in this namespace
                        caSecretName: &caSecretName
                          <<: *secretName
                          description: >-
                            A Secret with ca.crt, the CA of the server's certificate. By default the
                            system's CAs are trusted.
                        serverSideEncryption:
                          description: Asks S3 to encrypt each object that is written. Reading ignores it.
                          type: object
                          required: [algorithm]
                          x-kubernetes-validations:
                            - rule: self.algorithm != 'AES256' || self.?kmsKeyID.orValue('') == ''
                              fieldPath: .kmsKeyID
                              message: a KMS key needs the algorithm aws:kms or aws:kms:dsse
                          properties:
                            algorithm:
                              description: With AES256, S3 has the keys. With the others, KMS has them.
                              type: string
                              maxLength: 16
                              enum: [AES256, "aws:kms", "aws:kms:dsse"]
                            kmsKeyID:
                              description: The id or ARN of the KMS key. Defaults to the key aws/s3.
                              type: string
                              maxLength: 2048
                              pattern: "^[!-~]*$"
                    gcs: &gcs
                      description: A bucket of Google Cloud Storage, in place of s3.
                      type: object
                      required: [bucket]
                      properties:
                        bucket: *bucket
                        prefix: *prefix
                        endpoint:
                          <<: *endpoint
                          description: Defaults to https://storage.googleapis.com.
                        credentialsSecretName:
                          <<: *secretName
                          description: >-
                            A Secret with an HMAC key, as GCS_ACCESS_KEY_ID and GCS_SECRET_ACCESS_KEY.
                            Without this Secret, members use the workload identity of
                            podTemplate.serviceAccountName.
                        caSecretName: *caSecretName
                    azure: &azure
                      description: A container of Azure Blob Storage, in place of s3.
                      type: object
                      required: [account, container]
                      properties:
                        account:
                          description: The storage account's name.
                          type: string
                          maxLength: 24
                          x-kubernetes-validations:
                            - rule: self.matches('^[a-z0-9]{3,24}$')
                              message: write the account's name alone, in 3 to 24 small letters and digits
                        container:
                          <<: *bucket
                          description: The container's name. The container must exist.
                        prefix: *prefix
                        endpoint:
                          <<: *endpoint
                          description: Defaults to https://ACCOUNT.blob.core.windows.net.
                        credentialsSecretName:
                          <<: *secretName
                          description: >-
                            A Secret with the account's key, as AZURE_STORAGE_KEY. Without this Secret,
                            members use the workload identity of podTemplate.serviceAccountName.
                        caSecretName: *caSecretName
                    volume: &volume
                      description: A PVC, in place of s3. All members mount it, so it must be ReadWriteMany.
                      type: object
                      required: [claimName]
                      properties:
                        claimName: &claimName
                          description: A PVC in this namespace.
                          type: string
                          maxLength: 253
                          x-kubernetes-validations:
                            - rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                              message: write the name of a PVC in this namespace
                        prefix:
                          description: A folder on the PVC, such as clusters/demo.
                          type: string
                          maxLength: 200
                          x-kubernetes-validations:
                            - rule: self.matches(r'^(\w[-.\w]*(/\w[-.\w]*)*)?$')
                              message: write a folder such as clusters/demo, in letters, digits and "-._", with no slash at either end
                    schedule:
                      description: >-
                        When full snapshots are taken: a cron schedule in UTC as for a CronJob, or
                        "@daily" or "@every 6h". If the schedule never fires, such as on 31 February,
                        Ready says BadSchedule and the members keep the previous schedule.
                      type: string
                      default: 0 */6 * * *
                      maxLength: 128
                      x-kubernetes-validations: &isSchedule
                        # The last three lines check the form and the values of the five fields. The
                        # operator reports other errors, such as a date that does not exist, in the
                        # status.
                        - rule: >-
                            self.matches('^@(yearly|annually|monthly|weekly|daily|midnight|hourly)$') ||
                            (self.matches('^@every ([0-9]{1,4}[hms]){1,3}$') && self.matches('[1-9]')) ||
                            self.matches(r'^([*]|\w+(-\w+)?)(/[1-9]\d?)?((,| +)([*]|\w+(-\w+)?)(/[1-9]\d?)?)*$') &&
                            self.matches(r'^([-,*]|/\d+|\b[0-5]?\d\b)+ +([-,*]|/\d+|\b([01]?\d|2[0-3])\b)+ +([-,*]|/\d+|\b(0?[1-9]|[12]\d|3[01])\b)+ +\S+ +\S+$') &&
                            self.matches(r'(?i) ([-,*]|/\d+|\b(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\b)+ +([-,*]|/\d+|\b([0-6]|sun|mon|tue|wed|thu|fri|sat)\b)+$')
                          message: write five fields such as "0 */6 * * *", or "@daily", or "@every 6h"
                    verifySchedule:
                      description: >-
                        When the leader restores the newest point, compares it with the cluster, and
                        throws it away, such as "@daily". The condition BackupVerified has the outcome.
                        By default it never does.
                      type: string
                      maxLength: 128
                      x-kubernetes-validations: *isSchedule
                    retention:
                      description: How far back a restore can go, at least 1h. Write hours or whole days, such as 36h or 30d.
                      type: string
                      default: 168h
                      maxLength: 24
                      x-kubernetes-validations:
                        # A shorter time that is already stored stays valid.
                        - rule: >-
                            (oldSelf.hasValue() && oldSelf.value() == self) ||
                            self.matches('^[1-9][0-9]{0,3}d$') ||
                            (self.matches('^([0-9]{1,5}[hms])+$') && duration(self) >= duration('1h'))
                          optionalOldSelf: true
                          message: >-
                            write at least 1h, either as whole days up to 9999d, such as 7d or 180d, or as whole hours, minutes
                            and seconds of up to five digits each, such as 36h or 1h30m; days mix with no other unit, and m means minutes
                    encryptionSecretName: &encryptionSecretName
                      <<: *secretName
                      description: >-
                        A Secret whose "key" encrypts the archive. The key is random text of 32
                        characters or more, such as the output of `openssl rand -base64 32`. Keep a copy
                        outside Kubernetes. By default the archive is not encrypted.
                bootstrap:
                  description: >-
                    Where the initial data comes from. Set at most one of the three sources. The source
                    is read only while the cluster is being created. By default the cluster starts
                    empty. A new resource adopts any retained volumes that it finds. But no member
                    starts if their data did not come from the point, timeline, file or etcd that this
                    field names.
                  type: object
                  x-kubernetes-validations:
                    - rule: "[has(self.fromArchive), has(self.fromSnapshot), has(self.fromEtcd)].filter(set, set).size() <= 1"
                      message: write only one of fromArchive, fromSnapshot and fromEtcd
                  properties:
                    fromArchive:
                      description: >-
                        Restores from an archive that spec.backup wrote. The archive is not changed.
                      type: object
                      x-kubernetes-validations:
                        - *oneStorage
                        - rule: "!(has(self.revision) && has(self.time))"
                          message: write a revision or a time, not both
                      properties:
                        s3:
                          <<: *s3
                          description: Where the archive is stored.
                        gcs: *gcs
                        azure: *azure
                        volume: *volume
                        encryptionSecretName:
                          <<: *encryptionSecretName
                          description: If the archive is encrypted, a Secret with the "key" that was used.
                        revision:
                          description: Restores the data as it was at this revision.
                          type: integer
                          format: int64
                          minimum: 1
                        time:
                          description: >-
                            Restores the data as it was at this time, such as 2027-01-04T10:00:00Z. With
                            neither revision nor time, the newest point is restored.
                          type: string
                          format: date-time
                          maxLength: 40
                        timeline:
                          description: >-
                            The timeline to restore, with its ancestors. You need this field if the
                            archive has a fork, and Ready then lists the branches. Remove the field once
                            the cluster is Ready.
                          type: string
                          maxLength: 128
                          x-kubernetes-validations:
                            - rule: self.matches('^[0-9A-Za-z][-0-9A-Za-z._]*$')
                              message: write a timeline's name alone, such as 20270104T100000.000Z-5f1c0e7a9b3d2c41-7d01c3aa
                        clusterID:
                          description: >-
                            Selects the cluster to restore, if unrelated clusters share the prefix. The
                            field timeline takes precedence.
                          type: string
                          maxLength: 32
                          x-kubernetes-validations:
                            - rule: self.matches('^([1-9a-f][0-9a-f]{0,15})?$')
                              message: write a cluster id such as "5f1c0e7a9b3d2c41"
                        ifEmpty:
                          description: >-
                            What happens if nothing was ever backed up to this prefix. Create starts an
                            empty cluster, so that one manifest works for the first install and for
                            every rebuild. If revision, time, timeline or clusterID is set, an empty
                            prefix is always an error.
                          type: string
                          default: Fail
                          enum: [Fail, Create]
                    fromSnapshot:
                      description: >-
                        Restores a file that `etcdctl snapshot save` wrote. Set either key with one of s3,
                        gcs and azure, or claimName and path.
                      type: object
                      x-kubernetes-validations:
                        - rule: >-
                            [has(self.s3), has(self.gcs), has(self.azure), has(self.claimName)].exists_one(set, set) &&
                            has(self.claimName) == has(self.path) && has(self.key) != has(self.path)
                          message: write either s3 and key, or claimName and path; gcs or azure can take the place of s3
                      properties:
                        s3:
                          <<: *s3
                          description: The bucket that has the file.
                        gcs: *gcs
                        azure: *azure
                        key: &file
                          description: The file's name under the prefix.
                          type: string
                          maxLength: 800
                          x-kubernetes-validations:
                            - rule: "!self.matches('[[:cntrl:]]|(^|/)[.]{0,2}(/|$)')"
                              message: write a relative path such as etcd.db or backups/etcd.db
                        claimName:
                          <<: *claimName
                          description: A PVC in this namespace. It is mounted read-only until the file is copied.
                        path:
                          <<: *file
                          description: >-
                            The file's path from the root of the PVC. The file must be world-readable.
                    fromEtcd:
                      description: >-
                        Copies a running etcd once, without changing it. Its clients must be stopped.
                        To move an etcd that is in use, see spec.follow.
                      type: object
                      required: [endpoints]
                      properties:
                        endpoints: &endpoints
                          description: The client URLs of that etcd. The members must be able to reach them.
                          type: array
                          minItems: 1
                          maxItems: 16
                          items:
                            type: string
                            maxLength: 512
                            x-kubernetes-validations:
                              - rule: *isUrl
                                message: write a URL such as https://etcd.old:2379
                        secretName:
                          <<: *secretName
                          description: >-
                            A Secret with the credentials of that etcd's root user. Each of username,
                            password, ca.crt, tls.crt and tls.key is optional.
                follow:
                  description: >-
                    Makes a new cluster a standby of an etcd, a Quorate or an archive, until a
                    QuorateOperation promotes it. A cluster with data of its own does not follow. On a
                    primary, name its standby here, so that it can follow that after a switchover.
                    Setting or changing this field starts a rolling restart.
                  type: object
                  x-kubernetes-validations:
                    - rule: has(self.endpoints) != has(self.archive)
                      message: write either endpoints or archive
                    - rule: has(self.endpoints) || !has(self.secretName)
                      fieldPath: .secretName
                      message: only endpoints take a secretName; an archive has s3.credentialsSecretName
                    - rule: >-
                        !has(self.endpoints) || self.endpoints.all(url, url.startsWith('https')) ||
                        self.endpoints.all(url, !url.startsWith('https'))
                      fieldPath: .endpoints
                      message: write only https URLs, or only http URLs
                  properties:
                    endpoints:
                      <<: *endpoints
                      description: The source's client URLs. The members must be able to reach them.
                      items:
                        type: string
                        maxLength: 512
                        x-kubernetes-validations:
                          - rule: self.matches('^https?://([-A-Za-z0-9._]+|\\[[0-9A-Fa-f:.]+\\]):([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])/?$')
                            message: write a URL with a port, such as https://etcd.old:2379
                    secretName:
                      <<: *secretName
                      description: >-
                        A Secret with the credentials of the source's root user, such as a copy of a
                        QuorateCluster's NAME-root. Each of username, password, ca.crt, tls.crt and
                        tls.key is optional.
                    archive:
                      description: Follows an archive that another cluster's spec.backup writes.
                      type: object
                      x-kubernetes-validations: [*oneStorage]
                      properties:
                        s3:
                          <<: *s3
                          description: Where the archive is stored.
                        gcs: *gcs
                        azure: *azure
                        volume: *volume
                        encryptionSecretName:
                          <<: *encryptionSecretName
                          description: If the archive is encrypted, a Secret with the "key" that was used.
            status:
              description: >-
                What the operator last observed. The status is only for information, so a backup tool
                may drop it.
              type: object
              properties:
                observedGeneration:
                  description: The metadata.generation that this status is about.
                  type: integer
                  format: int64
                phase:
                  description: Creating, Healthy, Standby, Changing, Degraded, QuorumLost, Recovering, Hibernated or Deleting.
                  type: string
                reason:
                  description: >-
                    While the cluster is not Ready: what keeps a pod from running, such as
                    ImagePullBackOff, StorageClassMissing or TooFewNodes, or else the reason of Ready.
                  type: string
                endpoint: {type: string, description: The URL for clients in Kubernetes.}
                externalEndpoint: {type: string, description: The URL from spec.service.externalAddress.}
                certificatesExpireAt:
                  description: When the first of the members' certificates expires, unless it is renewed.
                  type: string
                  format: date-time
                clusterID:
                  description: The cluster's id, in hexadecimal. A recovery or a restore changes it.
                  type: string
                leader: {type: string, description: The name of the leader.}
                replicas: {type: integer, format: int32, description: The number of voters.}
                readyReplicas: {type: integer, format: int32, description: The number of healthy voters.}
                selector: {type: string, description: The label selector for the cluster's objects.}
                storageBytes:
                  description: The size of the smallest volume among the voters.
                  type: integer
                  format: int64
                configIndex:
                  description: The log index of the newest configuration.
                  type: integer
                  format: int64
                members:
                  description: The voters and learners.
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        description: The name of the member, and also of its pod and its PVC.
                        type: string
                      id: {type: string, description: "The member's id in hexadecimal, as etcdctl prints it."}
                      role: {type: string, description: Voter or Learner.}
                      node: {type: string, description: The node that the member runs on.}
                      healthy:
                        description: >-
                          True if the member is serving, and both the operator and a leader can reach
                          it.
                        type: boolean
                      appliedConfigIndex:
                        description: >-
                          The index of the configuration that this member itself reports as applied.
                        type: integer
                        format: int64
                      version: {type: string, description: The version of Quorate that the member runs.}
                      problem:
                        description: >-
                          Set while the member has diverged, its disk is stalled, or its log may have
                          lost entries.
                        type: string
                backup:
                  description: >-
                    What can be restored. The newest point is updated every five seconds, or every
                    minute while nothing is written.
                  type: object
                  properties:
                    timeline:
                      description: >-
                        The timeline that the cluster writes to. A timeline is a folder under the
                        prefix.
                      type: string
                    line: {type: string, description: The same as timeline.}
                    location: {type: string, description: "The archive that these fields describe, as a URL."}
                    lastSnapshotTime:
                      description: The time of the newest full snapshot.
                      type: string
                      format: date-time
                    windows: &windows
                      description: >-
                        The periods that can be restored, oldest first. A point in the gap between two
                        windows cannot be restored.
                      type: array
                      items:
                        type: object
                        properties:
                          from: &point
                            description: The first point.
                            type: object
                            properties:
                              revision:
                                description: The database's revision at that point.
                                type: integer
                                format: int64
                              time:
                                description: The time of that point, by the leader's clock.
                                type: string
                                format: date-time
                          to:
                            <<: *point
                            description: The last point.
                    earlier:
                      description: >-
                        The ancestors of the current timeline that are still in the bucket, newest
                        first.
                      type: array
                      items:
                        type: object
                        properties:
                          timeline: {type: string, description: The timeline's name.}
                          windows: *windows
                    warnings:
                      description: >-
                        Problems that need attention although backups work, such as a fork. Each warning
                        is also an Event.
                      type: array
                      items: {type: string}
                follow:
                  description: Set for a standby, and for a primary with spec.follow.
                  type: object
                  properties:
                    role: {type: string, description: Standby or Primary.}
                    lagSeconds:
                      description: >-
                        The standby has everything that its source had this long ago. It is rounded
                        down.
                      type: integer
                      format: int64
                    provenRevision:
                      description: The last revision at which the standby and its source had the same hash.
                      type: integer
                      format: int64
                    clientsAtSource:
                      description: >-
                        Whether clients have lately written or renewed leases at the source directly.
                        `kubectl quorate follow status` names them.
                      type: boolean
                    promotion: {type: string, description: "How the cluster was promoted, and what that may have lost."}
                readOnly:
                  description: Why the cluster refuses writes. Set only during a restore.
                  type: string
                undeclaredAccounts:
                  description: >-
                    Users, roles and quotas, such as user/app, that were once declared and came with restored or
                    retained data, but have no resource yet. They stay in force.
                  type: array
                  items: {type: string}
                recovery:
                  description: While quorum is lost, what a recovery would start from.
                  type: object
                  properties:
                    survivors:
                      description: >-
                        The members that respond and have data. The member with the newest log is first.
                      type: array
                      items:
                        type: object
                        properties:
                          name: {type: string, description: The member's name.}
                          term:
                            description: The term of the member's last log entry.
                            type: integer
                            format: int64
                          index: {type: integer, format: int64, description: The index of that entry.}
                          revision:
                            description: >-
                              The revision that the member has applied. Its log may hold later
                              revisions.
                            type: integer
                            format: int64
                    lost: &absent
                      description: The voters whose data is gone, with the proof.
                      type: array
                      items:
                        type: object
                        properties:
                          name: {type: string, description: The member's name.}
                          reason: {type: string, description: What is known about the member.}
                    silent:
                      <<: *absent
                      description: The voters that do not respond, and may still have their data.
                    proven:
                      description: True if so many voters are lost that the quorum cannot return.
                      type: boolean
                    atRisk: {type: string, description: What a recovery could lose.}
                    command:
                      description: >-
                        The command that recovers the cluster, if there is anything to recover from.
                      type: string
                origin:
                  description: Where the data came from, if the cluster with this id did not start empty.
                  type: object
                  properties:
                    kind: {type: string, description: "Survivor, Archive, Snapshot, Etcd, or Followed for a standby that was recovered."}
                    source: {type: string, description: "The member, timeline, file or endpoint."}
                    revision: {type: integer, format: int64, description: The last revision of the old data.}
                    time:
                      description: The time of the last change in the old data, if the source records it.
                      type: string
                      format: date-time
                    firstRevision:
                      description: The revision at which the cluster with this id started.
                      type: integer
                      format: int64
                    remark:
                      description: Further information, such as that the archive could not be compared.
                      type: string
                retiredClaims:
                  description: >-
                    The PVCs of the members from before a recovery. They stay until you delete them.
                  type: array
                  items: {type: string}
                keptClaims:
                  description: The PVCs that may hold the only copy of acknowledged writes.
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string, description: The PVC's name.}
                      reason:
                        description: >-
                          Why the PVC is kept. If it has the label quorate.io/kept, this is the label's
                          value, such as diverged, corrupt or in-doubt, and the operator never deletes
                          the PVC. With unexamined, the member was removed while it did not respond, and
                          the PVC stays until that member has run again. With redundancy, the PVC stays
                          until the cluster survives as many node and zone failures as before a
                          replacement.
                        type: string
                      message: {type: string, description: An explanation of the reason.}
                      command:
                        description: >-
                          The command that exports the PVC's data. Run it in a pod that mounts the PVC
                          at /var/lib/quorate.
                        type: string
                operation: &operation
                  description: The operation in progress, if there is one.
                  type: object
                  properties:
                    kind:
                      description: Create, RecoverQuorum, Restore, Grow, Shrink, ReplaceMember, MoveMember, RemoveLearner, Restart or Spread.
                      type: string
                    reason: {type: string, description: Why the operation started.}
                    startedAt: {type: string, format: date-time, description: When the operation started.}
                    finishedAt: {type: string, format: date-time, description: When the operation ended.}
                    waitingFor: {type: string, description: What the next step is waiting for.}
                    calledOff: {type: string, description: "Why the operation was cancelled, if it was."}
                    steps:
                      description: >-
                        The last 40 verified membership changes and restarts. Each is also an Event.
                      type: array
                      items:
                        type: object
                        properties:
                          action:
                            description: >-
                              Found (which means bootstrap), AddLearner, Promote, Remove or Restart.
                            type: string
                          member: {type: string, description: The member that the step applied to.}
                          configIndex:
                            description: The log index of the configuration after this step.
                            type: integer
                            format: int64
                          confirmedBy:
                            <<: *texts
                            description: The members that confirmed that they hold this configuration.
                history:
                  description: The last 20 operations, newest last.
                  type: array
                  items: *operation
                conditions:
                  description: >-
                    Ready, Available, MembershipVerified and Redundant. With spec.backup, also
                    BackupsCurrent, and BackupVerified with its verifySchedule.
                    With spec.bootstrap.fromEtcd, also SourceUnchanged. With spec.follow,
                    also Following. When a condition is false, its message gives the cause.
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
