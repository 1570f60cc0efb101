# The flight recorder, for a YuniKorn that its Helm chart installed in the namespace `yunikorn`.
# It needs your image, and the Secret `hindcast-token`: see docs/recorder.md.
apiVersion: v1
kind: Namespace
metadata:
  name: hindcast
  labels:
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    # The recorder must be able to start while YuniKorn places nothing.
    yunikorn.apache.org/namespace.enableYuniKorn: "false"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hindcast-recorder
  namespace: hindcast
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hindcast-recorder
rules:
  - apiGroups: [""]
    resources: [pods, nodes, events]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hindcast-recorder
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hindcast-recorder}
subjects:
  - {kind: ServiceAccount, name: hindcast-recorder, namespace: hindcast}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hindcast-recorder
  namespace: yunikorn
rules:
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [yunikorn-defaults, yunikorn-configs]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hindcast-recorder
  namespace: yunikorn
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hindcast-recorder}
subjects:
  - {kind: ServiceAccount, name: hindcast-recorder, namespace: hindcast}
---
apiVersion: v1
kind: Service
metadata:
  name: hindcast-recorder
  namespace: hindcast
spec:
  clusterIP: None
  publishNotReadyAddresses: true # its metrics and its log matter most when it is not ready
  selector:
    app.kubernetes.io/name: hindcast-recorder
  ports:
    - {name: http, port: 9081, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hindcast-recorder
  namespace: hindcast
spec:
  replicas: 1 # a log has one writer
  serviceName: hindcast-recorder
  selector:
    matchLabels:
      app.kubernetes.io/name: hindcast-recorder
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hindcast-recorder
    spec:
      serviceAccountName: hindcast-recorder
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: recorder
          image: registry.example/hindcast:0.1.0
          args:
            - capture
            - http://yunikorn-service.yunikorn:9080
            - --in-cluster
            - --log=/data/flight.db
            - --dump-every=900
            - --keep=30d
            - --host=0.0.0.0
            - --port=9081
            - --serve-token-file=/token/token
          ports:
            - {name: http, containerPort: 9081}
          # It listens only once the log is open, which after an upgrade means rebuilding its tables.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 720
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: token, mountPath: /token, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: token
          secret: {secretName: hindcast-token}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
