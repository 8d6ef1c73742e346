# Name this file in DASK_CONFIG for the driver, the scheduler and the workers.
# Whoever can connect to Dask can run code on it, so each end must show a certificate.
distributed:
  comm:
    require-encryption: true
    default-scheme: tls
    tls:
      ca-file: /etc/crossfold/tls/ca.crt
      client: &identity
        cert: /etc/crossfold/tls/tls.crt
        key: /etc/crossfold/tls/tls.key
      scheduler: *identity
      worker: *identity
  scheduler:
    # Its web pages show logs and tracebacks to anyone, with no login.
    http: {routes: [distributed.http.health]}
