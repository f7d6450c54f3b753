services:
  db:
    image: ${REDIS_IMAGE:-redis:7}
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 300ms
      retries: 100
  seed:
    image: ${REDIS_IMAGE:-redis:7}
    command: redis-cli -h db mset motd welcome admin-token t0ken-of-the-admin
    depends_on:
      db: {condition: service_healthy}
  web:
    image: ${BUSYBOX_IMAGE:-busybox:stable}
    command: httpd -f -p 8080 -h /www
    environment:
      MENDED: ${MENDED:-}
    ports: ["8080:8080"]
    volumes: ["./www:/www:ro"]
    depends_on:
      seed: {condition: service_completed_successfully}
