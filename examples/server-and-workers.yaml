# A server that squares numbers, and workers that find it wherever it runs. To show that, the server
# exits after two answers, and the third comes from its replacement on another port.
#   bobbin run examples/server-and-workers.yaml
name: server-and-workers
services:
  server:
    resources: {memory: 128 MiB, vcores: 1}
    restart: always   # Even after an exit with 0.
    max_restarts: 3
    ports: [square]   # A free port on the node, as BOBBIN_PORT_SQUARE.
    ready: {port: square, timeout: 2m}
    script: |
      exec perl -MIO::Socket::INET - <<'PERL'
      my $address = "$ENV{NM_HOST}:$ENV{BOBBIN_PORT_SQUARE}";
      my $server = IO::Socket::INET->new(LocalAddr => $address, Listen => 16) or die $!;
      warn "listening on $address\n";
      while (my $client = $server->accept) {
        my $n = <$client> or next;   # The ready check connects and sends nothing.
        print $client $n * $n, "\n";
        exit if ++$answers == 2;
      }
      PERL

  worker:
    instances: 3
    resources: {memory: 128 MiB, vcores: 1}
    depends: [server]
    script: |
      number=$((BOBBIN_INDEX + 2))
      # A server can go just after it was listed, so each try looks it up again.
      ask() {
        # The list has a line such as: server_0 square node7:21873
        read -r instance port address < <(bobbin endpoints current server --wait) &&
          { echo "$number" >&3 && read -r square <&3; } 3<>"/dev/tcp/${address/://}"
      }
      until ask; do sleep 0.5; done
      bobbin kv put current "result.$BOBBIN_INDEX" "$number squared is $square"

  # The server always comes back, so something has to end the application.
  report:
    resources: {memory: 128 MiB, vcores: 1}
    depends: [worker]
    control: true
    script: |
      for index in 0 1 2; do
        echo "$(bobbin kv get current "result.$index" --wait)"
      done
      bobbin shutdown current
