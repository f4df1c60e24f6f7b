"""Runs `true` in N containers with Skein, and exits with the result."""
import sys
import time

import skein

spec = skein.ApplicationSpec(
    master=skein.Master(resources=skein.Resources(memory=512, vcores=1)),
    services={
        "main": skein.Service(
            instances=int(sys.argv[1]),
            resources=skein.Resources(memory=128, vcores=1),
            script="true",
        )
    },
)
with skein.Client() as client:
    app = client.submit(spec)
    while (status := client.application_report(app).final_status) == "UNDEFINED":
        time.sleep(0.05)
sys.exit(0 if status == "SUCCEEDED" else f"{app} ended as {status}")
