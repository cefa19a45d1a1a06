# Every pod's logs, as they are, to one backend.
apiVersion: lockrise.dev/v1alpha1
kind: ClusterPipeline
metadata: {name: all-pods}
spec:
  sources:
    - podLogs: {}
  sinks:
    - name: backend
      otlp: {endpoint: "http://backend.monitoring.svc:4318"}
