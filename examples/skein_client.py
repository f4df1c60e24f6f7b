"""Runs three containers through Skein's own client: bobbin skein exec -- python examples/skein_client.py"""

import skein


def main() -> None:
    greet = skein.Service(
        instances=3,
        resources=skein.Resources(memory="128 MiB", vcores=1),
        script='skein kv put current --key "$SKEIN_CONTAINER_ID" --value "hello from $CONTAINER_ID"; sleep 600',
    )
    with skein.Client() as client:
        app = client.submit_and_connect(skein.ApplicationSpec(name="greet", services={"greet": greet}))
        for index in range(3):
            print(app.kv.wait(f"greet_{index}").decode())
        app.shutdown()


if __name__ == "__main__":
    main()
