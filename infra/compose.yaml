# A Ray head and its workers, MLflow on PostgreSQL, and SeaweedFS as S3. docs/guides/cluster.md has the steps.
# It starts only with secrets of your own, and publishes only the Jobs API and MLflow, on this machine's loopback.
name: rerankner

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?see docs/guides/cluster.md}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?see docs/guides/cluster.md}

x-s3-client: &s3-client
  <<: *s3-keys
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"
  AWS_ENDPOINT_URL: http://s3:8333

x-ours: &ours
  image: rerankner:0.1.0
  pull_policy: never # s3 builds it. Several services that did would collide on its tag
  init: true
  restart: unless-stopped

x-ray: &ray
  <<: *ours
  shm_size: 1gb
  environment:
    <<: *s3-client
    MLFLOW_TRACKING_URI: http://mlflow:5000
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?see docs/guides/cluster.md}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/guides/cluster.md}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 5s
      retries: 30

  # Beside each address that S3 listens on, it opens a gRPC port that asks for no keys. So it gets no network.
  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    network_mode: none
    command: >-
      server -dir=/data -s3 -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3.localSocket=/data/s3.sock
      -s3.port.iceberg=0 -master.telemetry=false
    environment: *s3-keys
    volumes: ["s3:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      retries: 30

  # Gives the other services SeaweedFS's S3 socket, and nothing else of it.
  s3:
    <<: *ours
    build: {context: .., dockerfile: infra/Dockerfile}
    pull_policy: build
    user: root # the socket belongs to the other image's user
    command: [socat, -t60, "TCP-LISTEN:8333,fork,reuseaddr,nodelay,backlog=512", "UNIX-CONNECT:/data/s3.sock"]
    volumes: ["s3:/data:ro"]
    depends_on:
      seaweedfs: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      retries: 30

  bucket:
    <<: *ours
    restart: on-failure
    command:
      - python
      - -c
      - |
        import boto3
        s3 = boto3.client("s3")
        if "rerankner" not in [bucket["Name"] for bucket in s3.list_buckets()["Buckets"]]:
            s3.create_bucket(Bucket="rerankner")
    environment: *s3-client
    depends_on:
      s3: {condition: service_healthy}

  mlflow:
    <<: *ours
    command: mlflow server --host=0.0.0.0 --workers=2 --allowed-hosts=mlflow:5000,127.0.0.1:5000,localhost:5000
    environment:
      <<: *s3-client
      MLFLOW_ARTIFACTS_DESTINATION: s3://rerankner/mlflow
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://mlflow@postgres/mlflow
      MLFLOW_MODEL_CATALOG_URI: ""
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      PGPASSWORD: ${POSTGRES_PASSWORD:?see docs/guides/cluster.md}
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:5000/health"]
      interval: 5s
      retries: 60

  head:
    <<: *ray
    command: ray start --block --head --num-cpus=0 --dashboard-host=0.0.0.0 --object-store-memory=500000000
    ports: ["127.0.0.1:8265:8265"]
    depends_on:
      mlflow: {condition: service_healthy}

  worker:
    <<: *ray
    command: ray start --block --address=head:6379 --object-store-memory=500000000
    depends_on: [head]

volumes:
  postgres:
  s3:
