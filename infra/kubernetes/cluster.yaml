# A Ray cluster for KubeRay 1.6 or later, whose GPU workers come and go with the work. docs/guides/cluster.md has the steps.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: rerankner
spec:
  rayVersion: "2.61.0"
  authOptions:
    mode: token # KubeRay makes one, and keeps it in a secret with the cluster's name
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 600 # a job leaves its workers idle between stages, and a new one has the image to pull
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      num-cpus: "0" # it runs each job's driver, and none of the work
    template:
      spec:
        restartPolicy: Never # the second autoscaler needs each pod to be one Ray node
        containers:
          - name: head
            image: rerankner:0.1.0
            envFrom:
              - secretRef: {name: rerankner-services}
            resources:
              requests: {cpu: "2", memory: 12Gi}
              limits: {memory: 12Gi}
            securityContext: &unprivileged
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL]}
              runAsNonRoot: true
  workerGroupSpecs:
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          restartPolicy: Never
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: worker
              image: rerankner:0.1.0
              envFrom:
                - secretRef: {name: rerankner-services}
              resources:
                limits: {cpu: "4", memory: 24Gi, nvidia.com/gpu: "1"}
              securityContext: *unprivileged
---
# Only the cluster's own pods, the retraining job and KubeRay's operator may connect to it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rerankner
spec:
  podSelector:
    matchLabels: {ray.io/cluster: rerankner}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {ray.io/cluster: rerankner}
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: rerankner-retrain}
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/component: kuberay-operator}
      ports:
        - port: 8265
