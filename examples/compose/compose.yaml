# Two replicas behind nginx, sharing Redis. From this folder:
#   export AGENT_KEY=$(openssl rand -hex 32) REDIS_PASSWORD=$(openssl rand -hex 32)
#   docker compose up --build                      # serves http://localhost:8080/mcp
#   docker compose exec one toolcrib approve
x-replica: &replica
  build: ../..
  environment:
    AGENT_KEY: ${AGENT_KEY:?set it to a random key}
    REDIS_PASSWORD: ${REDIS_PASSWORD:?set it to a random password}
  volumes:
    - ./toolcrib.toml:/toolset/toolcrib.toml:ro
    - ../../src/toolcrib/demo/shop.yaml:/toolset/shop.yaml:ro
  stop_grace_period: 60s # a call may take 50
  restart: unless-stopped
  depends_on: [redis]

services:
  one: *replica
  two: *replica
  redis:
    image: redis:8-alpine
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?set it to a random password}
      - --appendonly # so that a paused Skill still knows its writes after a restart
      - "yes"
      - --maxmemory # with the default policy, which evicts nothing
      - 1gb
    restart: unless-stopped
  nginx:
    image: nginx:stable-alpine
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
    restart: unless-stopped
    depends_on:
      one: { condition: service_healthy }
      two: { condition: service_healthy }
