{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "tassel.metadata" (list . "node" "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "tassel.selector" (list . "node") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7700}]
      from:
        {{- range list "node" "bench" }}
        - podSelector:
            matchLabels:
              {{- include "tassel.selector" (list $ .) | nindent 14 }}
        {{- end }}
        {{- with .Values.networkPolicy.clients }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- /* A rule with an empty list of peers would admit everyone. */}}
    {{- with .Values.networkPolicy.monitoring }}
    - ports: [{port: 7790}]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
{{- end }}
