# Data-parallel training with PyTorch. If a member crashes or loses its node, Bobbin stops the
# others and starts them all again, and the training resumes from its last checkpoint.
#
#   bobbin run examples/pytorch/train.yaml --var python=/opt/torch/bin/python --var checkpoints=/shared/run1
#
# "checkpoints" is a folder that every node has mounted. Use a new one for each training.
#
# "python" is a Python with PyTorch that every node has. If the nodes have none, ship your own:
#
#   micromamba create -p ./env -c conda-forge pytorch-cpu numpy conda-pack
#   env/bin/conda-pack -p ./env -o examples/pytorch/env.tar.gz
#
# Then add "env: ./env.tar.gz" to "files", and pass --var python=env/bin/python.
name: pytorch
services:
  train:
    instances: 2
    resources: {memory: 1 GiB, vcores: 1}
    # The members start together, know each other's addresses, and restart together.
    gang: {restart: all}
    # This counts restarts of the whole gang. A lost node or a preemption uses none.
    max_restarts: 3
    # Each member gets a free port. Member 0's is where they all meet.
    ports: [peer]
    files:
      train.py: ./train.py
    env:
      OMP_NUM_THREADS: 1   # PyTorch would otherwise take every core of the node.
    # With one process in each container, there is nothing left for torchrun to do.
    command: ["${{ python }}", train.py, "${{ checkpoints }}"]
