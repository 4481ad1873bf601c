{{/* The start of every object's name. It leaves room for a suffix, and for those that controllers add. */}}
{{- define "tassel.name" -}}
{{- $name := ternary .Release.Name (printf "%s-tassel" .Release.Name) (contains "tassel" .Release.Name) -}}
{{- if gt (len $name) 43 -}}
{{- printf "%s-%s" (trunc 36 $name | trimSuffix "-") (sha256sum $name | trunc 6) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end }}

{{- define "tassel.host" -}}
{{ include "tassel.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "tassel.address" -}}
{{ if (include "tassel.tls" . | fromJson).secret }}https{{ else }}http{{ end }}://{{ include "tassel.host" . }}:{{ .Values.service.port }}
{{- end }}

{{- define "tassel.tag" -}}
{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* The address that stands for all of a pod's own. */}}
{{- define "tassel.anyAddress" -}}
{{ ternary "[::]" "0.0.0.0" (eq .Values.node.ipFamily "IPv6") }}
{{- end }}

{{/* Takes the root and a component. */}}
{{- define "tassel.selector" -}}
app.kubernetes.io/name: tassel
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes the root, a component and the name's suffix. */}}
{{- define "tassel.metadata" -}}
{{- $root := first . -}}
name: {{ include "tassel.name" $root }}{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "tassel.selector" (initial .) | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{/* What the specs of all pods share, except the one that calls the Kubernetes API. */}}
{{- define "tassel.pod" -}}
serviceAccountName: {{ include "tassel.name" . }}
automountServiceAccountToken: false
{{ include "tassel.podSettings" . }}
{{- end }}

{{/* What the specs of all pods share. */}}
{{- define "tassel.podSettings" -}}
# Or a Service named tassel would set variables that start with TASSEL_.
enableServiceLinks: false
securityContext: {{ toJson .Values.podSecurityContext }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with pick .Values "nodeSelector" "tolerations" "priorityClassName" }}
{{- range $field, $value := . }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* What the containers that run `tassel` share. */}}
{{- define "tassel.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (include "tassel.tag" .) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext: {{ toJson .Values.securityContext }}
{{- end }}

{{/*
Takes a dictionary from a folder under /etc/tassel to a Secret's name, which may be empty, followed by the keys
to mount. No keys means all. Gives the rest of a pod's last container, and the pod's volumes.
*/}}
{{- define "tassel.mounts" -}}
{{- $mounts := list -}}
{{- $volumes := list -}}
{{- range $folder, $source := . -}}
{{- if first $source -}}
{{- $items := list -}}
{{- range rest $source | compact -}}
{{- $items = append $items (dict "key" . "path" .) -}}
{{- end -}}
{{- $secret := dict "secretName" (first $source) "defaultMode" 0440 -}}
{{- if $items -}}
{{- $_ := set $secret "items" $items -}}
{{- end -}}
{{- $volumes = append $volumes (dict "name" $folder "secret" $secret) -}}
{{- $mounts = append $mounts (dict "name" $folder "mountPath" (print "/etc/tassel/" $folder) "readOnly" true) -}}
{{- end -}}
{{- end -}}
{{ dict "volumeMounts" $mounts | toYaml | indent 4 }}
{{ dict "volumes" $volumes | toYaml }}
{{- end }}
