{{/*
Not empty if Helm can read the cluster, which `helm template` cannot. Then the templates generate the Secrets' values,
and read them back at each upgrade. Otherwise they render the Secrets empty, and generate-secrets.yaml fills them.
Helm keeps its releases in Secrets, so it may list those.
*/}}
{{- define "tassel.canReadCluster" -}}
{{ if lookup "v1" "Secret" .Release.Namespace "" }}true{{ end }}
{{- end }}

{{/* Takes the root, a Secret's name and a key. Gives the value that the cluster holds, or else a new one. */}}
{{- define "tassel.generated" -}}
{{- $secret := lookup "v1" "Secret" (first .).Release.Namespace (index . 1) -}}
{{- dig "data" (last .) "" $secret | b64dec | trim | default (randAlphaNum 40) -}}
{{- end }}

{{- define "tassel.tokensSecret" -}}
{{ .Values.auth.existingSecret | default (printf "%s-tokens" (include "tassel.name" .)) }}
{{- end }}

{{/*
The TLS settings in effect, as JSON: `secret` (empty without TLS), `caKey`, `peerName` and `mutual`; and for a
generated certificate, its `dnsNames`.
*/}}
{{- define "tassel.tls" -}}
{{- $name := include "tassel.name" . -}}
{{- $host := include "tassel.host" . -}}
{{- $tls := deepCopy .Values.tls -}}
{{- $_ := set $tls "peerName" ($tls.peerName | default $host) -}}
{{- $isEnabled := $tls.enabled -}}
{{- if kindIs "invalid" $isEnabled -}}
{{- /* Turning TLS on would cut off the clients of a release that has none. */ -}}
{{- $nodes := lookup "apps/v1" "Deployment" .Release.Namespace $name -}}
{{- $isEnabled = or (not $nodes) (contains "--tls-cert=/etc/tassel/tls/" (toJson $nodes.spec)) -}}
{{- end -}}
{{- if and $isEnabled (not $tls.secret) -}}
{{- $names := list $host (print $host ".cluster.local") (print $name "." .Release.Namespace) $name "localhost" -}}
{{- $names = append $names $tls.peerName | uniq -}}
{{- $tls = mergeOverwrite $tls (dict "secret" (print $name "-node-tls") "caKey" "ca.crt" "dnsNames" $names) -}}
{{- end -}}
{{ toJson $tls }}
{{- end }}
