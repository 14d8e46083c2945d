{{- $timings := .Values.leaderElection }}
{{- if not (and (lt (int $timings.retrySeconds) (int $timings.renewDeadlineSeconds)) (lt (int $timings.renewDeadlineSeconds) (int $timings.leaseSeconds))) }}
{{- fail "leaderElection is out of order; choose retrySeconds < renewDeadlineSeconds < leaseSeconds" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "quorate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "quorate.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  # A surge would need one more node than there are replicas.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      {{- include "quorate.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "quorate.labels" . | nindent 8 }}
      {{- /* The members' admin port has its own mutual TLS, and is called by pod IP. */}}
      {{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
      {{- $ports := "traffic.sidecar.istio.io/excludeOutboundPorts" }}
      {{- $_ := set $annotations $ports (list (get $annotations $ports) "2382" | compact | join ",") }}
      annotations:
        {{- toYaml $annotations | nindent 8 }}
    spec:
      serviceAccountName: {{ include "quorate.name" . }}
      {{- include "quorate.pod" . | nindent 6 }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- include "quorate.selector" . | nindent 18 }}
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels:
                    {{- include "quorate.selector" . | nindent 20 }}
      tolerations:
        {{- range list "unreachable" "not-ready" }}
        - key: node.kubernetes.io/{{ . }}
          operator: Exists
          effect: NoExecute
          tolerationSeconds: {{ int $.Values.evictAfterSeconds }}
        {{- end }}
        {{- with .Values.tolerations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      containers:
        - name: operator
          {{- include "quorate.container" . | nindent 10 }}
          args:
            - {{ print "--member-image=" (include "quorate.image" (list . .Values.memberImage)) | quote }}
            {{- range .Values.imagePullSecrets }}
            - {{ print "--member-pull-secret=" .name | quote }}
            {{- end }}
            {{- if dig "enabled" true (.Values.admissionPolicy | default dict) }}
            - --trust-requesters
            {{- end }}
            - --listen-metrics-url=http://0.0.0.0:8080
            - --lease-seconds={{ int $timings.leaseSeconds }}
            - --renew-deadline-seconds={{ int $timings.renewDeadlineSeconds }}
            - --retry-seconds={{ int $timings.retrySeconds }}
            {{- with .Values.watchNamespace }}
            - {{ print "--watch-namespace=" . | quote }}
            {{- end }}
            {{- with .Values.clusterDomain }}
            - {{ print "--cluster-domain=" (trimSuffix "." .) | quote }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
