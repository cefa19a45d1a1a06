# The Secret `staging-cluster` holds a kubeconfig that may read the pipeline on staging. It is not in Git.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
patches:
  - target: {kind: ClusterPipeline, name: shop}
    patch: |
      - {op: replace, path: /spec/sinks/0/otlp/endpoint, value: "https://logs.example.com"}
      - op: add
        path: /spec/rollout/steps
        value:
          - waitFor: {kubeconfigSecret: staging-cluster}
          - shadow: {nodes: 10%, duration: 2m}
          - canary: {nodes: 10%, duration: 5m}
          - canary: {nodes: 50%, duration: 5m}
