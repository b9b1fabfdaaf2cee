# The servers that tieline is tested against, on 127.0.0.1 only. `./scripts/test` starts them itself.
#
# To try connectors.toml by hand on the sample shop:
#   docker compose up --wait
#   export SHOP_DATABASE_URL=postgres://postgres:postgres@127.0.0.1:54320/shop
services:
  postgres:
    image: ${POSTGRES_IMAGE:-postgres:15}
    command: postgres -c fsync=off -c jit=off
    environment:
      POSTGRES_PASSWORD: postgres
      POSTGRES_DB: shop
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-54320}:5432
    volumes:
      - ./migrations/shop:/docker-entrypoint-initdb.d:ro
    healthcheck:
      # Over TCP, which the image does not open until it has loaded the shop.
      test: pg_isready --host 127.0.0.1 --username postgres
      interval: 1s
      retries: 60

  # Keeps all mail, and shows it at http://127.0.0.1:8025. SMTP_URL=smtp://127.0.0.1:1025
  mailpit:
    image: ${MAILPIT_IMAGE:-axllent/mailpit}
    command: --disable-version-check --smtp-disable-rdns
    ports:
      - 127.0.0.1:${SMTP_PORT:-1025}:1025
      - 127.0.0.1:${MAILPIT_PORT:-8025}:8025
    healthcheck:
      test: ["CMD", "/mailpit", "readyz"]
      interval: 1s
      retries: 60
