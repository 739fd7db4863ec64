{{- with include "noderota.inlineSecrets" . | fromYaml -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "noderota.fullname" $ }}
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "noderota.agentLabels" $ | nindent 4 }}
data:
  {{- range $key, $value := . }}
  {{ $key }}: {{ b64enc $value | quote }}
  {{- end }}
{{- end }}
