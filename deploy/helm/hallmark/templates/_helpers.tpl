{{- define "hallmark.labels" -}}
app.kubernetes.io/name: hallmark
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{/* A value in TOML, which writes all but a table as JSON does. */}}
{{- define "hallmark.toml" -}}
{{- if kindIs "map" . -}}
{{- $pairs := list -}}
{{- range $key, $value := . }}{{ $pairs = append $pairs (printf "%s = %s" (toJson $key) (include "hallmark.toml" $value)) }}{{ end -}}
{ {{ join ", " $pairs }} }
{{- else if kindIs "slice" . -}}
{{- $items := list -}}
{{- range . }}{{ $items = append $items (include "hallmark.toml" .) }}{{ end -}}
[{{ join ", " $items }}]
{{- else -}}
{{ toJson . }}
{{- end -}}
{{- end }}
