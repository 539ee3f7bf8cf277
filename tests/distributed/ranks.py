"""What each rank runs: `python -m tests.distributed.ranks FUNCTION ARGUMENT...`."""

import os
import signal
import sys

import numpy as np

import thnn
from tests.support import signed
from thnn import distributed, nn, optim

# Even, uneven, and with nothing for the last rank.
BATCHES = [8, 7, 1, 5]


def trained(group=None):
    """Return the weights and losses of a few steps, with or without a group."""
    thnn.manual_seed(group.rank if group else 0)
    net = nn.Sequential().add(nn.SpatialConvolution(2, 3, 3, 3)).add(nn.Tanh())
    net.add(nn.View(-1).setNumInputDims(3)).add(nn.Linear(12, 4))
    criterion, config = nn.CrossEntropyCriterion(), {"learningRate": 0.3, "momentum": 0.9}
    weights, gradients = net.getParameters()
    if group:
        group.broadcast(weights)
    batches = ([signed(n, n, 2, 4, 4), np.arange(n) % 4] for n in BATCHES)

    def feval(_):
        images, labels = group.shard(next(batches)) if group else next(batches)
        gradients.fill(0)
        loss = criterion.forward(net.forward(images), labels)
        net.backward(images, criterion.backward(net.output, labels))
        if group:
            group.average(gradients, len(labels))
            loss = group.average(loss, len(labels))
        return loss, gradients

    losses = [optim.sgd(feval, weights, config)[1][0] for _ in BATCHES]
    return {"weights": weights, "losses": np.array(losses)}


def work(folder):
    distributed._MESSAGE_ELEMENTS = 50  # several pieces, the last one short
    before = thnn.get_num_threads()
    group = distributed.start()
    grid = np.full((3, 4), group.rank, np.float32)
    group.average(grid[:, ::2], weight=group.rank + 1)
    np.savez(
        f"{folder}/{group.rank}",
        **trained(group),
        grid=grid,
        tokens=group.broadcast(np.arange(3) + group.rank, root=1),
        ignored=group.average(np.nan if group.rank else 2, weight=not group.rank),
        rows=group.shard(np.arange(7)),
        threads=[before, thnn.get_num_threads()],
    )


def fail(how):
    group = distributed.start()
    match group.rank, how:
        case 0, "raise":
            signal.pause()  # the job must end without this rank's help
        case 1, "raise":
            raise KeyError("no such batch")
        case 1, "exit":
            sys.exit(7)
        case 1, "kill":
            os.kill(os.getpid(), signal.SIGKILL)
    group.average(np.ones(3 + group.rank))
    print("went on", flush=True)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
