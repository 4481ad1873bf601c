{{/* Takes the root, a component and its port. Gives its Service, and a policy that admits only the nodes. */}}
{{- define "tassel.trialAccess" -}}
{{- $metadata := include "tassel.metadata" (append (initial .) (print "-" (index . 1))) -}}
{{- $selector := include "tassel.selector" (initial .) -}}
apiVersion: v1
kind: Service
metadata:
  {{- $metadata | nindent 2 }}
spec:
  selector:
    {{- $selector | nindent 4 }}
  ports:
    - {name: {{ index . 1 }}, port: {{ last . }}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- $metadata | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- $selector | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ last . }}}]
      from:
        - podSelector:
            matchLabels:
              {{- include "tassel.selector" (list (first .) "node") | nindent 14 }}
{{- end }}
