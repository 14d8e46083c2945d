# The RBAC permissions that the author of a resource must have in its namespace. Without this check,
# the author could use the operator's permissions. templates/admission-policy.yaml enforces them.
#
#   fields   The permission is required when one of these fields changes. Each has a default,
#            which is its old value in a new resource, and its value when it is left out.
#   if       A further condition, in CEL.
#   name     The object that the permission must cover, in CEL.
#   namedBy  Or the fields that name such objects, each of which may be empty.

QuorateCluster:
  - fields: {image: "", podTemplate: {}, config.extraArgs: [], backup: {}, bootstrap: {}, follow: {}}
    verb: create
    resource: pods
    because: it decides what the cluster's pods run, mount or connect to

  # Even a new resource may have data, because it adopts the volumes that an earlier resource
  # retained.
  - fields:
      audit: {}
      auth.enabled: true
      auth.rootPasswordSecretRef: {}
      config.extraArgs: []
      service.externalAddress: {}
      tls.enabled: true
      tls.clientCertificates: ""
      tls.caSecretName: ""
      tls.serverSecretName: ""
      backup: {}
      follow: {}
    verb: get
    resource: secrets
    name: object.metadata.name + '-root'
    because: it decides who can access the cluster's data

  # Any change in the section needs the permission, so that a Secret which someone else has named
  # cannot be put to a new use.
  - fields: {auth.rootPasswordSecretRef: {}}
    <<: &readSecret {verb: get, resource: secrets, because: the operator uses that Secret on your behalf}
    namedBy: [auth.rootPasswordSecretRef.name]
  - fields: {tls: {}}
    <<: *readSecret
    namedBy: [tls.caSecretName, tls.serverSecretName]
  - fields: {backup: {}}
    <<: *readSecret
    namedBy:
      - backup.s3.credentialsSecretName
      - backup.s3.caSecretName
      - backup.gcs.credentialsSecretName
      - backup.gcs.caSecretName
      - backup.azure.credentialsSecretName
      - backup.azure.caSecretName
      - backup.encryptionSecretName
  - fields: {bootstrap: {}}
    <<: *readSecret
    namedBy:
      - bootstrap.fromArchive.s3.credentialsSecretName
      - bootstrap.fromArchive.s3.caSecretName
      - bootstrap.fromArchive.gcs.credentialsSecretName
      - bootstrap.fromArchive.gcs.caSecretName
      - bootstrap.fromArchive.azure.credentialsSecretName
      - bootstrap.fromArchive.azure.caSecretName
      - bootstrap.fromArchive.encryptionSecretName
      - bootstrap.fromSnapshot.s3.credentialsSecretName
      - bootstrap.fromSnapshot.s3.caSecretName
      - bootstrap.fromSnapshot.gcs.credentialsSecretName
      - bootstrap.fromSnapshot.gcs.caSecretName
      - bootstrap.fromSnapshot.azure.credentialsSecretName
      - bootstrap.fromSnapshot.azure.caSecretName
      - bootstrap.fromEtcd.secretName
  - fields: {follow: {}}
    <<: *readSecret
    namedBy:
      - follow.secretName
      - follow.archive.s3.credentialsSecretName
      - follow.archive.s3.caSecretName
      - follow.archive.gcs.credentialsSecretName
      - follow.archive.gcs.caSecretName
      - follow.archive.azure.credentialsSecretName
      - follow.archive.azure.caSecretName
      - follow.archive.encryptionSecretName

  - fields:
      service.type: ClusterIP
      service.annotations: {}
      service.labels: {}
      service.nodePort: 0
      service.externalTrafficPolicy: ""
      service.loadBalancerClass: ""
      service.loadBalancerSourceRanges: []
      service.trafficDistribution: ""
    verb: create
    resource: services
    because: it can expose the cluster outside Kubernetes

  - fields: {storage.whenDeleted: Retain}
    if: variables.new.storage.whenDeleted == 'Delete'
    verb: delete
    resource: persistentvolumeclaims
    because: it makes the operator delete the cluster's data

  # Such a policy does the same as a RecoverQuorum, so it needs the same permission.
  - fields: {recovery.quorumLoss.policy: Manual}
    if: variables.new.recovery.quorumLoss.policy != 'Manual'
    verb: get
    resource: secrets
    name: object.metadata.name + '-root'
    because: an automatic recovery can drop acknowledged writes

QuorateUser:
  - fields: {cluster: "", roles: [], passwordSecretRef: {}, secretTemplate: {}}
    <<: &beRoot
      verb: get
      resource: secrets
      name: variables.new.cluster + '-root'
      because: only root may do that in the cluster
  - fields: {passwordSecretRef: {}, secretTemplate: {}}
    <<: *readSecret
    namedBy: [passwordSecretRef.name]
  - fields: {secretTemplate: {}}
    verb: create
    resource: secrets
    because: it chooses the name, labels and annotations of a Secret

QuorateRole:
  - fields: {cluster: "", permissions: []}
    <<: *beRoot

QuorateQuota:
  - fields: {cluster: "", prefix: "", storage: "", user: "", requestsPerSecond: 0}
    <<: *beRoot

QuorateOperation:
  - fields: {type: ""}
    if: variables.new.type in ['Restore', 'RecoverQuorum', 'Promote']
    <<: *beRoot
