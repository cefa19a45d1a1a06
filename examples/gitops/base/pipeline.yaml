# What every cluster shares. The overlays give each its own backend and steps.
apiVersion: lockrise.dev/v1alpha1
kind: ClusterPipeline
metadata: {name: shop}
spec:
  sources:
    - podLogs: {namespaces: [shop]}
  processors:
    - parseJson: {}
    - drop: {name: debug, when: 'severity == "DEBUG"'}
  sinks:
    - name: backend
      otlp: {endpoint: "http://backend.monitoring.svc:4318"}
  rollout:
    # Change this with every change above. The overlays give the clusters different revisions, so production matches
    # staging by this name.
    release: drop-debug-1
