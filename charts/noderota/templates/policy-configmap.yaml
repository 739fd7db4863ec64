{{- if include "noderota.rendersPolicy" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "noderota.policyName" . }}
  namespace: {{ include "noderota.lockNamespace" . }}
  labels:
    {{- include "noderota.agentLabels" . | nindent 4 }}
data:
  policy.yaml: |
    {{- include "noderota.policyFile" . | nindent 4 }}
{{- end }}
