{{- /* The rules between values, which the schema could not explain as well. */ -}}
{{- with .Values }}
{{- if not .image.repository }}
{{- fail "set image.repository to where you pushed the image that deploy/image/Dockerfile builds" }}
{{- end }}
{{- if eq (empty .postgres.existingSecret) (not .postgres.trial.enabled) }}
{{- fail "set either postgres.existingSecret or postgres.trial.enabled" }}
{{- end }}
{{- if eq (empty .etcd.endpoints) (not .etcd.trial.enabled) }}
{{- fail "set either etcd.endpoints or etcd.trial.enabled" }}
{{- end }}
{{- if and .etcd.trial.enabled (or .etcd.user .etcd.tlsSecret) }}
{{- fail "the trial etcd takes no etcd.user or etcd.tlsSecret" }}
{{- end }}
{{- if ne (empty .etcd.user) (empty .etcd.passwordSecret) }}
{{- fail "set etcd.user and etcd.passwordSecret together" }}
{{- end }}
{{- if and .etcd.clientCertificate (not .etcd.tlsSecret) }}
{{- fail "etcd.clientCertificate needs etcd.tlsSecret" }}
{{- end }}
{{- if and .tls.secret (kindIs "bool" .tls.enabled) (not .tls.enabled) }}
{{- fail "tls.secret is set, but tls.enabled is false" }}
{{- end }}
{{- if and .tls.mutual (not (and .tls.secret .tls.caKey)) }}
{{- fail "tls.mutual needs tls.secret and tls.caKey" }}
{{- end }}
{{- if and .autoscaling.enabled (gt (int .autoscaling.minReplicas) (int .autoscaling.maxReplicas)) }}
{{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas" }}
{{- end }}
{{- if and .autoscaling.enabled (not (dig "requests" "cpu" "" (.resources | default dict))) }}
{{- fail "autoscaling needs resources.requests.cpu" }}
{{- end }}
{{- end }}
