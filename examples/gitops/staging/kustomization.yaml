apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
patches:
  - target: {kind: ClusterPipeline, name: shop}
    patch: |
      - {op: replace, path: /spec/sinks/0/otlp/endpoint, value: "https://logs.staging.example.com"}
      - op: add
        path: /spec/rollout/steps
        value:
          - shadow: {nodes: 1, duration: 30s}
          - canary: {nodes: 50%, duration: 1m}
