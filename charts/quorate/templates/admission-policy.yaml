{{- /* CEL for a field. Takes a list: "new" or "old", the path, and the value if it is left out. */}}
{{- define "quorate.field" -}}
variables.{{ first . }}.?{{ index . 1 | replace "." ".?" }}.orValue({{ last . | toJson }})
{{- end }}

{{- /*
One validation. Takes a list: a kind, one of its entries in rights.yaml, and CEL for the name of the
object, if the right is to one object. Kubernetes allows two checks of rights in an expression, and
28 for a request.
*/}}
{{- define "quorate.demand" }}
{{- $demand := index . 1 }}
{{- $name := last . }}
{{- $tests := list }}
{{- range $path, $usual := $demand.fields }}
{{- $new := include "quorate.field" (list "new" $path $usual) }}
{{- $old := include "quorate.field" (list "old" $path $usual) }}
{{- $tests = append $tests (printf "%s == %s ? '' : 'spec.%s'" $new $old $path) }}
{{- end }}
{{- $changed := printf "[%s].filter(field, field != '')" (join ", " $tests) }}
- expression: >-
    request.kind.kind != '{{ first . }}' ||
    size({{ $changed }}) == 0 ||
    {{- with $demand.if }}
    !({{ . }}) ||
    {{- end }}
    {{- with $name }}
    {{ . }} == '' ||
    {{- end }}
    authorizer.group('').resource('{{ $demand.resource }}').namespace(request.namespace)
    {{- with $name }}.name({{ . }}){{ end }}.check('{{ $demand.verb }}').allowed()
  reason: Forbidden
  messageExpression: >-
    "to set or change " + {{ $changed }}[0] +
    " you need the right to {{ $demand.verb }} {{ $demand.resource }}"
    {{- with $name }} + "/" + {{ . }}{{ end }} +
    " in this namespace, because {{ $demand.because }}; ask for it, or have someone apply this who holds it"
{{- end }}

{{- if dig "enabled" true (.Values.admissionPolicy | default dict) }}
{{- $rights := .Files.Get "rights.yaml" | fromYaml }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "quorate.globalName" . }}
  labels:
    {{- include "quorate.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [quorate.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources:
          {{- range $kind, $_ := $rights }}
          - {{ lower $kind }}s
          {{- end }}
  # Without dyn, each kind's fields would be checked against the others' schemas.
  variables:
    - {name: new, expression: dyn(object.spec)}
    - {name: old, expression: "oldObject == null ? dyn({}) : dyn(oldObject.spec)"}
  validations:
    {{- range $kind, $demands := $rights }}
    {{- range $demand := $demands }}
    {{- range $demand.namedBy }}
    {{- include "quorate.demand" (list $kind $demand (include "quorate.field" (list "new" . ""))) | trim | nindent 4 }}
    {{- else }}
    {{- include "quorate.demand" (list $kind $demand $demand.name) | trim | nindent 4 }}
    {{- end }}
    {{- end }}
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "quorate.globalName" . }}
  labels:
    {{- include "quorate.labels" . | nindent 4 }}
spec:
  policyName: {{ include "quorate.globalName" . }}
  validationActions: [Deny]
  {{- with .Values.watchNamespace }}
  matchResources:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ quote . }}}
  {{- end }}
{{- end }}
