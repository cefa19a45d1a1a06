# Generated from the types in core/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleets.lockrise.dev
spec:
  group: lockrise.dev
  names:
    categories:
    - lockrise
    kind: Fleet
    listKind: FleetList
    plural: fleets
    singular: fleet
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.desiredAgents
      name: Desired
      type: integer
    - jsonPath: .status.readyAgents
      name: Agents
      type: integer
    - jsonPath: .status.updatedAgents
      name: Updated
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A set of agents that run pipelines.
        properties:
          spec:
            description: A set of agents, and how their pods are run.
            properties:
              hostPaths:
                description: Folders of the node that agents see, at the same path, besides /var/log.
                items:
                  description: A folder of the node.
                  properties:
                    path:
                      description: An absolute path. The folder is made on a node that lacks it.
                      type: string
                    writable:
                      description: Lets agents write there, as a file sink does. The default is false.
                      type: boolean
                  required:
                  - path
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              image:
                description: The agents' image. The default is the operator's own.
                type: string
              imagePullPolicy:
                description: Always, IfNotPresent or Never. The default is the operator's own.
                pattern: ^(?i)(Always|IfNotPresent|Never)$
                type: string
              memoryLimit:
                description: >-
                  The memory that an agent keeps itself under, such as 256Mi. The default follows
                  from its container's limit.
                x-kubernetes-int-or-string: true
              mode:
                description: "Node (the default): one agent on each node."
                pattern: ^(?i)(Node)$
                type: string
              nodeSelector:
                additionalProperties:
                  type: string
                description: Only nodes with all of these labels get an agent.
                type: object
              priorityClassName:
                description: The PriorityClass of the agents' pods.
                type: string
              resources:
                description: >-
                  CPU and memory for each agent. Setting this replaces the whole default, which
                  requests 50m and 64Mi and limits memory to 512Mi.
                properties:
                  limits:
                    additionalProperties:
                      pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                    description: "The most that an agent may use, such as `memory: 512Mi`."
                    type: object
                  requests:
                    additionalProperties:
                      pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                    description: "What the scheduler sets aside, such as `cpu: 50m`."
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              storage:
                description: Where agents keep their offsets and their disk buffer.
                properties:
                  bufferSize:
                    description: The size of each agent's disk buffer. The default is 256Mi.
                    x-kubernetes-int-or-string: true
                  bufferWriteRate:
                    description: >-
                      The most bytes a second that an agent writes to its disk buffer. The default is
                      32Mi.
                    x-kubernetes-int-or-string: true
                  emptyDir:
                    description: "`{}` keeps the state for the life of the pod. A new pod reads every log again, and the old one's buffer is lost."
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  hostPath:
                    description: >-
                      A folder on each node. The fleet uses a folder of its own name inside it. The
                      default is /var/lib/lockrise.
                    type: string
                  keptSize:
                    description: >-
                      How much of deleted log files each agent keeps while they are unread or a
                      rollback may need them. The default is 1Gi.
                    x-kubernetes-int-or-string: true
                  persistentVolumeClaim:
                    description: >-
                      An existing claim that all of the fleet's nodes can mount. Each uses the folder
                      `<fleet>/<node>` in it.
                    properties:
                      claimName:
                        description: The claim's name, in the operator's namespace.
                        type: string
                    required:
                    - claimName
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: set at most one of hostPath, emptyDir and persistentVolumeClaim
                  rule: "(has(self.hostPath) ? 1 : 0) + (has(self.emptyDir) ? 1 : 0) + (has(self.persistentVolumeClaim) ? 1 : 0) <= 1"
              supplementalGroups:
                description: >-
                  Groups that agents join, to read files that root does not own, such as 4 for
                  Debian's `adm`.
                items:
                  format: int64
                  minimum: 0
                  type: integer
                type: array
              tolerations:
                description: >-
                  The taints that agents tolerate. The default is every taint, so that no node's
                  logs are missed.
                items:
                  description: A toleration, as on a pod.
                  properties:
                    effect:
                      description: NoSchedule, PreferNoSchedule or NoExecute. Empty means all three.
                      type: string
                    key:
                      description: The taint's key. Empty, with the operator Exists, means every key.
                      type: string
                    operator:
                      description: Equal (the default) or Exists.
                      type: string
                    value:
                      description: The taint's value, for Equal.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            default:
              observedGeneration: -1
            description: How the fleet's agents are doing.
            properties:
              conditions:
                description: Ready, Reconciling and Stalled. Exactly one is True.
                items:
                  description: One aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: Why, in plain words.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this describes.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    type:
                      description: Ready, Reconciling or Stalled.
                      type: string
                  type: object
                type: array
              desiredAgents:
                description: Nodes that should run an agent.
                format: int64
                type: integer
              message:
                description: The state in plain words.
                type: string
              observedGeneration:
                description: >-
                  The generation of the spec that this status describes. -1 until the operator
                  has seen the object.
                format: int64
                type: integer
              readyAgents:
                description: Agents that are ready.
                format: int64
                type: integer
              updatedAgents:
                description: Agents that run the current spec.
                format: int64
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
