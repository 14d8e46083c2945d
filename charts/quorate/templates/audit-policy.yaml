{{- /* Deleting a cluster's resource and creating it again would turn its audit log off, and keep its data. */}}
{{- if dig "enabled" true (.Values.admissionPolicy | default dict) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "quorate.globalName" . }}-audit
  labels:
    {{- include "quorate.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [quorate.io]
        apiVersions: ["*"]
        operations: [DELETE]
        resources: [quorateclusters]
  validations:
    - expression: >-
        !has(oldObject.spec.audit) ||
        authorizer.group('').resource('secrets').namespace(request.namespace)
        .name(oldObject.metadata.name + '-root').check('get').allowed()
      reason: Forbidden
      messageExpression: >-
        "to delete a cluster that has spec.audit you need the right to get secrets/" + oldObject.metadata.name +
        "-root in this namespace, because its data could be adopted without an audit log"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "quorate.globalName" . }}-audit
  labels:
    {{- include "quorate.labels" . | nindent 4 }}
spec:
  policyName: {{ include "quorate.globalName" . }}-audit
  validationActions: [Deny]
  {{- with .Values.watchNamespace }}
  matchResources:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ quote . }}}
  {{- end }}
{{- end }}
