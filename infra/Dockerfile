# One image for every role: Ray's nodes, the MLflow server, and the command itself. From the repository's root:
#   docker build --file infra/Dockerfile --tag rerankner:0.1.0 .
# On Linux, pip's torch brings CUDA with it, so a GPU node needs only a driver that is new enough for that CUDA.
FROM python:3.11-slim-bookworm

# KubeRay's probes call wget. Triton compiles some of torch's CUDA operations at first use, with a C compiler.
# Compose's S3 gateway is socat.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev socat wget \
    && rm -rf /var/lib/apt/lists/*

RUN --mount=source=.,target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt '/source[postgres]'

# GKE mounts NVIDIA's driver here, and leaves it to the image to look for it.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/nvidia/lib PATH=$PATH:/usr/local/nvidia/bin
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

RUN useradd --create-home --uid 1000 rerankner
USER 1000
WORKDIR /home/rerankner

# With this file, Ray does not ask the cloud's metadata service where it is. With no URL, it sends no usage report.
RUN echo '{}' > ray_bootstrap_config.yaml
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=nowhere MLFLOW_DISABLE_TELEMETRY=true

CMD ["rerankner", "--help"]
