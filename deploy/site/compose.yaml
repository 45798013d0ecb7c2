# One site, or with EVENHAND_ROLE=community one community. It opens no port.
# Put this file beside kit/, data/ and an empty state/. docs/deployment.md has the steps.
services:
  site: &site
    command:
      - ${EVENHAND_ROLE:-client}
      - --kit=/own/kit
      - --state=/state
      - --data=/own/data/${EVENHAND_DATA:?set it to the name of your file in data/}
    volumes:
      - {type: bind, source: ./kit, target: /own/kit, read_only: true, bind: {create_host_path: false}}
      - {type: bind, source: ./data, target: /own/data, read_only: true, bind: {create_host_path: false}}
      - {type: bind, source: ./state, target: /state, bind: {create_host_path: false}}
    image: ${EVENHAND_IMAGE:-evenhand}
    user: ${EVENHAND_USER:?set it to the UID:GID that owns this folder}
    environment: {HTTPS_PROXY: "${HTTPS_PROXY:-}", NO_PROXY: "${NO_PROXY:-}"}
    healthcheck: {test: [CMD, evenhand, health, --state, /state], interval: 30s, timeout: 30s}
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging: {driver: local}

  # For the owner's own commands, as in `docker compose run --rm owner consent ...`. Only it can write to
  # the kit, and it has no network.
  owner:
    <<: *site
    profiles: [owner]
    command: [consent, --help]
    volumes:
      - {type: bind, source: ./kit, target: /own/kit, bind: {create_host_path: false}}
      - {type: bind, source: ./data, target: /own/data, read_only: true, bind: {create_host_path: false}}
      - {type: bind, source: ./state, target: /state, read_only: true, bind: {create_host_path: false}}
    healthcheck: {disable: true}
    network_mode: none
    restart: "no"
