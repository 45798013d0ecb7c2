# Both jobs on UCI Adult, with every participant in a container of its own:
#
#   docker compose up --exit-code-from demo
#
# One machine holds every key here, so this is for trials. deploy/ has the files for separate organisations.
name: evenhand

x-service: &service
  image: ${EVENHAND_IMAGE:-evenhand}
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  environment: {no_proxy: "*"} # Docker hands its own proxy to containers, and these dial only each other.
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-hub: &hub
  <<: *service
  depends_on: {setup: {condition: service_healthy}}

x-probe: &probe {interval: 5s, timeout: 30s, start_period: 10m}

x-site: &site
  <<: *service
  image: ${EVENHAND_IMAGE:-evenhand}-site
  command: client --kit /own/kit --state /state --data /own/data.csv
  depends_on: {coordinator: {condition: service_healthy}}

x-community: &community
  <<: *service
  image: ${EVENHAND_IMAGE:-evenhand}-site
  command: community --kit /own/kit --state /state --data /own/data.csv
  depends_on: {planner: {condition: service_healthy}}

services:
  # Hands each participant its kit and data, and gives the sites' consent, once. It then sleeps, with no
  # network, because --exit-code-from ends everything as soon as any container exits.
  setup:
    <<: *service
    build: .
    pull_policy: build
    network_mode: none
    init: true
    entrypoint: [sh, -c, "python /opt/evenhand/deploy/demo/hand_out.py /handout && touch /tmp/ready && exec sleep infinity"]
    healthcheck: {<<: *probe, interval: 2s, test: [CMD, test, -e, /tmp/ready]}
    volumes:
      - authority:/handout/authority
      - operator:/handout/operator
      - coordinator:/handout/coordinator
      - trustee:/handout/trustee
      - planner:/handout/planner
      - site-1:/handout/site-1
      - site-2:/handout/site-2
      - site-3:/handout/site-3
      - community-0:/handout/community-0
      - community-1:/handout/community-1
      - community-2:/handout/community-2
      - community-3:/handout/community-3
      - community-4:/handout/community-4
      - community-5:/handout/community-5
      - community-6:/handout/community-6
      - community-7:/handout/community-7

  coordinator:
    <<: *hub
    command: coordinator --kit /own/kit --state /state
    healthcheck: {<<: *probe, test: [CMD, evenhand, health, --kit, /own/kit, --via, "127.0.0.1:7443"]}
    volumes: ["coordinator:/own:ro", "coordinator-state:/state"]

  planner:
    <<: *hub
    command: planner --kit /own/kit --state /state
    healthcheck: {<<: *probe, test: [CMD, evenhand, health, --kit, /own/kit, --via, "127.0.0.1:7444"]}
    volumes: ["planner:/own:ro", "planner-state:/state"]

  trustee:
    <<: *service
    command: trustee --kit /own/kit --state /state
    depends_on: {coordinator: {condition: service_healthy}}
    volumes: ["trustee:/own:ro", "trustee-state:/state"]

  site-1:
    <<: *site
    build: {context: ., target: site}
    pull_policy: build
    volumes: ["site-1:/own:ro", "site-1-state:/state"]
  site-2: {<<: *site, volumes: ["site-2:/own:ro", "site-2-state:/state"]}
  site-3: {<<: *site, volumes: ["site-3:/own:ro", "site-3-state:/state"]}

  community-0: {<<: *community, volumes: ["community-0:/own:ro", "community-0-state:/state"]}
  community-1: {<<: *community, volumes: ["community-1:/own:ro", "community-1-state:/state"]}
  community-2: {<<: *community, volumes: ["community-2:/own:ro", "community-2-state:/state"]}
  community-3: {<<: *community, volumes: ["community-3:/own:ro", "community-3-state:/state"]}
  community-4: {<<: *community, volumes: ["community-4:/own:ro", "community-4-state:/state"]}
  community-5: {<<: *community, volumes: ["community-5:/own:ro", "community-5-state:/state"]}
  community-6: {<<: *community, volumes: ["community-6:/own:ro", "community-6-state:/state"]}
  community-7: {<<: *community, volumes: ["community-7:/own:ro", "community-7-state:/state"]}

  # The operator: submits both jobs, and exits with 0 only if both succeed.
  demo:
    <<: *service
    init: true
    entrypoint: [sh, /opt/evenhand/deploy/demo/run-jobs.sh]
    volumes: ["operator:/own:ro", "results:/results"]
    depends_on:
      coordinator: {condition: service_healthy}
      planner: {condition: service_healthy}
      trustee: {condition: service_started}
      site-1: {condition: service_started}
      site-2: {condition: service_started}
      site-3: {condition: service_started}
      community-0: {condition: service_started}
      community-1: {condition: service_started}
      community-2: {condition: service_started}
      community-3: {condition: service_started}
      community-4: {condition: service_started}
      community-5: {condition: service_started}
      community-6: {condition: service_started}
      community-7: {condition: service_started}

volumes:
  authority:
  operator:
  results:
  coordinator:
  coordinator-state:
  trustee:
  trustee-state:
  planner:
  planner-state:
  site-1:
  site-1-state:
  site-2:
  site-2-state:
  site-3:
  site-3-state:
  community-0:
  community-0-state:
  community-1:
  community-1-state:
  community-2:
  community-2-state:
  community-3:
  community-3-state:
  community-4:
  community-4-state:
  community-5:
  community-5-state:
  community-6:
  community-6-state:
  community-7:
  community-7-state:
