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
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "quorate.name" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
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
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      containers:
        - name: operator
          image: {{ include "quorate.image" (list .Values.image .Chart) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - {{ print "--member-image=" (include "quorate.image" (list .Values.memberImage .Chart)) | quote }}
            - --lease-seconds={{ int $timings.leaseSeconds }}
            - --renew-deadline-seconds={{ int $timings.renewDeadlineSeconds }}
            - --retry-seconds={{ int $timings.retrySeconds }}
            {{- with .Values.clusterDomain }}
            - {{ print "--cluster-domain=" (trimSuffix "." .) | quote }}
            {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
