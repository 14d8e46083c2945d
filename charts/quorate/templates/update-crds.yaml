{{- /*
Helm installs the files in crds/, and never updates or deletes them. As templates they would be
updated, but Helm refuses to adopt a CRD that it installed from crds/ or for another release. So a
hook applies them, with permissions that last only while it runs.

`lookup` finds nothing under `helm template`. That leaves the hook out, and whoever applies the
output applies crds/ too.
*/}}
{{- $definitions := list }}
{{- $names := list }}
{{- $outdated := false }}
{{- if dig "update" true (.Values.crds | default dict) }}
{{- range $path, $_ := .Files.Glob "crds/*.yaml" }}
{{- $wanted := $.Files.Get $path | fromYaml }}
{{- $definitions = append $definitions $wanted }}
{{- $names = append $names $wanted.metadata.name }}
{{- $found := lookup $wanted.apiVersion $wanted.kind "" $wanted.metadata.name }}
{{- if $found }}
{{- range list "names" "versions" }}
{{- $outdated = or $outdated (ne (get $found.spec . | toJson) (get $wanted.spec . | toJson)) }}
{{- end }}
{{- else }}
{{- $outdated = or $outdated $.Release.IsUpgrade }}
{{- end }}
{{- end }}
{{- end }}

{{- define "quorate.hook" -}}
labels:
  app.kubernetes.io/name: quorate-crds
  app.kubernetes.io/instance: {{ .Release.Name | quote }}
annotations:
  helm.sh/hook: pre-install,pre-upgrade
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- if $outdated }}
{{- $name := print .Release.Name "-crds" }}
{{- $role := print $name "." .Release.Namespace }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "quorate.hook" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  {{- include "quorate.hook" . | nindent 2 }}
rules:
  # Server-side apply names its object even when it creates it, so resourceNames also limits create.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: {{ toJson $names }}
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  {{- include "quorate.hook" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "quorate.hook" . | nindent 2 }}
data:
  crds.json: {{ toJson $definitions | quote }}
{{- if (.Values.networkPolicy).enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "quorate.hook" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: quorate-crds}
  policyTypes: [Ingress, Egress]
  egress:
    {{- include "quorate.egressToApiServer" . | nindent 4 }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "quorate.hook" . | nindent 2 }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 2
  template:
    metadata:
      labels:
        app.kubernetes.io/name: quorate-crds
        # A sidecar would keep the Job from ending.
        sidecar.istio.io/inject: "false"
      annotations:
        linkerd.io/inject: disabled
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "quorate.pod" . | nindent 6 }}
      {{- with .Values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: apply
          {{- include "quorate.container" . | nindent 10 }}
          args: [apply-crds, /etc/quorate/crds.json]
          volumeMounts:
            - {name: crds, mountPath: /etc/quorate, readOnly: true}
      volumes:
        - name: crds
          configMap: {name: {{ $name }}}
{{- end }}
