# A server on a port of its own choosing, and workers that find it through the
# application's key-value store. The server squares numbers.
#   bobbin run examples/server-and-workers.yaml
name: server-and-workers
services:
  server:
    resources: {memory: 128 MiB, vcores: 1}
    max_restarts: 3
    script: |
      exec perl -MIO::Socket::INET - <<'PERL'
      my $server = IO::Socket::INET->new(LocalAddr => $ENV{NM_HOST}, Listen => 16) or die $!;
      system(qw(bobbin kv put current server), "$ENV{NM_HOST}/" . $server->sockport) == 0 or die;
      while (my $client = $server->accept) { my $n = <$client>; print $client $n * $n, "\n" }
      PERL
    ready: {command: [bobbin, kv, get, current, server], timeout: 2m}

  worker:
    instances: 3
    resources: {memory: 128 MiB, vcores: 1}
    depends: [server]
    script: |
      set -e
      exec 3<>"/dev/tcp/$(bobbin kv get current server)"
      number=$((BOBBIN_INDEX + 2))
      echo "$number" >&3
      read -r square <&3
      bobbin kv put current "result.$BOBBIN_INDEX" "$number squared is $square"

  # The server never ends by itself, so something has to end the application.
  report:
    resources: {memory: 128 MiB, vcores: 1}
    depends: [worker]
    control: true
    script: |
      for index in 0 1 2; do
        echo "$(bobbin kv get current "result.$index" --wait)"
      done
      bobbin shutdown current
