# The least that starts a trial.
image: {repository: tassel}
postgres:
  trial: {enabled: true}
etcd:
  trial: {enabled: true}
