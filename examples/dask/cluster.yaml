# A Dask cluster, and a client that counts primes on it. Any of them may die on the way.
#
#   bobbin run examples/dask/cluster.yaml --var python=/opt/dask/bin/python
#
# "python" is a Python with Dask that every node has. If the nodes have none, ship your own:
#
#   micromamba create -p ./env -c conda-forge distributed conda-pack
#   env/bin/conda-pack -p ./env -o examples/dask/env.tar.gz
#
# Then add "env: ./env.tar.gz" to "files", and pass --var python=env/bin/python.
#
# For a cluster that stays up, leave out the client and use "bobbin submit". "bobbin endpoints APP
# scheduler" then prints where to connect, and "bobbin scale APP worker 10" adds workers.
# Dask runs code for anyone who can reach its ports, so on a shared network set up its TLS.
name: dask

x-common: &common
  resources: {memory: 512 MiB, vcores: 1}
  files:
    scheduler-address: ./scheduler-address
    retire.py: ./retire.py
    client.py: ./client.py
  env:
    PYTHON: ${{ python }}
  # A service fails the application only if it fails more than five times in an hour.
  max_restarts: 5
  failure_window: 1h

x-server: &server
  <<: *common
  # Dask's servers also exit with 0 when they have lost their peers.
  restart: always
  # Each instance gets two free ports, as BOBBIN_PORT_DASK and BOBBIN_PORT_HTTP.
  ports: [dask, http]
  # An instance is listed by "bobbin endpoints" while it is ready, and replaced if it hangs.
  ready: {port: http, http: /health, timeout: 5m}
  live: {port: http, http: /health, interval: 20s, failures: 3}

services:
  scheduler:
    <<: *server
    script: |
      exec "$PYTHON" -m dask scheduler --host "$NM_HOST" --port "$BOBBIN_PORT_DASK" \
        --dashboard-address "$NM_HOST:$BOBBIN_PORT_HTTP"

  # A worker exits when its scheduler has gone. Its replacement looks up the new one.
  worker:
    <<: *server
    instances: 2
    depends: [scheduler]
    # Bobbin does the job of Dask's nanny, which would hide a worker's crashes from it.
    script: |
      scheduler=$(./scheduler-address) || exit
      exec "$PYTHON" -m dask worker "$scheduler" --no-nanny --death-timeout 30 --name "$CONTAINER_ID" \
        --host "$NM_HOST" --worker-port "$BOBBIN_PORT_DASK" --dashboard-address "$NM_HOST:$BOBBIN_PORT_HTTP" \
        --nthreads "$SKEIN_RESOURCE_VCORES" --memory-limit "$SKEIN_RESOURCE_MEMORY MiB" --local-directory .
    # Before a scale-down or an update stops a worker, it hands its results to the others.
    stop:
      script: '"$PYTHON" retire.py "$(./scheduler-address)" "$CONTAINER_ID"'
      grace: 1m

  # A scheduler takes the whole computation with it when it dies. The client then fails, and its
  # replacement starts over on the new scheduler.
  client:
    <<: *common
    depends: [worker]
    control: true   # This lets it end the application, which the servers never do.
    commands:
      - scheduler=$(./scheduler-address)
      - '"$PYTHON" client.py "$scheduler"'
      - bobbin shutdown current
