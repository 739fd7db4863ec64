{{- define "noderota.name" -}}
{{- .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* At most 45 characters, which leaves room for the suffixes of the components. */}}
{{- define "noderota.fullname" -}}
{{- $name := include "noderota.name" . -}}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) -}}
{{- .Values.fullnameOverride | default $joined | trunc 45 | trimSuffix "-" -}}
{{- end -}}

{{/* Shared by all components. Each adds its own app.kubernetes.io/component. */}}
{{- define "noderota.selectorLabels" -}}
app.kubernetes.io/name: {{ include "noderota.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "noderota.labels" -}}
{{ include "noderota.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* The chart's labels and a user's own, which win. Takes (list $ labels). */}}
{{- define "noderota.labelsWith" -}}
{{- include "noderota.stringMap" (merge (deepCopy (last . | default dict)) (include "noderota.labels" (first .) | fromYaml)) -}}
{{- end -}}

{{- define "noderota.image" -}}
{{- with .Values.image -}}
{{- if .digest -}}
{{ .repository }}@{{ .digest }}
{{- else -}}
{{ .repository }}:{{ include "noderota.text" (.tag | default $.Chart.AppVersion) }}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* The security context of a container that needs nothing from its host. */}}
{{- define "noderota.restrictedContext" -}}
runAsNonRoot: true
runAsUser: 65532
runAsGroup: 65532
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
seccompProfile:
  type: RuntimeDefault
{{- end -}}

{{/* A scalar as it was typed. Helm reads numbers as floats, which would print 1000000 as 1e+06. */}}
{{- define "noderota.text" -}}
{{- if kindIs "invalid" . -}}
{{- else if and (kindIs "float64" .) (eq (floor .) .) -}}
{{ int64 . }}
{{- else -}}
{{ . }}
{{- end -}}
{{- end -}}

{{/* A scalar or a list of them, as a JSON list of the texts that are not blank. */}}
{{- define "noderota.texts" -}}
{{- $texts := list -}}
{{- range kindIs "slice" . | ternary . (list .) -}}
{{- $text := include "noderota.text" . -}}
{{- if trim $text }}{{ $texts = append $texts $text }}{{ end -}}
{{- end -}}
{{- toJson $texts -}}
{{- end -}}

{{/* A container's variables as YAML. The API takes only strings as their values. */}}
{{- define "noderota.variables" -}}
{{- $variables := deepCopy . -}}
{{- range $variables }}{{ if hasKey . "value" }}{{ $_ := set . "value" (include "noderota.text" .value) }}{{ end }}{{ end -}}
{{- toYaml $variables -}}
{{- end -}}

{{/*
An annotation by which an upgrade touches a DaemonSet, and restarts no pod. From Kubernetes 1.33 its controller does not
count again when a dead node gets its taint, and Helm's --wait would wait for that node.
*/}}
{{- define "noderota.recount" -}}
{{- if .Release.IsUpgrade -}}
noderota.io/values-checksum: {{ toJson .Values | sha256sum | quote }}
{{- end -}}
{{- end -}}

{{/* Labels or annotations as YAML. The API takes only strings there. */}}
{{- define "noderota.stringMap" -}}
{{- $strings := dict -}}
{{- range $key, $value := . -}}
{{- $_ := set $strings $key (include "noderota.text" $value) -}}
{{- end -}}
{{- toYaml $strings -}}
{{- end -}}

{{/*
Takes (list $ DOCUMENTS): a hook's account and rights, and last its Job. When a hook fails, Helm before 3.19 deletes
that one and leaves those before it. For that Helm they are a single hook, a List. Tools that unpack a List find the
same annotations on its items.
*/}}
{{- define "noderota.hook" -}}
{{- if semverCompare "<3.19.0-0" (first .).Capabilities.HelmVersion.Version -}}
{{- $items := list -}}
{{- range regexSplit "(?m)^---$" (last .) -1 }}{{ with fromYaml . }}{{ $items = append $items . }}{{ end }}{{ end -}}
{{- $job := (last $items).metadata -}}
{{- $annotations := dict "helm.sh/hook" (get $job.annotations "helm.sh/hook") "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" -}}
{{- toYaml (dict "apiVersion" "v1" "kind" "List" "metadata" (dict "name" $job.name "annotations" $annotations) "items" $items) -}}
{{- else -}}
{{- last . -}}
{{- end -}}
{{- end -}}
