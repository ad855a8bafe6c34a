"""Varies windows as people, days and browsers do. Input is [people, windows, length, features]."""

import torch
from torch import Tensor

from .corpus import HOLD, INTER_KEY, KEY, PRESS, RELEASE
from .presets import Recipe

CLOCK_TICKS = torch.tensor([0.0001, 0.0001, 0.001, 0.004, 0.008, 0.010, 0.015625, 0.015625, 1 / 60])
LONGEST_PAUSE = 5.0
LONGEST_LAG = 0.05


def augment(windows: Tensor, recipe: Recipe, step: int) -> Tensor:
    people, count, length, _ = windows.shape
    per_person, per_window = (people, 1, 1), (people, count, 1)
    hold, gap, key = windows[..., HOLD], windows[..., PRESS], windows[..., KEY]
    linked = (gap != 0) | (windows[..., INTER_KEY] != 0)

    # One scale a person makes new people; one a window is their mood.
    new_hold = hold * scale(per_person, 0.12) * scale(per_window, 0.04)
    new_gap = gap * scale(per_person, 0.12) * scale(per_window, 0.06)
    if step >= recipe.lag_from_step:
        # A page that has grown slow stamps each press late, which shortens every hold by as much.
        lag = LONGEST_LAG * torch.rand(per_window) * (torch.rand(per_window) < recipe.lag_share)
        new_hold = torch.maximum(new_hold - lag * scale(gap.shape, 0.15), new_hold.clamp(max=0.01))
    # How long and how often someone stops depends on the task: copying has few pauses, composing many.
    pause_weight = 1 + recipe.pause_change * (1.5 * torch.rand(per_window) - 1)
    longer_than_usual = (new_gap / usual_gap(new_gap)).clamp(min=1)
    new_gap = new_gap * longer_than_usual ** (pause_weight - 1)
    pauses = torch.rand(gap.shape) < 0.06 * torch.rand(per_window) ** 2
    new_gap = (new_gap + pauses * 0.6 * scale(gap.shape, 1.0)).clamp(max=LONGEST_PAUSE)

    own_clock = torch.rand(per_person) < 0.5
    tick = torch.where(own_clock, draw_tick(per_window), draw_tick(per_person))
    press = new_gap.cumsum(-1) + torch.rand(per_window)
    # Jitter hides the grid of the keyboard's own clock, which would give its owner away.
    release = (press + new_hold + recipe.jitter * torch.randn(gap.shape)).div(tick).floor() * tick
    press = (press + recipe.jitter * torch.randn(gap.shape)).div(tick).floor() * tick

    # Moving a press or a release moves each latency that starts or ends there by as much.
    old_press = gap.cumsum(-1)
    press_shift, release_shift = press - old_press, release - (old_press + hold)
    varied = windows.clone()
    varied[..., HOLD] += release_shift - press_shift
    varied[..., INTER_KEY] += press_shift - release_shift.roll(1, -1)
    varied[..., PRESS] += press_shift - press_shift.roll(1, -1)
    varied[..., RELEASE] += release_shift - release_shift.roll(1, -1)

    # Forms are typed in bursts, and a session's last window is short.
    linked &= torch.rand(gap.shape) > 0.1 * (torch.rand(per_window) < 0.15)
    varied[..., INTER_KEY:KEY] *= linked[..., None]
    kept = torch.where(torch.rand(per_window) < 0.2, torch.randint(length // 3, length, per_window), length)
    return varied * ((torch.arange(length) < kept) & (key > 0))[..., None]


def usual_gap(gaps: Tensor) -> Tensor:
    """The gap beyond which a person has stopped: half as long again as their median."""
    return 1.5 * gaps.flatten(1).median(dim=1).values.clamp(min=0.05)[:, None, None]


def scale(size: tuple[int, ...], spread: float) -> Tensor:
    return torch.exp(spread * torch.randn(size))


def draw_tick(size: tuple[int, ...]) -> Tensor:
    return CLOCK_TICKS[torch.randint(len(CLOCK_TICKS), size)]
