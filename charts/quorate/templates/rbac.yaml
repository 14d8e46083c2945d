{{- $role := .Values.watchNamespace | empty | ternary "ClusterRole" "Role" }}
{{- $clusterRole := include "quorate.globalName" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "quorate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "quorate.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata:
  name: {{ include "quorate.name" . }}{{ if .Values.watchNamespace }}-clusters{{ end }}
  {{- with .Values.watchNamespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "quorate.labels" . | nindent 4 }}
rules:
  # The only patch is of the finalizer.
  - apiGroups: [quorate.io]
    resources: [quorateclusters]
    verbs: [get, list, watch, patch]
  # An owner reference that blocks deletion needs the right to "finalizers".
  - apiGroups: [quorate.io]
    resources: [quorateclusters/status, quorateclusters/finalizers]
    verbs: [update]
  - apiGroups: [quorate.io]
    resources: [quorateoperations, quoratebackups, quorateusers, quorateroles]
    verbs: [get, list, watch]
  - apiGroups: [quorate.io]
    resources: [quorateoperations/status, quoratebackups/status, quorateusers/status, quorateroles/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [pods, secrets, configmaps]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, create, patch, delete]
  # Changing an object's owner, to take it over for a new resource, needs the right to delete it.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch, delete]
  # For spec.proxy.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [monitoring.coreos.com]
    resources: [podmonitors]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
{{- if .Values.watchNamespace }}
---
{{ include "quorate.binding" (list . "Role" (print (include "quorate.name" .) "-clusters") .Values.watchNamespace) }}
---
# What has no namespace is only read.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $clusterRole }}
  labels:
    {{- include "quorate.labels" . | nindent 4 }}
rules:
{{- end }}
  # For proof that a member's local volume is gone with its node.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list, watch]
  # For whether a claim can grow in place.
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
---
{{ include "quorate.binding" (list . "ClusterRole" $clusterRole "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "quorate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "quorate.labels" . | nindent 4 }}
rules:
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [quorate-operator{{ with .Values.watchNamespace }}-{{ . }}{{ end }}]
    verbs: [get, update]
---
{{ include "quorate.binding" (list . "Role" (include "quorate.name" .) .Release.Namespace) }}
