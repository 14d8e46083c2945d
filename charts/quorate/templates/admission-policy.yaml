{{- /* CEL for a field. Takes a list: "new" or "old", the path, and the value if it is left out. */}}
{{- define "quorate.field" -}}
variables.{{ first . }}.?{{ index . 1 | replace "." ".?" }}.orValue({{ last . | toJson }})
{{- end }}

{{- /*
One validation. Takes a list: a kind, one of its entries in rights.yaml, and CEL for the name of the
object, if the permission is for one object. Kubernetes allows two authorization checks in an
expression, and 28 for a request.
*/}}
{{- define "quorate.requirePermission" }}
{{- $requirement := index . 1 }}
{{- $name := last . }}
{{- $tests := list }}
{{- range $path, $default := $requirement.fields }}
{{- $new := include "quorate.field" (list "new" $path $default) }}
{{- $old := include "quorate.field" (list "old" $path $default) }}
{{- $tests = append $tests (printf "%s == %s ? '' : 'spec.%s'" $new $old $path) }}
{{- end }}
{{- $changed := printf "[%s].filter(field, field != '')" (join ", " $tests) }}
- expression: >-
    request.kind.kind != '{{ first . }}' ||
    size({{ $changed }}) == 0 ||
    {{- with $requirement.if }}
    !({{ . }}) ||
    {{- end }}
    {{- with $name }}
    {{ . }} == '' ||
    {{- end }}
    authorizer.group('').resource('{{ $requirement.resource }}').namespace(request.namespace)
    {{- with $name }}.name({{ . }}){{ end }}.check('{{ $requirement.verb }}').allowed()
  reason: Forbidden
  messageExpression: >-
    "to set or change " + {{ $changed }}[0] +
    " you need the right to {{ $requirement.verb }} {{ $requirement.resource }}"
    {{- with $name }} + "/" + {{ . }}{{ end }} +
    " in this namespace, because {{ $requirement.because }}; ask for that permission, or have someone who has it apply this change"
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
    - {name: requester, expression: "object.metadata.?annotations[?'quorate.io/requested-by'].orValue('')"}
    - {name: restored, expression: "object.metadata.?labels[?'velero.io/restore-name'].hasValue()"}
  validations:
    # A restored operation is neither run nor attributed, so it may keep the name that it had.
    - expression: >-
        request.kind.kind != 'QuorateOperation' || oldObject != null || variables.restored ||
        variables.requester in ['', request.userInfo.username]
      reason: Forbidden
      messageExpression: >-
        "the annotation quorate.io/requested-by must be your own user name, " + request.userInfo.username
    - expression: >-
        request.kind.kind != 'QuorateOperation' || oldObject == null ||
        variables.requester == oldObject.metadata.?annotations[?'quorate.io/requested-by'].orValue('') &&
        (variables.restored || !oldObject.metadata.?labels[?'velero.io/restore-name'].hasValue())
      reason: Forbidden
      message: the annotation quorate.io/requested-by cannot be changed, and a restored operation keeps its label
    {{- range $kind, $requirements := $rights }}
    {{- range $requirement := $requirements }}
    {{- range $requirement.namedBy }}
    {{- include "quorate.requirePermission" (list $kind $requirement (include "quorate.field" (list "new" . ""))) | trim | nindent 4 }}
    {{- else }}
    {{- include "quorate.requirePermission" (list $kind $requirement $requirement.name) | trim | nindent 4 }}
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
