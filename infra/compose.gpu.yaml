# Gives the worker this machine's GPUs. It needs NVIDIA's Container Toolkit, and goes after compose.yaml:
#   docker compose --file infra/compose.yaml --file infra/compose.gpu.yaml up --build --detach
services:
  worker:
    shm_size: 4gb # NCCL passes gradients between GPUs through it
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}
