apiVersion: v2
name: lockrise
description: A telemetry operator and agent that tries each config change on real data and takes a bad one back
type: application
version: 0.1.0
appVersion: 0.1.0
# From here on, a pod's token names its node.
kubeVersion: ">=1.30.0-0"
