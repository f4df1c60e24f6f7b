# A Python program that asks for containers and launches commands in them, over the master's REST API.
# The master's node needs python3.
#
#   bobbin run examples/driver.yaml
name: driver
max_attempts: 2   # The driver is safe to run again, should the master die.
master:
  files: {driver.py: ./driver.py}
  script: |
    # The driver calls bobbin to find the master.
    python3 driver.py current 'echo $((6 * 7))' 'echo hello from task $TASK'
