"""One member of a gang that trains a small network. train.yaml runs it.

It handles no failure. When a peer dies, it crashes or is stopped, and Bobbin starts the gang again.
"""

import ipaddress
import os
import socket
import sys
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

STEPS = 2000
CHECKPOINT_EVERY = 200

RANK = int(os.environ["BOBBIN_INDEX"])
WORLD_SIZE = int(os.environ["BOBBIN_WORLD_SIZE"])
GENERATION = int(os.environ["BOBBIN_GENERATION"])  # How often the gang has been restarted.


def join_gang() -> None:
    """Meet the other members at the leader's port, which is a new one in each generation."""
    host, port = os.environ["BOBBIN_LEADER_HOST"], int(os.environ["BOBBIN_LEADER_PORT"])
    # Left to itself, PyTorch would listen on all of the leader's addresses.
    listener = socket.create_server((host, port)).detach() if RANK == 0 else None
    store = dist.TCPStore(host, port, WORLD_SIZE, is_master=RANK == 0, master_listen_fd=listener)
    # Gloo listens at the machine's name. A cluster on one machine has no need of the network.
    if ipaddress.ip_address(socket.gethostbyname(host)).is_loopback:
        os.environ["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)
    dist.init_process_group("gloo", store=store, rank=RANK, world_size=WORLD_SIZE)


def batch(step: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Make up this member's data. A step that is repeated after a restart gets the same again."""
    generator = torch.Generator().manual_seed(step * WORLD_SIZE + RANK)
    inputs = torch.randn(256, 8, generator=generator)
    return inputs, inputs.sin().sum(dim=1, keepdim=True)


def save(path: Path, state: dict[str, Any]) -> None:
    """Replace the checkpoint in one step, so that a crash leaves either the old or the new."""
    partial = path.with_suffix(f".{GENERATION}.partial")
    with partial.open("wb") as file:
        torch.save(state, file)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def load(path: Path) -> dict[str, Any] | None:
    """Return the leader's checkpoint. A network filesystem could show the others an older one."""
    found = [torch.load(path) if RANK == 0 and path.exists() else None]
    dist.broadcast_object_list(found, src=0)
    return found[0]


def train(checkpoint: Path) -> None:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 128), nn.Tanh(), nn.Linear(128, 1))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    done = 0
    if state := load(checkpoint):
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        done = state["step"]
    if RANK == 0:
        print(f"generation {GENERATION} starts after step {done}", flush=True)

    parallel = DistributedDataParallel(model)
    for step in range(done + 1, STEPS + 1):
        inputs, targets = batch(step)
        loss = nn.functional.mse_loss(parallel(inputs), targets)
        optimizer.zero_grad()
        loss.backward()  # This averages the gradients of all members.
        optimizer.step()
        if RANK == 0 and step % CHECKPOINT_EVERY == 0:
            save(checkpoint, {"step": step, "model": model.state_dict(), "optimizer": optimizer.state_dict()})
            print(f"step {step}: loss {loss.item():.4f}", flush=True)

    if RANK == 0:
        inputs, targets = batch(0)  # No step has trained on this one.
        print(f"final loss {nn.functional.mse_loss(model(inputs), targets).item():.9f}", flush=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    join_gang()
    train(folder / "checkpoint.pt")
    dist.destroy_process_group()
