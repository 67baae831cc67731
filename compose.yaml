# One server, two workers and PostgreSQL. docs/deployment.md says what to set.
x-greenroom: &greenroom
  build: .
  restart: unless-stopped
  stop_grace_period: 40s
  depends_on:
    database:
      condition: service_healthy
  volumes:
    - home:/data
  environment:
    GREENROOM_DATABASE_URL: postgresql://greenroom@database/greenroom
    PGPASSWORD: ${POSTGRES_PASSWORD:?Choose a password for the database}
    GREENROOM_CATCH_UP: workers
    GREENROOM_TOKEN: ${GREENROOM_TOKEN:?Choose a long random token for the owner}
    GREENROOM_MODEL_URL: ${GREENROOM_MODEL_URL:?Give the base URL of a model provider}
    GREENROOM_MODEL_KEY: ${GREENROOM_MODEL_KEY:-}
    GREENROOM_MODEL: ${GREENROOM_MODEL:-}
    GREENROOM_HELPER_MODEL: ${GREENROOM_HELPER_MODEL:-}
    GREENROOM_ALLOWED_HOSTS: ${GREENROOM_ALLOWED_HOSTS:-}
    GREENROOM_ALLOWED_ORIGINS: ${GREENROOM_ALLOWED_ORIGINS:-}

services:
  server:
    <<: *greenroom
    ports:
      - "127.0.0.1:8642:8642"

  worker:
    <<: *greenroom
    command: ["worker", "--host", "0.0.0.0", "--port", "8642"]
    deploy:
      replicas: 2

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: greenroom
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Choose a password for the database}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "greenroom"]
      interval: 3s
      retries: 20

volumes:
  home:
  database:
