{{- if .Values.bench.enabled }}
{{- $tls := include "tassel.tls" . | fromJson }}
{{- $tlsKeys := ternary (list $tls.caKey "tls.crt" "tls.key") (list $tls.caKey) $tls.mutual | compact }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* A Job cannot be changed, so each revision has its own. */}}
  {{- include "tassel.metadata" (list . "bench" (printf "-bench-%d" .Release.Revision)) | nindent 2 }}
spec:
  # On an install, the first attempts may come before the nodes.
  backoffLimit: 4
  template:
    metadata:
      labels:
        {{- include "tassel.selector" (list . "bench") | nindent 8 }}
    spec:
      {{- include "tassel.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: bench
          {{- include "tassel.container" . | nindent 10 }}
          args:
            - bench
            {{- toYaml .Values.bench.args | nindent 12 }}
            - --address={{ include "tassel.address" . }}
            - --token-file=/etc/tassel/auth/admin
            {{- if and $tls.secret $tls.caKey }}
            - --tls-ca=/etc/tassel/tls/{{ $tls.caKey }}
            {{- end }}
            {{- if $tls.mutual }}
            - --tls-cert=/etc/tassel/tls/tls.crt
            - --tls-key=/etc/tassel/tls/tls.key
            {{- end }}
          resources: {{ toJson .Values.bench.resources }}
      {{- include "tassel.mounts" (dict
        "auth" (list (include "tassel.tokensSecret" .) "admin")
        "tls" (prepend $tlsKeys (ternary "" $tls.secret (empty $tlsKeys)))
      ) | nindent 6 }}
{{- end }}
