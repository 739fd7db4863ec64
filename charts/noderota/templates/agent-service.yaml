{{- if or .Values.service.create (and .Values.metrics.create (eq .Values.metrics.kind "ServiceMonitor")) -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Values.service.name | default (include "noderota.fullname" .) }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "noderota.agentLabels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- include "noderota.stringMap" . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "noderota.agentSelector" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ .Values.service.port }}
      targetPort: metrics
      {{- if and .Values.service.nodePort (ne .Values.service.type "ClusterIP") }}
      nodePort: {{ .Values.service.nodePort }}
      {{- end }}
{{- end }}
