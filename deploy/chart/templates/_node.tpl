{{/* The arguments of `tassel serve`, as the lines of a YAML list. */}}
{{- define "tassel.serveArgs" -}}
{{- $name := include "tassel.name" . -}}
{{- $any := include "tassel.anyAddress" . -}}
- serve
- --listen={{ $any }}:7700
- --ops-listen={{ $any }}:7790
- --advertise={{ ternary "[$(POD_IP)]" "$(POD_IP)" (eq .Values.node.ipFamily "IPv6") }}:7700
- --tokens-file=/etc/tassel/auth/tokens
{{- if .Values.postgres.trial.enabled }}
- --store=postgres://tassel@{{ $name }}-postgres:5432/tassel
{{- else }}
- --store-file=/etc/tassel/postgres/{{ .Values.postgres.urlKey }}
{{- end }}

{{- with .Values.etcd }}
{{- $endpoints := .endpoints | default (list (printf "http://%s-etcd:2379" $name)) }}
- {{ print "--etcd=" (join "," $endpoints) | quote }}
{{- if .tlsSecret }}
- --etcd-ca=/etc/tassel/etcd-tls/ca.crt
{{- end }}
{{- if .clientCertificate }}
- --etcd-cert=/etc/tassel/etcd-tls/tls.crt
- --etcd-key=/etc/tassel/etcd-tls/tls.key
{{- end }}
{{- if .user }}
- {{ print "--etcd-user=" .user | quote }}
- --etcd-password-file=/etc/tassel/etcd/password
{{- end }}
{{- end }}

{{- with include "tassel.tls" . | fromJson }}
{{- if .secret }}
- --tls-cert=/etc/tassel/tls/tls.crt
- --tls-key=/etc/tassel/tls/tls.key
- {{ print "--tls-peer-name=" .peerName | quote }}
{{- if .caKey }}
- --tls-ca=/etc/tassel/tls/{{ .caKey }}
{{- end }}
{{- if .mutual }}
- --tls-client-ca=/etc/tassel/tls/{{ .caKey }}
{{- end }}
{{- end }}
{{- end }}

{{- with .Values.node }}
- --threads={{ int .threads }}
{{- if .lanes }}
- --lanes={{ int .lanes }}
{{- end }}
- --cache-mb={{ int .cacheMb }}
- --drain-time={{ int .drainSeconds }}s
- --log-format={{ .logFormat }}
{{- range .extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}
{{- end }}

{{/* Losing a machine or a zone should cost few nodes, but a small cluster must still run them all. */}}
{{- define "tassel.spreading" -}}
{{- $nodes := include "tassel.selector" (list . "node") | fromYaml | dict "matchLabels" | toJson -}}
affinity:
  {{- with .Values.affinity }}
  {{- toYaml . | nindent 2 }}
  {{- else }}
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector: {{ $nodes }}
  {{- end }}
topologySpreadConstraints:
  {{- with .Values.topologySpreadConstraints }}
  {{- toYaml . | nindent 2 }}
  {{- else }}
  - topologyKey: topology.kubernetes.io/zone
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector: {{ $nodes }}
    matchLabelKeys: [pod-template-hash]
  {{- end }}
{{- end }}
