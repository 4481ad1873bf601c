{{- if .Values.postgres.trial.enabled }}
{{- $name := printf "%s-postgres" (include "tassel.name" .) }}
{{- $trial := .Values.postgres.trial }}
{{- $image := $trial.image }}
{{- with lookup "v1" "Secret" .Release.Namespace $name }}
{{- /* Version 0.1.0 of the chart wrote no annotation. */}}
{{- $image = $image | default (dig "metadata" "annotations" "tassel/postgres-image" "postgres:17" .) }}
{{- end }}
{{- $image = $image | default "postgres:18" }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "tassel.metadata" (list . "postgres" "-postgres") | nindent 2 }}
  annotations:
    # The volume outlives the release, and opens only with this password.
    helm.sh/resource-policy: keep
    tassel/postgres-image: {{ quote $image }}
{{- if include "tassel.canReadCluster" . }}
data:
  password: {{ include "tassel.generated" (list . $name "password") | b64enc | quote }}
{{- end }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "tassel.metadata" (list . "postgres" "-postgres") | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  selector:
    matchLabels:
      {{- include "tassel.selector" (list . "postgres") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tassel.selector" (list . "postgres") | nindent 8 }}
    spec:
      {{- include "tassel.pod" . | nindent 6 }}
      containers:
        - name: postgres
          image: {{ quote $image }}
          securityContext: {{ toJson .Values.securityContext }}
          args: [postgres, -c, max_connections=300, -c, shared_buffers=256MB]
          env:
            - {name: POSTGRES_USER, value: tassel}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ $name }}, key: password}
            # The server must own its folder, and root owns the volume's top.
            - {name: PGDATA, value: /data/postgres}
          ports:
            - {name: postgres, containerPort: 5432}
          # Over TCP, because the server that sets up the database listens only on a socket.
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=tassel]
            periodSeconds: 2
            timeoutSeconds: 4
          resources: {{ toJson $trial.resources }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: sockets, mountPath: /var/run/postgresql}
            # The image gives a user that it does not know a name, in files here.
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: sockets, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $trial.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $trial.storage }}}
---
{{ include "tassel.trialAccess" (list . "postgres" 5432) }}
{{- end }}
