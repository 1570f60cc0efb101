# For the Prometheus Operator. The alerts and the dashboard rely on the job's name.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: hindcast-recorder
  namespace: hindcast
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: hindcast-recorder
  podMetricsEndpoints:
    - port: http
      authorization:
        credentials: {name: hindcast-token, key: token}
