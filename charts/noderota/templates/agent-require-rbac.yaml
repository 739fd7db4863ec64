{{- /* The right to read the objects that `require` names: a Role in each namespace, and a ClusterRole for the others. */ -}}
{{- $requirements := dict "configuration.require" (include "noderota.settingItems" (list . "require") | fromJsonArray) -}}
{{- range $index, $pool := .Values.pools -}}
  {{- $_ := set $requirements (printf "pools[%d].require" $index) (include "noderota.texts" .require | fromJsonArray) -}}
{{- end -}}

{{- $rulesByNamespace := dict -}}
{{- range $path, $texts := $requirements -}}
  {{- range $texts -}}
    {{- $objects := regexFind "[^\\s\\pZ]+" . | lower | replace "/*/*" "/*" -}}
    {{- $parts := splitList "/" $objects -}}
    {{- $type := splitn "." 2 (first $parts) -}}
    {{- if has $type._0 (list "secret" "secrets") -}}
      {{- fail (printf "%s names a Secret, whose value `noderota status` would show. Use another object, such as a ConfigMap." $path) -}}
    {{- else if and $.Values.rbac.create (not (regexMatch "^[a-z][a-z0-9.-]*(/[a-z0-9-]+)?/([a-z0-9.-]+|\\*)$" $objects)) -}}
      {{- fail (printf "%s must start with objects that the chart can grant a right to, such as deployments.apps/shop/web. It has %q." $path $objects) -}}
    {{- end -}}
    {{- $rule := dict "apiGroups" (list ($type._1 | default "")) "resources" (list $type._0) "verbs" (list "list") -}}
    {{- if ne (last $parts) "*" }}{{ $rule = merge (dict "verbs" (list "get") "resourceNames" (list (last $parts))) $rule }}{{ end -}}
    {{- $namespace := eq (len $parts) 3 | ternary (index $parts 1) "" -}}
    {{- $_ := set $rulesByNamespace $namespace (append (get $rulesByNamespace $namespace | default list) $rule | uniq) -}}
  {{- end -}}
{{- end -}}

{{- define "noderota.requireMetadata" -}}
name: {{ include "noderota.fullname" (first .) }}-require
{{- with last . }}
namespace: {{ quote . }}
{{- end }}
labels:
  {{- include "noderota.agentLabels" (first .) | nindent 2 }}
{{- end -}}

{{- if .Values.rbac.create }}
{{- range $namespace, $rules := $rulesByNamespace }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "noderota.requireMetadata" (list $ $namespace) | nindent 2 }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "noderota.requireMetadata" (list $ $namespace) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "noderota.fullname" $ }}-require
subjects:
  - kind: ServiceAccount
    name: {{ include "noderota.serviceAccountName" $ }}
    namespace: {{ $.Release.Namespace }}
{{- end }}
{{- end }}
