# Needs DOMAIN, POSTGRES_PASSWORD and a signing key in .env.

# By default, Docker keeps a container's whole log, which fills the disk in the end. This keeps 200 MB for each service.
x-logging: &logging
  driver: json-file
  options:
    max-size: 20m
    max-file: "10"

services:
  inbox:
    build: .
    restart: unless-stopped
    logging: *logging
    env_file: .env
    environment:
      # The postgres service below, unless .env names another database.
      DATABASE_URL: ${DATABASE_URL-postgres://inbox@postgres/inbox}
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
      # These apply inside the container. Caddy and `ports` below depend on them, so .env does not change them.
      HOST: 0.0.0.0
      PORT: 3000
      ADMIN_HOST: 0.0.0.0
      ADMIN_PORT: 3001
    ports:
      # The admin port, for this machine only.
      - 127.0.0.1:3001:3001
    # Longer than SHUTDOWN_SECONDS.
    stop_grace_period: 40s
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:18
    restart: unless-stopped
    logging: *logging
    environment:
      POSTGRES_USER: inbox
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=inbox]
      interval: 5s
      retries: 20

  caddy:
    image: caddy:2
    restart: unless-stopped
    logging: *logging
    environment:
      DOMAIN: ${DOMAIN:?set DOMAIN in .env}
    ports:
      - 80:80
      - 443:443
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - caddy:/data

volumes:
  postgres:
  caddy:
