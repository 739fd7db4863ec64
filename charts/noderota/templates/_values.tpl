{{/* Checks .Values against files/schema.yaml and tidies them in place. Leaves sentences for NOTES.txt in .Values.chartNotes. */}}
{{- define "noderota.prepareValues" -}}
{{- $check := dict "schema" (.Files.Get "files/schema.yaml" | fromYaml) "notes" list -}}
{{- include "noderota.checkSection" (dict "check" $check "path" "" "values" .Values "keys" $check.schema.values) -}}
{{- include "noderota.followKured" (dict "check" $check "root" .) -}}
{{- include "noderota.checkHooks" (dict "check" $check "root" .) -}}
{{- include "noderota.checkPolicy" (dict "check" $check "root" .) -}}
{{- include "noderota.checkSettings" . -}}
{{- $_ := set .Values "chartNotes" $check.notes -}}
{{- end -}}

{{/* Takes (list CHECK SENTENCE). */}}
{{- define "noderota.note" -}}
{{- $_ := set (first .) "notes" (append (first .).notes (last .)) -}}
{{- end -}}

{{/* Takes "check", the section's "path" and "values", and the "keys" that the schema gives it. */}}
{{- define "noderota.checkSection" -}}
{{- range $key := keys .values | sortAlpha -}}
  {{- /* x-… and .… are room for YAML anchors. */ -}}
  {{- if not (or (hasKey $.keys $key) (and (not $.path) (regexMatch "^(x-|\\.)" $key))) -}}
    {{- include "noderota.unknownKey" (dict "section" $ "key" $key) -}}
  {{- end -}}
{{- end -}}
{{- range $key, $kind := .keys -}}
  {{- $path := printf "%s.%s" $.path $key | trimPrefix "." -}}
  {{- if kindIs "map" $kind -}}
    {{- $section := get $.values $key | default dict -}}
    {{- if not (kindIs "map" $section) -}}
      {{- fail (printf "%s must be a map, with keys such as %s." $path (keys $kind | sortAlpha | first)) -}}
    {{- end -}}
    {{- $_ := set $.values $key $section -}}
    {{- include "noderota.checkSection" (dict "check" $.check "path" $path "values" $section "keys" $kind) -}}
  {{- else if and (ne $kind "anything") (or (hasKey $.values $key) (has $path $.check.schema.required)) -}}
    {{- include "noderota.checkValue" (dict "check" $.check "path" $path "values" $.values "key" $key "kind" $kind) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Checks an item of a list, whose keys may be spelled as flags are. Takes the arguments of noderota.checkSection, and what it "needs". */}}
{{- define "noderota.checkItem" -}}
{{- range $key := keys .values | sortAlpha -}}
  {{- $meant := include "noderota.spelling" (list $.keys $key) -}}
  {{- if and $meant (ne $meant $key) -}}
    {{- if hasKey $.values $meant }}{{ fail (printf "%s has both %s and %s. Keep one, such as %s." $.path $meant $key $meant) }}{{ end -}}
    {{- $_ := set $.values $meant (get $.values $key) -}}
    {{- $_ := unset $.values $key -}}
  {{- end -}}
{{- end -}}
{{- include "noderota.checkSection" . -}}
{{- range $key := .needs -}}
  {{- if not (hasKey $.values $key) -}}
    {{- include "noderota.failMissing" (list (printf "%s.%s" $.path $key) (get $.check.schema.kinds (get $.keys $key))) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Takes (list PATH KIND). */}}
{{- define "noderota.failMissing" -}}
{{- fail (printf "%s is missing. It must be %s, such as %s." (first .) (last .).is (last .).example) -}}
{{- end -}}

{{/* Takes (list PATH ITEMS). */}}
{{- define "noderota.checkNamesDiffer" -}}
{{- $seen := dict -}}
{{- range $index, $item := last . -}}
  {{- if hasKey $seen .name -}}
    {{- fail (printf "%s[%d].name is %s, like that of %s[%d]. Give it another, such as %s-2." (first $) $index .name (first $) (get $seen .name) .name) -}}
  {{- end -}}
  {{- $_ := set $seen .name $index -}}
{{- end -}}
{{- end -}}

{{/* The one of KEYS that KEY is a spelling of, if any. Takes (list KEYS KEY). */}}
{{- define "noderota.spelling" -}}
{{- $wanted := regexReplaceAll "[-_ ]" (last .) "" | lower -}}
{{- range $key, $_ := first . }}{{ if eq (lower $key) $wanted }}{{ $key }}{{ end }}{{ end -}}
{{- end -}}

{{/* Takes the arguments of noderota.checkSection as "section", and the "key". */}}
{{- define "noderota.unknownKey" -}}
{{- $check := .section.check -}}
{{- $values := .section.values -}}
{{- $value := get $values .key -}}
{{- $path := printf "%s.%s" .section.path .key | trimPrefix "." -}}
{{- $meant := include "noderota.spelling" (list .section.keys .key) -}}
{{- $isSetting := and $meant (eq .section.path "configuration") -}}
{{- if and $isSetting (has $meant $check.schema.anySpelling) (not (get $values $meant)) -}}
  {{- $_ := set $values $meant $value -}}
  {{- include "noderota.note" (list $check (printf "%s is taken as %s. kured's chart ignores it." $path $meant)) -}}
{{- else if and (not $isSetting) (has (splitList "[" .section.path | first) $check.schema.strict) -}}
  {{- $alike := list -}}
  {{- $known := keys .section.keys | sortAlpha -}}
  {{- range $known }}{{ if hasPrefix (lower $.key | trunc 4) (lower .) }}{{ $alike = append $alike . }}{{ end }}{{ end -}}
  {{- $examples := $alike | default (slice $known 0 (min 3 (len $known) | int)) -}}
  {{- fail (printf "%s is not a key that the chart knows. Remove it, or use one such as %s." $path (join ", " $examples)) -}}
{{- else if and (not .section.path) (kindIs "map" $value) (hasPrefix "conf" (lower .key)) -}}
  {{- fail (printf "%s is not a key that the chart knows. The agent's settings go under configuration, such as configuration.startTime." $path) -}}
{{- else -}}
  {{- $advice := "The chart has no such key." -}}
  {{- with include "noderota.spelling" (list $check.schema.values.configuration .key) }}{{ $advice = printf "To use it, write configuration.%s." . }}{{ end -}}
  {{- with $meant }}{{ $advice = printf "To use it, write %s." . }}{{ end -}}
  {{- include "noderota.note" (list $check (printf "%s is ignored. %s" $path $advice)) -}}
{{- end -}}
{{- $_ := unset $values .key -}}
{{- end -}}

{{/* Takes "check", "path", the section's "values", the "key" in them, and the name of its "kind". */}}
{{- define "noderota.checkValue" -}}
{{- $kind := get .check.schema.kinds .kind -}}
{{- $value := get .values .key -}}
{{- $isScalar := not (or (kindIs "map" $value) (kindIs "slice" $value)) -}}
{{- $isZero := and $isScalar (empty $value) (include "noderota.text" $value) -}}
{{- $fits := include "noderota.fits" (dict "kind" .kind "rules" $kind "path" .path "value" $value) -}}
{{- /* kured's chart takes any empty value for "not set", be it [] for a map or 0 for a setting that cannot be 0. */ -}}
{{- $zeroCounts := or (and $kind.zero $fits) (not (or $kind.shape (hasPrefix "configuration." .path))) -}}
{{- if and (empty $value) (not (and $isZero $zeroCounts)) -}}
  {{- if has .path .check.schema.required }}{{ include "noderota.failMissing" (list .path $kind) }}{{ end -}}
  {{- $_ := unset .values .key -}}
{{- else if not $fits -}}
  {{- $wrong := list -}}
  {{- if not (or $kind.secret (has $kind.shape (list "map" "list"))) -}}
    {{- range kindIs "slice" $value | ternary $value (list $value) -}}
      {{- if not (include "noderota.fits" (dict "kind" $.kind "rules" $kind "path" $.path "value" .)) }}{{ $wrong = append $wrong (toRawJson .) }}{{ end -}}
    {{- end -}}
  {{- end -}}
  {{- fail (printf "%s must be %s, such as %s.%s" .path $kind.is $kind.example (empty $wrong | ternary "" (printf " It has %s." (join " and " $wrong)))) -}}
{{- else if eq .kind "boolean" -}}
  {{- $_ := set .values .key (toString $value | trim | lower | eq "true") -}}
{{- else if eq .kind "resources" -}}
  {{- include "noderota.lowerRequests" (dict "check" .check "path" .path "resources" $value) -}}
{{- else if and $isScalar $kind.shape -}}
  {{- $_ := set .values .key (list $value) -}}
{{- else if and $isScalar (not $kind.zero) -}}
  {{- $_ := set .values .key (include "noderota.text" $value) -}}
{{- end -}}
{{- end -}}

