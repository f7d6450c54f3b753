services:
  db:
    image: ${REDIS_IMAGE:-redis:7}
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 300ms
      retries: 100
  web:
    image: ${BUSYBOX_IMAGE:-busybox:stable}
    command: httpd -f -p 8080 -h /www
    ports: ["8080:8080"]
    volumes: ["./www:/www:ro"]
    depends_on:
      db: {condition: service_healthy}
