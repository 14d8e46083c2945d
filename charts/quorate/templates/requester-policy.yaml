{{- /* Writes the creator's name into each QuorateOperation, where Kubernetes can. */}}
{{- $version := "" }}
{{- range list "v1beta1" "v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) }}
{{- $version = . }}
{{- end }}
{{- end }}
{{- if and $version (dig "enabled" true (.Values.admissionPolicy | default dict)) }}
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ include "quorate.globalName" . }}
  labels:
    {{- include "quorate.labels" . | nindent 4 }}
spec:
  # A repair must not fail for lack of a name. The validating policy refuses a wrong one.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups: [quorate.io]
        apiVersions: ["*"]
        operations: [CREATE]
        resources: [quorateoperations]
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (has(object.metadata.annotations) ? [] : [JSONPatch{op: "add", path: "/metadata/annotations", value: {}}]) +
          [JSONPatch{op: "add", path: "/metadata/annotations/quorate.io~1requested-by", value: request.userInfo.username}]
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ include "quorate.globalName" . }}
  labels:
    {{- include "quorate.labels" . | nindent 4 }}
spec:
  policyName: {{ include "quorate.globalName" . }}
  {{- with .Values.watchNamespace }}
  matchResources:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ quote . }}}
  {{- end }}
{{- end }}
