apiVersion: v2
name: quorate
description: The operator for Quorate, an etcd-compatible store that heals itself
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.30.0-0"
keywords: [etcd, raft, operator]
