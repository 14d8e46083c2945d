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
  # The operator patches only the finalizer.
  - apiGroups: [quorate.io]
    resources: [quorateclusters]
    verbs: [get, list, watch, patch]
  # An owner reference that blocks deletion needs permission to update "finalizers".
  - apiGroups: [quorate.io]
    resources: [quorateclusters/status, quorateclusters/finalizers]
    verbs: [update]
  - apiGroups: [quorate.io]
    resources: [quorateoperations, quoratebackups, quorateusers, quorateroles, quoratequotas]
    verbs: [get, list, watch]
  - apiGroups: [quorate.io]
    resources: [quorateoperations/status, quoratebackups/status, quorateusers/status, quorateroles/status, quoratequotas/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [pods, secrets, configmaps]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, create, patch, delete]
  # Changing an object's owner, to adopt it for a new resource, needs permission to delete it.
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
# Cluster-scoped objects are only read.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $clusterRole }}
  labels:
    {{- include "quorate.labels" . | nindent 4 }}
rules:
{{- end }}
  # To prove that a member's local volume was lost with its node.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list, watch]
  # To check whether a PVC can be expanded in place.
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
