# Three replicas on a PostgreSQL that you provide; see docs/replicas.md. No Kubernetes has run this file.
# The image is that of the Dockerfile, with a bundled router copied to /routers/agents.turnout. The secret:
#   kubectl create secret generic turnout --from-literal=TURNOUT_STORE=postgresql://... \
#     --from-literal=TURNOUT_ROUTING_KEY=... --from-literal=TURNOUT_ADMIN_KEY=...
# `kubectl rollout undo` does NOT move the router back, since the database keeps the newer file. After it, send
# POST /v1/reload to one pod that has the old file. Alert on turnout_behind, which no probe looks at.
apiVersion: v1
kind: ConfigMap
metadata: { name: turnout }
data:
  turnout.yaml: |
    host: 0.0.0.0
    routers: [/routers/agents.turnout]
    limits: { notice_seconds: 5, drain_seconds: 20 }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: turnout }
spec:
  replicas: 3
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app: turnout }
  template:
    metadata:
      labels: { app: turnout }
    spec:
      terminationGracePeriodSeconds: 30 # more than the notice and the drain
      enableServiceLinks: false
      containers:
        - name: turnout
          image: turnout-agents:1
          envFrom: [{ secretRef: { name: turnout } }]
          ports: [{ name: http, containerPort: 8080 }]
          # It listens only once it has applied the log. Neither probe fails when the database is down.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: "2", memory: 512Mi }
            limits: { cpu: "2", memory: 1Gi }
          volumeMounts: [{ name: config, mountPath: /etc/turnout }]
      volumes: [{ name: config, configMap: { name: turnout } }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: turnout }
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: turnout }
---
apiVersion: v1
kind: Service
metadata: { name: turnout }
spec:
  selector: { app: turnout }
  ports: [{ name: http, port: 8080, targetPort: http }]
