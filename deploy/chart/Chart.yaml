apiVersion: v2
name: tassel
description: Durable workflows on a cluster of identical nodes
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
