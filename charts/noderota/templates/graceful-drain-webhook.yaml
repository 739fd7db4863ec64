{{- if .Values.gracefulDrain.enabled -}}
{{- $name := include "noderota.gracefulDrain.name" . -}}
{{- $probe := printf "%s-drain-probe" (include "noderota.fullname" .) -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "noderota.gracefulDrain.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "noderota.gracefulDrain.selector" . | nindent 4 }}
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
---
# A replica turns Ready only once the API server has reached it through this Service.
apiVersion: v1
kind: Service
metadata:
  name: {{ $probe }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "noderota.gracefulDrain.labels" . | nindent 4 }}
spec:
  publishNotReadyAddresses: true
  selector:
    {{- include "noderota.gracefulDrain.selector" . | nindent 4 }}
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
---
# The replicas fill in caBundle.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "noderota.gracefulDrain.labels" . | nindent 4 }}
  annotations:
    # AKS would else leave kube-system out of every entry, the probe's too, and no replica would turn Ready.
    admissions.enforcer/disabled: "true"
webhooks:
  - name: graceful-drain.noderota.io
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 30
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ .Release.Namespace }}
        path: /review
        port: 443
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE], scope: Namespaced}
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE], scope: Namespaced}
    objectSelector:
      matchExpressions:
        - {key: noderota.io/insist, operator: DoesNotExist}
        - {key: noderota.io/probe, operator: DoesNotExist}
    {{- with .Values.gracefulDrain.namespaceSelector }}
    namespaceSelector:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    {{- if semverCompare ">=1.28.0-0" .Capabilities.KubeVersion.Version }}
    matchConditions:
      - name: not-already-stopping
        expression: request.operation != 'DELETE' || !has(oldObject.metadata.deletionTimestamp)
    {{- end }}
  # Only noderota's own evictions have this label. They try again when they meet a replica that was
  # just killed, and drop the label when none comes back.
  - name: insistent.graceful-drain.noderota.io
    admissionReviewVersions: [v1]
    failurePolicy: Fail
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ .Release.Namespace }}
        path: /review
        port: 443
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE], scope: Namespaced}
    objectSelector:
      matchLabels:
        noderota.io/insist: "true"
    {{- with .Values.gracefulDrain.namespaceSelector }}
    namespaceSelector:
      {{- toYaml . | nindent 6 }}
    {{- end }}
  - name: probe.graceful-drain.noderota.io
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 2
    clientConfig:
      service:
        name: {{ $probe }}
        namespace: {{ .Release.Namespace }}
        path: /review
        port: 443
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE], scope: Namespaced}
    objectSelector:
      matchLabels:
        noderota.io/probe: "true"
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
{{- end }}
