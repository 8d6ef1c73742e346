# The search of job.yaml, every night. /runs/latest moves only to a run that reaches the score.
apiVersion: batch/v1
kind: CronJob
metadata: {name: crossfold-nightly}
spec:
  schedule: "17 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      backoffLimit: 6
      podFailurePolicy:
        rules:
          # An evicted pod is replaced, and resumes, however often that happens.
          - action: Ignore
            onPodConditions: [{type: DisruptionTarget, status: "True"}]
          # A failed run, a bad spec or a low score would only come out the same again.
          - action: FailJob
            onExitCodes: {operator: In, values: [1, 2, 4]}
      template:
        metadata:
          labels: {app: crossfold, role: driver}
        spec:
          automountServiceAccountToken: false
          # They would set variables that begin with CROSSFOLD_, which are read as options.
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          restartPolicy: Never
          terminationGracePeriodSeconds: 60
          containers:
            - name: driver
              image: crossfold:local
              command: [crossfold, run, /search/search.yaml, --min-score, "0.8"]
              env:
                - {name: DASK_CONFIG, value: /etc/crossfold/dask.yaml}
                - {name: CROSSFOLD_SCHEDULER, value: "tls://crossfold-scheduler:8786"}
                - {name: CROSSFOLD_WORKER_WAIT, value: 10m}
                - {name: CROSSFOLD_LOG_FORMAT, value: json}
              resources:
                requests: {cpu: "1", memory: 4Gi}
                limits: {memory: 4Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: tls, mountPath: /etc/crossfold/tls, readOnly: true}
                - {name: scratch, mountPath: /tmp}
                - {name: search, mountPath: /search, readOnly: true}
                - {name: runs, mountPath: /runs}
          volumes:
            - {name: tls, secret: {secretName: crossfold-tls, defaultMode: 288}}  # r--r-----
            - {name: scratch, emptyDir: {}}
            - {name: search, configMap: {name: crossfold-search}}
            - {name: runs, persistentVolumeClaim: {claimName: crossfold-runs}}
