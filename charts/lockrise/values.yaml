# One image holds the operator and the agent.
image:
  repository: lockrise
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # For the operator and the agents, as in `[{name: my-registry}]`.
  pullSecrets: []

operator:
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 512Mi}
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  priorityClassName: ""

# The Fleet named `default`, which a pipeline uses unless it names another.
defaultFleet:
  enabled: true
  # See `kubectl explain fleet.spec`.
  spec:
    mode: Node
