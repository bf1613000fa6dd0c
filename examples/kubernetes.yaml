# `rimeid serve` on Kubernetes, with no database: the cluster's own Lease objects are its store.
#
#   kubectl create secret generic rimeid --from-literal=token="$(openssl rand -hex 24)"
#   kubectl apply -f kubernetes.yaml
#
# Name your own image below. It needs the command, installed with `--features serve,k8s`. A program that
# uses the library needs only the first three objects, and RIMEID_STORE.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rimeid
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rimeid
rules:
  # This covers every Lease in the namespace, so keep others' leader elections in another.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rimeid
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: rimeid }
subjects:
  - { kind: ServiceAccount, name: rimeid }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rimeid
spec:
  replicas: 3
  selector:
    matchLabels: { app: rimeid }
  template:
    metadata:
      labels: { app: rimeid }
    spec:
      serviceAccountName: rimeid
      containers:
        - name: rimeid
          image: registry.example.com/rimeid:0.3.0
          command: [rimeid]
          args: [serve, --listen, "0.0.0.0:8080"]
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: { fieldPath: metadata.namespace }
            - name: RIMEID_STORE
              value: k8s://$(NAMESPACE)
            - name: RIMEID_SERVE_TOKEN
              valueFrom:
                secretKeyRef: { name: rimeid, key: token }
          ports:
            - { name: http, containerPort: 8080 }
          # It answers from its start, also while it waits for a node, so it needs no startupProbe.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 2
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 2
            failureThreshold: 1
          # This gives the Service time to stop sending requests before the port closes.
          lifecycle:
            preStop:
              sleep: { seconds: 5 }
          resources:
            # A flood takes up to 64 MB. The limit also covers 10,000 keys and the kernel's buffers.
            requests: { cpu: 100m, memory: 64Mi }
            limits: { memory: 192Mi }
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
---
apiVersion: v1
kind: Service
metadata:
  name: rimeid
spec:
  selector: { app: rimeid }
  ports:
    - { name: http, port: 8080, targetPort: http }
