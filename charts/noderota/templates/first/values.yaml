{{- /* Helm renders a subfolder before the templates beside it, so they all see the values checked and tidied. */ -}}
{{- include "noderota.prepareValues" . -}}
