# SPEC_FOLDER=~/churn SPEC=search.yaml docker compose --file deploy/compose.yaml run --rm search
# No port is published, and the cluster's network has no way in or out.
name: crossfold

x-crossfold: &crossfold
  image: crossfold:local
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  read_only: true
  tmpfs: ["/tmp:exec"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [cluster]
  environment: {DASK_CONFIG: /etc/crossfold/dask.yaml}
  volumes: ["tls:/etc/crossfold/tls:ro"]

services:
  certificates:
    <<: *crossfold
    command: make-certificates /etc/crossfold/tls
    volumes: ["tls:/etc/crossfold/tls"]

  scheduler:
    <<: *crossfold
    command: >-
      dask scheduler --protocol tls --port 8786 --no-dashboard --dashboard-address 127.0.0.1:0
    restart: unless-stopped
    depends_on:
      certificates: {condition: service_completed_successfully}

  worker:
    <<: *crossfold
    command: >-
      dask worker tls://scheduler:8786 --nthreads ${THREADS:-2} --no-nanny
      --no-dashboard --dashboard-address 127.0.0.1:0
    restart: unless-stopped
    deploy: {replicas: "${WORKERS:-2}"}
    depends_on: [scheduler]

  search:
    <<: *crossfold
    command: [crossfold, run, "/search/${SPEC:-wine.yaml}", --scheduler, "tls://scheduler:8786"]
    # The default network lets it read data from a URL or a bucket.
    networks: [cluster, default]
    volumes:
      - tls:/etc/crossfold/tls:ro
      - ${SPEC_FOLDER:-../examples}:/search:ro
      - runs:/runs
    stop_grace_period: 1m
    depends_on: [worker]

networks:
  cluster: {internal: true}

volumes:
  tls:
  runs:
