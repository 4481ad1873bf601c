{{- /* Fills the Secrets that `helm template` renders empty, so that its output is the same each time. */ -}}
{{- $name := include "tassel.name" . }}
{{- $tls := include "tassel.tls" . | fromJson }}
{{- $secretsByFlag := dict }}
{{- if not .Values.auth.existingSecret }}
{{- $_ := set $secretsByFlag "tokens-secret" (include "tassel.tokensSecret" .) }}
{{- end }}
{{- if .Values.postgres.trial.enabled }}
{{- $_ := set $secretsByFlag "password-secret" (print $name "-postgres") }}
{{- end }}
{{- if $tls.dnsNames }}
{{- $_ := set $secretsByFlag "tls-secret" $tls.secret }}
{{- end }}

{{- define "tassel.generatorPod" -}}
{{- $root := .root -}}
metadata:
  labels:
    {{- include "tassel.selector" (list $root "generator") | nindent 4 }}
spec:
  serviceAccountName: {{ include "tassel.name" $root }}-generate
  {{- include "tassel.podSettings" $root | nindent 2 }}
  restartPolicy: OnFailure
  containers:
    - name: generate-secrets
      {{- include "tassel.container" $root | nindent 6 }}
      args:
        - generate-secrets
        {{- range $flag, $secret := .secretsByFlag }}
        - --{{ $flag }}={{ $secret }}
        {{- end }}
        {{- with .dnsNames }}
        - {{ print "--tls-names=" (join "," .) ",127.0.0.1" | quote }}
        {{- end }}
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        limits: {memory: 128Mi}
{{- end }}

{{- if and $secretsByFlag (not (include "tassel.canReadCluster" .)) }}
{{- $metadata := include "tassel.metadata" (list . "generator" "-generate") }}
{{- $pod := include "tassel.generatorPod" (dict "root" . "secretsByFlag" $secretsByFlag "dnsNames" $tls.dnsNames) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $metadata | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- $metadata | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ values $secretsByFlag | sortAlpha | toJson }}
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-generate}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-generate, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* A Job cannot be changed, so each pod template has its own. */}}
  {{- include "tassel.metadata" (list . "generator" (print "-gen-" (sha256sum $pod | trunc 4))) | nindent 2 }}
spec:
  template:
    {{- $pod | nindent 4 }}
{{- end }}
