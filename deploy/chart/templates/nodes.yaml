{{- $tls := include "tassel.tls" . | fromJson -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tassel.metadata" (list . "node" "") | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "tassel.selector" (list . "node") | nindent 6 }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  # Lets the partitions settle before the next node leaves.
  minReadySeconds: 5
  template:
    metadata:
      labels:
        {{- merge (include "tassel.selector" (list . "node") | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "tassel.pod" . | nindent 6 }}
      {{- include "tassel.spreading" . | nindent 6 }}
      # The hand-over may take 10 s, and closing a few more.
      terminationGracePeriodSeconds: {{ add .Values.node.drainSeconds 25 }}
      containers:
        - name: tassel
          {{- include "tassel.container" . | nindent 10 }}
          args:
            {{- include "tassel.serveArgs" . | nindent 12 }}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            {{- if .Values.postgres.trial.enabled }}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: {{ include "tassel.name" . }}-postgres, key: password}
            {{- end }}
            {{- with .Values.node.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: api, containerPort: 7700}
            - {name: ops, containerPort: 7790}
          # An upgrade of the schema may take ten minutes.
          startupProbe:
            httpGet: {path: /healthz, port: ops}
            periodSeconds: 2
            failureThreshold: 330
          livenessProbe:
            httpGet: {path: /healthz, port: ops}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: ops}
            periodSeconds: 2
            timeoutSeconds: 2
          resources: {{ toJson .Values.resources }}
      {{- include "tassel.mounts" (dict
        "auth" (list (include "tassel.tokensSecret" .) "tokens")
        "postgres" (list .Values.postgres.existingSecret .Values.postgres.urlKey)
        "postgres-tls" (list .Values.postgres.tlsSecret)
        "etcd" (list .Values.etcd.passwordSecret "password")
        "etcd-tls" (list .Values.etcd.tlsSecret)
        "tls" (list $tls.secret "tls.crt" "tls.key" $tls.caKey)
      ) | nindent 6 }}
