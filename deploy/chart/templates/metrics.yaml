# A Service of its own, so that a load balancer never exposes the port that asks for no token.
apiVersion: v1
kind: Service
metadata:
  {{- include "tassel.metadata" (list . "metrics" "-metrics") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "tassel.selector" (list . "node") | nindent 4 }}
  ports:
    - {name: ops, port: 7790, targetPort: ops}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- $metadata := include "tassel.metadata" (list . "metrics" "") | fromYaml }}
  {{- merge $metadata (dict "labels" .Values.serviceMonitor.labels) | toYaml | nindent 2 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "tassel.selector" (list . "metrics") | nindent 6 }}
  endpoints:
    - {port: ops, path: /metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
