{{- with .Values.grafanaDashboard }}
{{- if .create -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "noderota.fullname" $ }}-dashboard
  namespace: {{ .namespace | default $.Release.Namespace }}
  labels:
    {{- include "noderota.labelsWith" (list $ .labels) | nindent 4 }}
data:
  noderota.json: |
    {{- $.Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
