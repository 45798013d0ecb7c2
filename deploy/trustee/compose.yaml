# The trustee, at another organisation than the coordinator's. It opens no port.
# Put this file beside kit/ and an empty state/. docs/deployment.md has the steps.
services:
  trustee:
    command: trustee --kit /own/kit --state /state
    volumes:
      - {type: bind, source: ./kit, target: /own/kit, read_only: true, bind: {create_host_path: false}}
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
