{{/*
`helm upgrade --reuse-values` leaves out the defaults that the earlier chart did not have. So the
templates write (.Values.section).key, which allows for a section that is missing.
*/}}

{{- define "quorate.name" -}}
{{ .Release.Name | trunc 53 | trimSuffix "-" }}-operator
{{- end }}

{{/* For cluster-scoped objects. Releases with the same name may watch different namespaces. */}}
{{- define "quorate.globalName" -}}
{{ include "quorate.name" . }}{{ with .Values.watchNamespace }}.{{ . }}{{ end }}
{{- end }}

{{- define "quorate.selector" -}}
app.kubernetes.io/name: quorate-operator
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "quorate.labels" -}}
{{ include "quorate.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/*
Takes a list: the top context, and the values of an image. As for a container runtime, the first
part of a repository is its registry if it has a dot or a port, or is localhost.
*/}}
{{- define "quorate.image" -}}
{{- $repository := (last .).repository }}
{{- with (first .).Values.imageRegistry }}
{{- $repository = print (trimSuffix "/" .) "/" (regexReplaceAll "^(localhost|[^/]*[.:][^/]*)/" $repository "") }}
{{- end }}
{{- $repository }}:{{ (last .).tag | default (first .).Chart.AppVersion }}
{{- end }}

{{/* Gives the operator a role. Takes a list: the top context, and the role's kind, name and namespace. */}}
{{- define "quorate.binding" -}}
{{- $top := first . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ index . 1 }}Binding
metadata:
  name: {{ index . 2 }}
  {{- with last . }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "quorate.labels" $top | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ index . 1 }}
  name: {{ index . 2 }}
subjects:
  - kind: ServiceAccount
    name: {{ include "quorate.name" $top }}
    namespace: {{ $top.Release.Namespace | quote }}
{{- end }}

{{/* What the specs of the operator's pods and of the hook's have in common. */}}
{{- define "quorate.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.nodeSelector }}
nodeSelector:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- end }}

{{- define "quorate.container" -}}
image: {{ include "quorate.image" (list . .Values.image) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
resources:
  {{- toYaml .Values.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* A NetworkPolicy's rules for reaching the API server, which some platforms name through DNS. */}}
{{- define "quorate.egressToApiServer" -}}
- ports:
    {{- range .Values.networkPolicy.apiServerPorts | default (list 443 6443) }}
    - {protocol: TCP, port: {{ int . }}}
    {{- end }}
    - {protocol: UDP, port: 53}
    - {protocol: TCP, port: 53}
{{- end }}