{{/* Not empty if the "value" at "path" keeps the "rules" of its "kind". */}}
{{- define "noderota.fits" -}}
{{- $rules := .rules -}}
{{- $shape := $rules.shape | default "scalar" -}}
{{- $isList := kindIs "slice" .value -}}
{{- $fits := or (eq $shape "many") (eq $isList (has $shape (list "list" "words"))) -}}
{{- range $item := $isList | ternary .value (list .value) -}}
  {{- if has $shape (list "map" "list") -}}
    {{- $fits = and $fits (kindIs "map" $item) -}}
    {{- if $fits -}}
      {{- range $rules.needs }}{{ $fits = and $fits (get $item .) }}{{ end -}}
      {{- range $item }}{{ $fits = and $fits (not (and $rules.flat (or (kindIs "map" .) (kindIs "slice" .)))) }}{{ end -}}
    {{- end -}}
  {{- else if or (kindIs "map" $item) (kindIs "slice" $item) -}}
    {{- $fits = false -}}
  {{- else -}}
    {{- $text := include "noderota.text" $item -}}
    {{- /* The kubelet fills in $(NAME), and the agent checks the result. */ -}}
    {{- if not (and (hasPrefix "configuration." $.path) (regexMatch "\\$\\(\\w+\\)" $text)) -}}
      {{- $fits = and $fits (regexMatch ($rules.pattern | default "") $text) -}}
      {{- /* With an empty alternative, any expression that compiles matches. */ -}}
      {{- if eq $.kind "regexp" }}{{ $fits = and $fits (regexMatch (print "|" $text) "") }}{{ end -}}
      {{- if and (trim $text) (or $rules.min $rules.max) -}}
        {{- $number := trim $text | float64 -}}
        {{- $fits = and $fits (ge $number (float64 $rules.min)) (le $number ($rules.max | default $number)) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- if $fits }}yes{{ end -}}
{{- end -}}

{{/* Helm merges the chart's requests with a user's limits, and the API server refuses a request above its limit. */}}
{{- define "noderota.lowerRequests" -}}
{{- $requests := .resources.requests -}}
{{- if and (kindIs "map" $requests) (kindIs "map" .resources.limits) -}}
  {{- range $name, $limit := .resources.limits -}}
    {{- $request := get $requests $name -}}
    {{- if and $limit (gt (include "noderota.quantity" $request | float64) (include "noderota.quantity" $limit | float64)) -}}
      {{- $_ := set $requests $name $limit -}}
      {{- include "noderota.note" (list $.check (printf "%s.requests.%s is lowered from %v to its limit, %s." $.path $name $request (include "noderota.text" $limit))) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* A Kubernetes quantity as a plain number. */}}
{{- define "noderota.quantity" -}}
{{- $factors := dict "m" 1e-3 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{- $text := include "noderota.text" . | trim -}}
{{- $unit := regexFind "[A-Za-z]+$" $text -}}
{{- mulf (trimSuffix $unit $text | float64) (get $factors $unit | default 1) -}}
{{- end -}}
