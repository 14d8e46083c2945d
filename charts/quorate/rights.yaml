# The rights that the author of a resource must hold in its namespace, since the operator would
# otherwise lend them its own. templates/admission-policy.yaml enforces them.
#
#   fields   A right is demanded when one of these changes. Each has the value that it is compared
#            with in a new resource, and that stands for it when it is left out.
#   if       A further condition, in CEL.
#   name     The object that the right must cover, in CEL.
#   namedBy  Or the fields that name such objects, each of which may be empty.

QuorateCluster:
  - fields: {image: "", podTemplate: {}, backup: {}, bootstrap: {}}
    verb: create
    resource: pods
    because: it decides what the cluster's pods run, mount or connect to

  # Even a new resource may have data, since it takes over what an earlier one has retained.
  - fields:
      auth.enabled: true
      auth.rootPasswordSecretRef: {}
      tls.enabled: true
      tls.clientCertificates: ""
      tls.caSecretName: ""
      tls.serverSecretName: ""
      backup: {}
    verb: get
    resource: secrets
    name: object.metadata.name + '-root'
    because: it decides who gets at the cluster's data

  # The whole section counts, so that a Secret that another has named cannot be put to a new use.
  - fields: {auth.rootPasswordSecretRef: {}}
    <<: &readSecret {verb: get, resource: secrets, because: the operator uses that Secret for you}
    namedBy: [auth.rootPasswordSecretRef.name]
  - fields: {tls: {}}
    <<: *readSecret
    namedBy: [tls.caSecretName, tls.serverSecretName]
  - fields: {backup: {}}
    <<: *readSecret
    namedBy: [backup.s3.credentialsSecretName, backup.s3.caSecretName, backup.encryptionSecretName]
  - fields: {bootstrap: {}}
    <<: *readSecret
    namedBy:
      - bootstrap.fromArchive.s3.credentialsSecretName
      - bootstrap.fromArchive.s3.caSecretName
      - bootstrap.fromArchive.encryptionSecretName
      - bootstrap.fromSnapshot.s3.credentialsSecretName
      - bootstrap.fromSnapshot.s3.caSecretName
      - bootstrap.fromEtcd.secretName

  - fields: {service.type: ClusterIP, service.annotations: {}}
    verb: create
    resource: services
    because: it can open the cluster to the outside

  - fields: {storage.whenDeleted: Retain}
    if: variables.new.storage.whenDeleted == 'Delete'
    verb: delete
    resource: persistentvolumeclaims
    because: it has the operator delete the cluster's data

  # The operator then does what a RecoverQuorum would, which needs the same right.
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
    because: it chooses the name, labels and annotations of one

QuorateRole:
  - fields: {cluster: "", permissions: []}
    <<: *beRoot

QuorateOperation:
  - fields: {type: ""}
    if: variables.new.type in ['Restore', 'RecoverQuorum']
    <<: *beRoot
