{{- if .Values.etcd.trial.enabled }}
{{- $ownImage := printf "%s-etcd:%s" .Values.image.repository (include "tassel.tag" .) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tassel.metadata" (list . "etcd" "-etcd") | nindent 2 }}
spec:
  replicas: 1
  # Two at once would each know only some of the nodes.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "tassel.selector" (list . "etcd") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tassel.selector" (list . "etcd") | nindent 8 }}
    spec:
      {{- include "tassel.pod" . | nindent 6 }}
      containers:
        - name: etcd
          image: {{ .Values.etcd.trial.image | default $ownImage | quote }}
          securityContext: {{ toJson .Values.securityContext }}
          command: [etcd]
          args:
            - --data-dir=/var/lib/etcd/data
            - --listen-client-urls=http://{{ include "tassel.anyAddress" . }}:2379
            - --advertise-client-urls=http://{{ include "tassel.name" . }}-etcd:2379
            - --listen-peer-urls=http://127.0.0.1:2380
            - --auto-compaction-retention=1h
          ports:
            - {name: etcd, containerPort: 2379}
            - {name: peer, containerPort: 2380}
          readinessProbe:
            httpGet: {path: /health, port: etcd}
            periodSeconds: 2
            timeoutSeconds: 2
          resources: {{ toJson .Values.etcd.trial.resources }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/etcd}
      # It holds only the list of nodes, who register again if it is lost.
      volumes:
        - {name: data, emptyDir: {}}
---
{{ include "tassel.trialAccess" (list . "etcd" 2379) }}
{{- end }}
