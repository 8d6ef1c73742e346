# From the root of the checkout: docker build --file deploy/Dockerfile --tag crossfold:local .
# The driver, the scheduler and the workers all run this one image, so their versions agree.
FROM python:3.11-slim

# Such as xgboost,optuna
ARG EXTRAS=""

# LightGBM needs the system's OpenMP, and make-certificates needs openssl.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 openssl \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md /source/
COPY orchestrator /source/orchestrator
COPY workers /source/workers
RUN pip install --no-cache-dir "/source${EXTRAS:+[$EXTRAS]}"

COPY deploy/dask.yaml /etc/crossfold/dask.yaml
COPY deploy/make-certificates /usr/local/bin/make-certificates
# A new volume takes the owner of the folder on which it is mounted.
RUN useradd --uid 10001 --user-group --no-create-home crossfold \
    && install --directory --owner crossfold --group crossfold /runs /etc/crossfold/tls

USER 10001:10001
ENV CROSSFOLD_OUT=/runs HOME=/tmp
WORKDIR /tmp
CMD ["crossfold", "--help"]
