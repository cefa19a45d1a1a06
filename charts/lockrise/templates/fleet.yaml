{{- if .Values.defaultFleet.enabled }}
apiVersion: lockrise.dev/v1alpha1
kind: Fleet
metadata:
  name: default
  labels: {{- include "lockrise.labels" . | nindent 4 }}
spec: {{- toYaml .Values.defaultFleet.spec | nindent 2 }}
{{- end }}
