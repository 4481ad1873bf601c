apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tassel.metadata" (list . "node" "") | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
automountServiceAccountToken: false
