{{- define "quorate.name" -}}
{{ .Release.Name | trunc 53 | trimSuffix "-" }}-operator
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

{{/* Takes a list: the values of an image, and the chart. */}}
{{- define "quorate.image" -}}
{{ (first .).repository }}:{{ (first .).tag | default (last .).AppVersion }}
{{- end }}
