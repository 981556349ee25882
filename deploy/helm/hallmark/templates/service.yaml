apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "hallmark.labels" . | nindent 4 }}
spec:
  selector: {{- include "hallmark.labels" . | nindent 4 }}
  ports: [{name: http, port: 8080, targetPort: http}]
