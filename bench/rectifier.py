"""A rectifier network in PyTorch, trained by Adam with a one-cycle rate."""

from itertools import pairwise

import numpy as np
import torch
from torch import nn

torch.set_num_threads(1)
torch.set_flush_denormal(True)


def train(
    X: np.ndarray,
    y: np.ndarray,
    widths: list[int],
    *,
    epochs: int,
    rate: float,
    seed: int,
    batch_size: int = 256,
    penalty: float = 0.0,
    noise: float = 0.0,
    margin: float = 0.0,
) -> nn.Module:
    """`noise` and `margin` are as in shoal, and `penalty` is for each row."""
    torch.manual_seed(seed)
    rows, labels = torch.from_numpy(X), torch.from_numpy(y.astype(np.int64))
    sizes = pairwise([X.shape[1], *widths, 10])
    model = nn.Sequential(*(part for size in sizes for part in (nn.Linear(*size), nn.ReLU())))[:-1]
    adam = torch.optim.Adam(model.parameters(), weight_decay=penalty, fused=True)
    cycle = torch.optim.lr_scheduler.OneCycleLR(adam, rate, epochs * -(-len(y) // batch_size))
    for _ in range(epochs):
        for batch in torch.randperm(len(y)).split(batch_size):
            x, truth = rows.index_select(0, batch), labels[batch]
            if noise:
                x += noise * torch.randn_like(x)
            if margin:
                scores, right = model(x.requires_grad_()), truth[:, None]
                lead = (
                    scores.scatter(1, right, -1e30).logsumexp(1).sum()
                    - scores.gather(1, right).sum()
                )
                x = x.detach() + margin * nn.functional.normalize(torch.autograd.grad(lead, x)[0])
            adam.zero_grad()
            nn.functional.cross_entropy(model(x), truth).backward()
            adam.step()
            cycle.step()
    return model


def error(model: nn.Module, X: np.ndarray, y: np.ndarray) -> float:
    with torch.no_grad():
        return float(np.mean(model(torch.from_numpy(X)).argmax(1).numpy() != y))
