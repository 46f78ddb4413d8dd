{{- $name := printf "%s-web" .Release.Name }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
data:
  index.cgi: {{ .Files.Get "files/web.cgi" | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
spec:
  selector:
    matchLabels: { app: {{ $name }} }
  template:
    metadata:
      labels: { app: {{ $name }} }
    spec:
      {{- include "guestbook.pod" $name | nindent 6 }}
      containers:
        - name: web
          {{- include "guestbook.container" . | nindent 10 }}
          env:
            - { name: DATABASE, value: {{ .Release.Name }}-db }
          volumeMounts:
            - { name: script, mountPath: /www/cgi-bin }
          readinessProbe:
            httpGet: { port: http }
            periodSeconds: 2
            timeoutSeconds: 4
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
spec:
  type: LoadBalancer
  selector: { app: {{ $name }} }
  ports:
    - { name: http, port: {{ .Values.port }}, targetPort: http }
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
spec:
  rules:
    - host: {{ .Values.host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: {{ $name }}, port: { name: http } }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $name }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ $name }} }
  minReplicas: 1
  maxReplicas: 4
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 80 }
