{{- $tls := include "tassel.tls" . | fromJson }}
{{- if $tls.dnsNames }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "tassel.metadata" (list . "node" "-node-tls") | nindent 2 }}
{{- if include "tassel.canReadCluster" . }}
{{- $stored := dig "data" dict (lookup "v1" "Secret" .Release.Namespace $tls.secret) }}
{{- $data := pick $stored "ca.crt" "tls.crt" "tls.key" }}
{{- if lt (values $data | compact | len) 3 }}
{{- $authority := genCA "tassel-ca" 3650 }}
{{- $node := genSignedCert "tassel" (list "127.0.0.1") $tls.dnsNames 3650 $authority }}
{{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $node.Cert) "tls.key" (b64enc $node.Key) }}
{{- end }}
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
{{- end }}
