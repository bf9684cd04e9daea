# Each week, has the cluster retrain the job in a config map, and waits for it. The job's data is on S3.
#   kubectl create configmap rerankner-job --from-file=job.yaml
apiVersion: batch/v1
kind: CronJob
metadata:
  name: rerankner-retrain
spec:
  schedule: "0 3 * * 1"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2 # each try goes on from the last
      template:
        metadata:
          labels: {app.kubernetes.io/name: rerankner-retrain}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          terminationGracePeriodSeconds: 90
          containers:
            - name: submit
              image: rerankner:0.1.0
              command: [rerankner, submit, /job/job.yaml, --retrain, --address, "http://rerankner-head-svc:8265"]
              envFrom:
                - secretRef: {name: rerankner-services}
              env:
                - {name: RAY_AUTH_MODE, value: token}
                - name: RAY_AUTH_TOKEN
                  valueFrom:
                    secretKeyRef: {name: rerankner, key: auth_token}
              resources:
                requests: {cpu: 250m, memory: 2Gi}
                limits: {memory: 2Gi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                runAsNonRoot: true
              volumeMounts:
                - {name: job, mountPath: /job, readOnly: true}
          volumes:
            - name: job
              configMap: {name: rerankner-job}
