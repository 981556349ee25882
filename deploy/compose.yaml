# Hallmark with its store in PostgreSQL. Put HALLMARK_STORE_PASSWORD in a file `.env` beside this one.
name: hallmark
services:
  hallmark:
    build:
      context: ..
      dockerfile: Containerfile
    ports: ["127.0.0.1:8080:8080"]
    environment:
      HALLMARK__PUBLIC_URL: http://127.0.0.1:8080
      HALLMARK__STORE: postgres://hallmark@postgres/hallmark?sslmode=disable
      HALLMARK__STORE_PASSWORD_ENV: HALLMARK_STORE_PASSWORD
      HALLMARK_STORE_PASSWORD: ${HALLMARK_STORE_PASSWORD:?choose a password for the store}
    volumes: ["home:/var/lib/hallmark"]
    depends_on:
      postgres:
        condition: service_healthy
    stop_grace_period: 45s
    restart: unless-stopped
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: hallmark
      POSTGRES_PASSWORD: ${HALLMARK_STORE_PASSWORD:?choose a password for the store}
    volumes: ["store:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, hallmark]
      interval: 2s
      retries: 30
    restart: unless-stopped
volumes:
  # It has the signing key. The store is of no use without it.
  home:
  store:
