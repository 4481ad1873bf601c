{{- if not .Values.auth.existingSecret }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "tassel.metadata" (list . "node" "-tokens") | nindent 2 }}
{{- if include "tassel.canReadCluster" . }}
data:
  {{- $file := "" }}
  {{- range $role := list "admin" "client" "worker" "viewer" "node" }}
  {{- $token := include "tassel.generated" (list $ (include "tassel.tokensSecret" $) $role) }}
  {{- $file = printf "%s%s %s %s\n" $file $role $role $token }}
  {{ $role }}: {{ b64enc $token | quote }}
  {{- end }}
  tokens: {{ b64enc $file | quote }}
{{- end }}
{{- end }}
