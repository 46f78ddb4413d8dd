{{- $name := printf "%s-db" .Release.Name }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
data:
  index.cgi: {{ .Files.Get "files/db.cgi" | quote }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
spec:
  serviceName: {{ $name }}
  selector:
    matchLabels: { app: {{ $name }} }
  template:
    metadata:
      labels: { app: {{ $name }} }
    spec:
      {{- include "guestbook.pod" $name | nindent 6 }}
      containers:
        - name: db
          {{- include "guestbook.container" . | nindent 10 }}
          volumeMounts:
            - { name: script, mountPath: /www/cgi-bin }
            - { name: data, mountPath: /data }
          readinessProbe:
            tcpSocket: { port: http }
            periodSeconds: 2
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 1Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
spec:
  selector: { app: {{ $name }} }
  ports:
    - { port: 8080, targetPort: http }
---
# Only the front reaches the database.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
spec:
  podSelector:
    matchLabels: { app: {{ $name }} }
  ingress:
    - from:
        - podSelector:
            matchLabels: { app: {{ .Release.Name }}-web }
      ports:
        - port: http
