# Curfew and a Valkey of its own: CURFEW_TOKEN=... CURFEW_TIMEZONE=Asia/Shanghai docker compose up
services:
  curfew:
    build: .
    environment:
      REDIS_URL: redis://valkey:6379
      CURFEW_TOKEN: ${CURFEW_TOKEN:?set it to a long random string}
      CURFEW_TIMEZONE: ${CURFEW_TIMEZONE:?set it to the zone whose midnight ends entries}
    ports:
      - 127.0.0.1:8080:8080
    depends_on:
      valkey:
        condition: service_healthy
    restart: unless-stopped
    # Curfew may take 25 s to finish the requests under way.
    stop_grace_period: 30s

  valkey:
    image: valkey/valkey:9
    command: valkey-server --appendonly yes --maxmemory 1gb --maxmemory-policy volatile-lru
    volumes:
      - data:/data
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 5s
    restart: unless-stopped

volumes:
  data:
