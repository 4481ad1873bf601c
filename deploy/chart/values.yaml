image:
  # Required: where you pushed the image that deploy/image/Dockerfile builds.
  repository: ""
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# Ignored with autoscaling.
replicas: 3

# Set existingSecret or trial.enabled.
postgres:
  # A Secret that holds a postgres:// URL under urlKey.
  existingSecret: ""
  urlKey: uri
  # A Secret whose files the URL can name, as in sslrootcert=/etc/tassel/postgres-tls/ca.crt.
  tlsSecret: ""
  # One server with no replica and no backups.
  trial:
    enabled: false
    # Empty means postgres:18, or the image that made the existing data, which no other major version opens.
    image: ""
    storage: 8Gi
    # Empty means the cluster's default.
    storageClass: ""
    resources:
      requests: {cpu: 500m, memory: 512Mi}
      limits: {memory: 2Gi}

# Set endpoints or trial.enabled.
etcd:
  # http:// or https:// URLs.
  endpoints: []
  # A Secret with ca.crt. With clientCertificate, also tls.crt and tls.key.
  tlsSecret: ""
  clientCertificate: false
  # A Secret that holds this user's password under `password`.
  user: ""
  passwordSecret: ""
  # One member with no volume and no password. A network policy admits only the nodes.
  trial:
    enabled: false
    # Any image with `etcd` on its PATH. Empty means the nodes' image, with -etcd after the repository.
    image: ""
    resources:
      requests: {cpu: 50m, memory: 64Mi}
      limits: {memory: 256Mi}

auth:
  # A Secret with a tokens file under `tokens`, and for the bench an admin's token under `admin`.
  # Empty makes the chart generate a token for each role, and keep them through upgrades.
  existingSecret: ""

tls:
  # null means true, except that `helm upgrade` leaves a release without TLS as it is.
  enabled: null
  # A Secret with tls.crt, tls.key and the authority's certificate. Empty makes the chart generate one, and keep it.
  secret: ""
  # The key of the authority's certificate in that Secret. Empty means the system's authorities.
  caKey: ca.crt
  # A name in the certificate, which nodes expect of each other. Empty means SERVICE.NAMESPACE.svc.
  peerName: ""
  # Also require a certificate of that authority from every client.
  mutual: false

node:
  # Keep this near the CPU request: a node cannot see how much of the machine is its share.
  threads: 2
  # 0 means one for every two threads.
  lanes: 0
  cacheMb: 64
  # How long a stopping node goes on forwarding calls, while the Service drops it.
  drainSeconds: 5
  logFormat: json
  # The family of the pods' first address.
  ipFamily: IPv4
  extraArgs: []
  # As in a container, such as {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector:4317"}.
  extraEnv: []

# There is no CPU limit: a throttled node answers late, and may lose its lease.
resources:
  requests: {cpu: "1", memory: 512Mi}
  limits: {memory: 2Gi}

service:
  type: ClusterIP
  port: 7700
  annotations: {}

serviceAccount:
  annotations: {}

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""
# These replace the defaults, which prefer different machines and an even spread over zones.
affinity: {}
topologySpreadConstraints: []

# For every pod. Where the cluster assigns ids, set the three numbers to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

# For every container.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

disruptionBudget:
  enabled: true
  maxUnavailable: 1

autoscaling:
  enabled: false
  minReplicas: 3
  maxReplicas: 6
  # Of the CPU request.
  targetCpuPercent: 70

# Limits who reaches the nodes. Both lists hold NetworkPolicy peers; an empty one admits no one.
networkPolicy:
  enabled: false
  # Clients and workers. The default is every pod of the namespace.
  clients:
    - podSelector: {}
  # Those who read /metrics, which asks for no token.
  monitoring:
    - podSelector: {}
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}

# While this is enabled, every install and upgrade starts a Job that runs `tassel bench`.
bench:
  enabled: false
  args: [steps, --seconds=30]
  resources:
    requests: {cpu: "1", memory: 256Mi}
    limits: {memory: 1Gi}
