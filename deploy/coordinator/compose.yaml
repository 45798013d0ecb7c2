# The operator's side: the coordinator, and with `--profile plan` the planner.
# Put this file beside kits/ and an empty state/coordinator. docs/deployment.md has the steps.
x-hub: &hub
  image: ${EVENHAND_IMAGE:-evenhand}
  user: ${EVENHAND_USER:?set it to the UID:GID that owns this folder}
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

x-health: &health
  test: [CMD, evenhand, health, --kit, /own/kit, --via, "127.0.0.1:7443"]
  interval: 10s
  timeout: 30s
  start_period: 5m

services:
  coordinator:
    <<: *hub
    command: coordinator --kit /own/kit --state /state --listen 0.0.0.0:7443
    ports: ["${EVENHAND_COORDINATOR_PORT:-7443}:7443"]
    healthcheck: *health
    volumes:
      - {type: bind, source: ./kits/coordinator, target: /own/kit, read_only: true, bind: {create_host_path: false}}
      - {type: bind, source: ./state/coordinator, target: /state, bind: {create_host_path: false}}

  planner:
    <<: *hub
    profiles: [plan]
    command: planner --kit /own/kit --state /state --listen 0.0.0.0:7443
    ports: ["${EVENHAND_PLANNER_PORT:-7444}:7443"]
    healthcheck: *health
    volumes:
      - {type: bind, source: ./kits/planner, target: /own/kit, read_only: true, bind: {create_host_path: false}}
      - {type: bind, source: ./state/planner, target: /state, bind: {create_host_path: false}}
