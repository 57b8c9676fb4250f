"""Gunicorn's settings for the Procfile. WEB_CONCURRENCY sets the number of workers."""

import os

for variable in "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS":
    os.environ[variable] = "1"

import joblib  # noqa: E402  # it imports NumPy, whose BLAS reads these variables when it loads

# `cpu_count` honours CPU affinity and a container's cgroup quota.
workers = int(os.environ.get("WEB_CONCURRENCY", max(2, min(joblib.cpu_count(), 8))))
worker_class = "gthread"
threads = 8  # a hover or a health check need not wait behind maps and exports
timeout = 30
graceful_timeout = 5
keepalive = 5
preload_app = True  # workers share the libraries, and a killed worker restarts immediately
accesslog = None  # the application writes an access log without IP addresses
control_socket_disable = True
