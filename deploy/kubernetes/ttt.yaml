# Kafka and Redis are yours to bring. Push the image where your cluster can pull it, then:
#
#   kubectl create secret generic ttt --from-env-file=ttt.env   # TTT_BROKER, TTT_REDIS, TTT_TOKEN...
#   kubectl apply -f deploy/kubernetes/ttt.yaml
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ttt-worker
spec:
  replicas: 2
  selector:
    matchLabels: { app: ttt, role: worker }
  template:
    metadata:
      labels: { app: ttt, role: worker }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9100" }
    spec:
      enableServiceLinks: false # they would be read as TTT_* settings
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: worker
          image: ttt:0.1.0
          args: [worker, --port, "9100"]
          envFrom: [{ secretRef: { name: ttt } }]
          env: [{ name: TTT_HOST, value: 0.0.0.0 }, { name: OMP_NUM_THREADS, value: "1" }]
          resources:
            requests: { cpu: "1", memory: 3Gi }
            limits: { memory: 3Gi }
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          startupProbe: { httpGet: { path: /healthz, port: 9100 }, failureThreshold: 30 }
          livenessProbe: { httpGet: { path: /healthz, port: 9100 }, timeoutSeconds: 10 }
          readinessProbe: { httpGet: { path: /readyz, port: 9100 }, timeoutSeconds: 10 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ttt-page
spec:
  replicas: 1
  selector:
    matchLabels: { app: ttt, role: page }
  template:
    metadata:
      labels: { app: ttt, role: page }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9100" }
    spec:
      enableServiceLinks: false # they would be read as TTT_* settings
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: page
          image: ttt:0.1.0
          args: [serve, --port, "9100"]
          envFrom: [{ secretRef: { name: ttt } }]
          env: [{ name: TTT_HOST, value: 0.0.0.0 }]
          resources:
            requests: { cpu: 100m, memory: 512Mi }
            limits: { memory: 512Mi }
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          startupProbe: { httpGet: { path: /healthz, port: 9100 }, failureThreshold: 30 }
          livenessProbe: { httpGet: { path: /healthz, port: 9100 }, timeoutSeconds: 10 }
          readinessProbe: { httpGet: { path: /readyz, port: 9100 }, timeoutSeconds: 10 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ttt-ingest
spec:
  replicas: 1 # it has one cursor
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: ttt, role: ingest }
  template:
    metadata:
      labels: { app: ttt, role: ingest }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9100" }
    spec:
      enableServiceLinks: false # they would be read as TTT_* settings
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: ingest
          image: ttt:0.1.0
          args: [ingest, bluesky, --port, "9100"]
          envFrom: [{ secretRef: { name: ttt } }]
          env: [{ name: TTT_HOST, value: 0.0.0.0 }]
          resources:
            requests: { cpu: 250m, memory: 1Gi }
            limits: { memory: 1Gi }
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          startupProbe: { httpGet: { path: /healthz, port: 9100 }, failureThreshold: 30 }
          livenessProbe: { httpGet: { path: /healthz, port: 9100 }, timeoutSeconds: 10 }
          readinessProbe: { httpGet: { path: /readyz, port: 9100 }, timeoutSeconds: 10 }
---
apiVersion: v1
kind: Service
metadata:
  name: ttt-page
spec:
  selector: { app: ttt, role: page }
  ports: [{ name: http, port: 80, targetPort: 9100 }]
