# A web server on a port of its own choosing, and workers that find it through
# the application's key-value store. It needs python3 on the nodes.
#   bobbin run examples/server-and-workers.yaml
name: server-and-workers
services:
  server:
    resources: {memory: 128 MiB, vcores: 1}
    max_restarts: 3
    script: |
      # Serve only this folder: the working folder holds the application's secret.
      mkdir public && cd public || exit
      echo "a page from $BOBBIN_SERVICE" > index.html
      exec python3 - <<'PYTHON'
      import http.server, os, subprocess
      host = os.environ["NM_HOST"]
      server = http.server.HTTPServer((host, 0), http.server.SimpleHTTPRequestHandler)
      url = f"http://{host}:{server.server_port}/"
      subprocess.run(["bobbin", "kv", "put", "current", "server.url", url], check=True)
      open("../listening", "w").close()
      server.serve_forever()
      PYTHON
    ready: {command: [test, -e, listening], timeout: 2m}

  worker:
    instances: 3
    resources: {memory: 128 MiB, vcores: 1}
    depends: [server]
    script: |
      set -e
      page=$(no_proxy='*' python3 -c 'import sys, urllib.request as web; print(web.urlopen(sys.argv[1]).read().decode())' \
        "$(bobbin kv get current server.url)")
      bobbin kv put current "result.$BOBBIN_INDEX" "worker $BOBBIN_INDEX got $page"

  # The server never ends by itself, so something has to end the application.
  report:
    resources: {memory: 128 MiB, vcores: 1}
    depends: [worker]
    script: |
      for index in 0 1 2; do
        echo "$(bobbin kv get current "result.$index" --wait)"
      done
      bobbin shutdown current
