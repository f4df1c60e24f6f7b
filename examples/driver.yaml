# A Python program that asks for containers and launches commands in them, over the master's REST API.
# The master's node needs python3.
#
#   bobbin run examples/driver.yaml
name: driver
max_attempts: 2   # The driver is safe to run again, should the master die.
master:
  files: {driver.py: ./driver.py}
  script: |
    # The driver calls bobbin to find the master, and prints what each command printed.
    squares=$(python3 driver.py current 'echo $((3 * 3))' 'echo $((4 * 4))') || exit
    echo "their sum is $((${squares//$'\n'/+}))"
