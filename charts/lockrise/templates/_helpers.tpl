{{- define "lockrise.image" -}}
{{ .Values.image.repository }}:{{ include "lockrise.tag" . }}
{{- end }}

{{/* A tag of digits arrives as a number. */}}
{{- define "lockrise.tag" -}}
{{- $tag := .Values.image.tag -}}
{{- if kindIs "float64" $tag }}{{ toJson $tag }}{{ else if kindIs "int64" $tag }}{{ $tag }}{{ else }}{{ $tag | default .Chart.AppVersion }}{{ end -}}
{{- end }}

{{- define "lockrise.labels" -}}
app.kubernetes.io/name: lockrise
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "lockrise.operatorSelector" -}}
app.kubernetes.io/name: lockrise
app.kubernetes.io/component: operator
{{- end }}
