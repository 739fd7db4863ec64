{{/* Takes the chart's context as "root", and a "component". */}}
{{- define "noderota.prepullerLabels" -}}
{{ include "noderota.labels" .root }}
app.kubernetes.io/component: {{ .component }}
{{- end -}}

{{/* A value replaces the whole key, and null removes it: OpenShift picks the user itself. */}}
{{- define "noderota.prepullerContext" -}}
{{- $context := include "noderota.restrictedContext" . | fromYaml -}}
{{- range $key, $value := .Values.prepuller.containerSecurityContext -}}
{{- $_ := set $context $key $value -}}
{{- end -}}
{{- toYaml $context -}}
{{- end -}}

{{/* Takes "root", "component" and "priorityClass". `noderota prepull` makes the same pod. */}}
{{- define "noderota.prepullerPod" -}}
{{- $values := .root.Values.prepuller -}}
{{- $context := include "noderota.prepullerContext" .root | fromYaml -}}
{{- $images := list -}}
{{- range $values.images -}}
{{- $images = append $images (trim .) -}}
{{- end -}}
metadata:
  labels:
    {{- $labels := merge (include "noderota.prepullerLabels" . | fromYaml) ($values.podLabels | default dict) }}
    {{- include "noderota.stringMap" $labels | nindent 4 }}
  {{- with $values.podAnnotations }}
  annotations:
    {{- include "noderota.stringMap" . | nindent 4 }}
  {{- end }}
spec:
  automountServiceAccountToken: false
  enableServiceLinks: false
  terminationGracePeriodSeconds: 5
  {{- with .priorityClass }}
  priorityClassName: {{ . | quote }}
  {{- end }}
  {{- with concat ($values.pullSecrets | default list) (.root.Values.image.pullSecrets | default list) | uniq }}
  imagePullSecrets:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  volumes:
    - name: idle
      emptyDir: {}
  initContainers:
    - name: install
      image: {{ include "noderota.image" .root | quote }}
      imagePullPolicy: {{ .root.Values.image.pullPolicy }}
      command: [/noderota-idle, copy, /noderota-prepull/idle]
      workingDir: /
      volumeMounts:
        - {name: idle, mountPath: /noderota-prepull}
      resources: {{ toJson $values.resources }}
      securityContext: {{ toJson $context }}
  containers:
    {{- range $index, $image := uniq $images }}
    - name: image-{{ add1 $index }}
      image: {{ $image | quote }}
      imagePullPolicy: {{ $values.pullPolicy }}
      command: [/noderota-prepull/idle]
      {{- /* The image's own folder may be closed to our user. */}}
      workingDir: /
      volumeMounts:
        - {name: idle, mountPath: /noderota-prepull, readOnly: true}
      resources: {{ toJson $values.resources }}
      securityContext: {{ toJson $context }}
    {{- end }}
  {{- with $values.nodeSelector }}
  nodeSelector:
    {{- include "noderota.stringMap" . | nindent 4 }}
  {{- end }}
  {{- with $values.affinity }}
  affinity:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with $values.tolerations }}
  tolerations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end -}}

{{/* The quorum that guards the continuous puller, if any. */}}
{{- define "noderota.prepullerQuorum" -}}
{{- $quorum := include "noderota.text" .Values.prepuller.quorum | nospace | lower | default "majority" -}}
{{- if and .Values.prepuller.enabled .Values.prepuller.images (not (has $quorum (list "0" "0%"))) -}}
daemonset/{{ .Release.Namespace }}/{{ include "noderota.fullname" . }}-prepuller={{ $quorum }}
{{- end -}}
{{- end -}}

{{/* Metadata of the hook's objects. Takes "root", "name" and "weight". */}}
{{- define "noderota.prepullerHookMeta" -}}
name: {{ .name }}
labels:
  {{- include "noderota.prepullerLabels" (dict "root" .root "component" "prepuller-job") | nindent 2 }}
annotations:
  helm.sh/hook: pre-install,pre-upgrade
  helm.sh/hook-weight: {{ .weight | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end -}}
