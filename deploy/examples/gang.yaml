# A queue, and a gang of three pods for Hindcast to place: see docs/kubernetes.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: yunikorn-configs
data:
  queues.yaml: |
    partitions:
    - name: default
      queues:
      - name: root
        submitacl: "*"
        queues:
        - name: default
        - name: training
          resources:
            max: {vcore: 4}
---
apiVersion: v1
kind: Pod
metadata:
  name: worker-0
  labels:
    yunikorn.apache.org/app-id: train
    yunikorn.apache.org/queue: root.training
  annotations:
    yunikorn.apache.org/task-group-name: workers
    yunikorn.apache.org/task-groups: '[{"name": "workers", "minMember": 3, "minResource": {"cpu": "100m"}}]'
spec:
  schedulerName: hindcast
  containers:
    - name: main
      image: registry.k8s.io/pause:3.7
      resources:
        requests: {cpu: 100m}
---
apiVersion: v1
kind: Pod
metadata:
  name: worker-1
  labels:
    yunikorn.apache.org/app-id: train
    yunikorn.apache.org/queue: root.training
  annotations:
    yunikorn.apache.org/task-group-name: workers
    yunikorn.apache.org/task-groups: '[{"name": "workers", "minMember": 3, "minResource": {"cpu": "100m"}}]'
spec:
  schedulerName: hindcast
  containers:
    - name: main
      image: registry.k8s.io/pause:3.7
      resources:
        requests: {cpu: 100m}
---
apiVersion: v1
kind: Pod
metadata:
  name: worker-2
  labels:
    yunikorn.apache.org/app-id: train
    yunikorn.apache.org/queue: root.training
  annotations:
    yunikorn.apache.org/task-group-name: workers
    yunikorn.apache.org/task-groups: '[{"name": "workers", "minMember": 3, "minResource": {"cpu": "100m"}}]'
spec:
  schedulerName: hindcast
  containers:
    - name: main
      image: registry.k8s.io/pause:3.7
      resources:
        requests: {cpu: 100m}
