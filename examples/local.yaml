# For `lockrise-agent run`, with a backend on the same machine.
apiVersion: lockrise.dev/v1alpha1
kind: ClusterPipeline
metadata: {name: local}
spec:
  sources:
    - podLogs: {}
  processors:
    - parseJson: {}
  sinks:
    - name: backend
      otlp: {endpoint: "http://127.0.0.1:4318"}
