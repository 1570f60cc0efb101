# Hindcast as a second scheduler, for pods that have `schedulerName: hindcast`. One replica stands by.
# It needs your image, and the Secret `hindcast-scheduler`: see docs/kubernetes.md.
apiVersion: v1
kind: Namespace
metadata:
  name: hindcast
  labels:
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    # Where YuniKorn runs too, our own pods must not wait for it.
    yunikorn.apache.org/namespace.enableYuniKorn: "false"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hindcast-scheduler
  namespace: hindcast
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hindcast-scheduler
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, delete] # it creates placeholders, and deletes them and victims
  - apiGroups: [""]
    resources: [pods/binding]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/finalizers]
    verbs: [update] # some clusters require it of whoever makes a pod the owner of another
  - apiGroups: [""]
    resources: [nodes, namespaces, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch, patch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hindcast-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hindcast-scheduler}
subjects:
  - {kind: ServiceAccount, name: hindcast-scheduler, namespace: hindcast}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hindcast-scheduler
  namespace: hindcast
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hindcast-scheduler
  namespace: hindcast
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hindcast-scheduler}
subjects:
  - {kind: ServiceAccount, name: hindcast-scheduler, namespace: hindcast}
---
apiVersion: v1
kind: Service
metadata:
  name: hindcast-scheduler
  namespace: hindcast
spec:
  selector:
    app.kubernetes.io/name: hindcast-scheduler
  ports:
    - {name: http, port: 9080, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hindcast-scheduler
  namespace: hindcast
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: hindcast-scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hindcast-scheduler
    spec:
      serviceAccountName: hindcast-scheduler
      enableServiceLinks: false
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: hindcast-scheduler
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: scheduler
          image: registry.example/hindcast:0.1.0
          args:
            - serve
            - postgresql:///hindcast
            - --in-cluster
            - --standby
            - --keep=30d
            - --host=0.0.0.0
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          envFrom:
            - secretRef: {name: hindcast-scheduler} # PGHOST, PGUSER, PGPASSWORD and HINDCAST_TOKEN
          ports:
            - {name: http, containerPort: 9080}
          # There is no readiness probe: /readyz fails on the standby, which serves the page as well as the writer does.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 720
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 10
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {}
