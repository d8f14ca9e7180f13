# Two replicas on a Redis that you run. Create the Secret `curfew` first: see docs/deployment.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: curfew
spec:
  replicas: 2
  selector:
    matchLabels: {app: curfew}
  template:
    metadata:
      labels: {app: curfew}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: curfew
          image: curfew:0.2.0 # Replace with the name that you pushed the image under.
          args: [--timezone, Asia/Shanghai, --log-format, json]
          envFrom:
            - secretRef: {name: curfew}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          # Not /readyz: restarting Curfew does not mend a Redis outage.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 3
          lifecycle:
            # Gives every node time to stop routing here before SIGTERM.
            preStop:
              exec:
                command: [sleep, "4"]
          resources:
            requests: {cpu: 500m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata:
  name: curfew
spec:
  selector: {app: curfew}
  ports:
    - {name: http, port: 80, targetPort: http}
