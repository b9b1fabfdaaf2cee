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
