# One server:     docker compose up -d
# With workers:   BOLDTILE_BROKER=redis://redis docker compose --profile workers up -d
# First account:  docker compose exec web boldtile user add NAME

x-boldtile: &boldtile
  build: .
  init: true
  restart: unless-stopped
  volumes:
    - workspace:/data
  environment:
    BOLDTILE_BROKER: ${BOLDTILE_BROKER:-}
    BOLDTILE_PREFIX: ${BOLDTILE_PREFIX:-}
    BOLDTILE_PROXY: ${BOLDTILE_PROXY:-}

services:
  web:
    <<: *boldtile
    ports:
      # For a proxy on this machine that adds HTTPS. Passwords and scans should not cross a network without it.
      - "127.0.0.1:8050:8050"

  worker:
    <<: *boldtile
    profiles: [workers]
    command: [worker]
    depends_on: [redis]
    deploy:
      replicas: 2
    healthcheck:
      disable: true

  redis:
    image: redis:8-alpine
    profiles: [workers]
    restart: unless-stopped
    # It only wakes workers; the jobs themselves are in the workspace.
    command: [redis-server, --save, ""]

volumes:
  workspace:
