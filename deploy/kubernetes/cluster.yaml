# A scheduler and its workers. They need the Secret crossfold-tls, from make-certificates.
apiVersion: apps/v1
kind: Deployment
metadata: {name: crossfold-scheduler}
spec:
  replicas: 1
  selector:
    matchLabels: {app: crossfold, role: scheduler}
  template:
    metadata:
      labels: {app: crossfold, role: scheduler}
    spec:
      automountServiceAccountToken: false
      # They would set variables that begin with CROSSFOLD_, which are read as options.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: scheduler
          image: crossfold:local
          command: [dask, scheduler, --protocol, tls, --port, "8786",
                    --no-dashboard, --dashboard-address, "127.0.0.1:0"]
          env:
            - {name: DASK_CONFIG, value: /etc/crossfold/dask.yaml}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/crossfold/tls, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: tls, secret: {secretName: crossfold-tls, defaultMode: 288}}  # r--r-----
        - {name: scratch, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: crossfold-scheduler}
spec:
  type: ClusterIP
  selector: {app: crossfold, role: scheduler}
  ports: [{name: tls, port: 8786}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: crossfold-worker}
spec:
  replicas: 2
  selector:
    matchLabels: {app: crossfold, role: worker}
  template:
    metadata:
      labels: {app: crossfold, role: worker}
    spec:
      automountServiceAccountToken: false
      # They would set variables that begin with CROSSFOLD_, which are read as options.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: crossfold:local
          command: [dask, worker, "tls://crossfold-scheduler:8786", --nthreads, "4", --no-nanny,
                    --no-dashboard, --dashboard-address, "127.0.0.1:0"]
          env:
            - {name: DASK_CONFIG, value: /etc/crossfold/dask.yaml}
          resources:
            requests: {cpu: "4", memory: 8Gi}
            limits: {memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/crossfold/tls, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: tls, secret: {secretName: crossfold-tls, defaultMode: 288}}  # r--r-----
        - {name: scratch, emptyDir: {}}
