# Holds the runs, so that a new pod resumes where the last one stopped.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: crossfold-runs}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
