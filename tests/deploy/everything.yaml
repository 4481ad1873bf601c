# Existing stores, with every option that the trial leaves off.
image:
  repository: tassel
  tag: "1.0"
  pullSecrets: [pull]
postgres: {existingSecret: database, urlKey: url, tlsSecret: database-tls}
etcd:
  endpoints: ["https://etcd-0:2379", "https://etcd-1:2379"]
  tlsSecret: etcd-tls
  clientCertificate: true
  user: root
  passwordSecret: etcd-password
auth: {existingSecret: own-tokens}
tls: {secret: nodes-tls, mutual: true}
node:
  lanes: 2
  cacheMb: 1000000
  drainSeconds: 0
  extraEnv: [{name: TASSEL_LOG, value: info}]
service:
  type: LoadBalancer
  port: 443
  annotations: {note: "a: b"}
serviceAccount:
  annotations: {note: "true"}
podAnnotations: {note: "1"}
podLabels: {team: payments, app.kubernetes.io/component: other}
nodeSelector: {pool: workflows}
tolerations: [{key: dedicated, operator: Exists}]
priorityClassName: system-cluster-critical
disruptionBudget: {maxUnavailable: 25%}
autoscaling: {enabled: true}
networkPolicy: {enabled: true}
serviceMonitor:
  enabled: true
  labels: {release: prometheus}
bench:
  enabled: true
  args: [steps, --count=20, --json]
