apiVersion: v2
name: keyprint
description: Continuous authentication from the rhythm of typing, on your own Kafka and Redis
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
