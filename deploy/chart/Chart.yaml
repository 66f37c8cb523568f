apiVersion: v2
name: hubkeeper
description: A supervisor for long-lived coding agents, each in a pod of its own
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0"
