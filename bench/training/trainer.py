"""One iteration of training, and the state that it changes."""

import math

import numpy as np
import torch
from torch import Tensor

from bench.hardware import Hardware, keep_freed_memory
from bench.runs.config import RunConfig
from bench.training.convolutions.routing import route_convolutions
from bench.training.feed.batches import Batch, Batches
from bench.training.gradients import Passes
from bench.training.optimizers import MovingAverage, make_optimizers
from bench.training.ranks import Ranks
from bench.training.replay import Replayed, Step
from bench.training.schedule import Schedule
from detectors.model import Figures, Model
from detectors.plugins.adversary import Adversary

MOST_REPLAYED_PIXELS = 2**23  # a larger batch keeps a GPU busy anyway, and its padding would cost memory
LEAST_COMPILED_PIXELS = 2**36  # in the whole run: with fewer, compiling takes longer than it saves


class Trainer:
    def __init__(
        self, model: Model, batches: Batches, schedule: Schedule, config: RunConfig, hardware: Hardware
    ) -> None:
        self.model, self.batches, self.schedule = model.train(), batches, schedule
        self.config, self.hardware, self.ranks = config, hardware, Ranks.join()
        if hardware.device.type == "cpu":
            keep_freed_memory()
        hardware.place(model)
        self.passes = Passes(model, config.settings, hardware, self.ranks)
        plugins = [plugin for _, plugin in model.attached()]
        self.adversary = (
            Adversary(*plugins, betas=(config.settings.beta1, 0.999)) if schedule.ascent else None
        )
        self.descenders = make_optimizers(model, config.settings)
        self.optimizers = self.descenders + ([self.adversary.optimizer] if self.adversary else [])
        self.rate = torch.zeros((), device=hardware.device)  # a tensor, so that a replayed step reads it anew
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = self.rate
        self.average = MovingAverage(model, config.settings.average)
        self.iteration = 0
        self.hasten()

    def hasten(self) -> None:
        """On a GPU, compile a long run and replay small steps. On a CPU, take quicker routes through convolutions."""
        settings, detector = self.config.settings, self.model.detector
        pixels = settings.batch * math.prod(self.batches.sampler.canvas)
        on_gpu = detector.fixed_shapes and self.hardware.device.type == "cuda" and settings.compile != "never"
        worth_it = on_gpu and pixels * self.schedule.iterations >= LEAST_COMPILED_PIXELS
        compiled = worth_it if settings.compile == "auto" else settings.compile == "always"
        self.hardware.prefer(speed=compiled)
        if compiled:
            torch.compiler.reset()
            for stage in ("pyramid", "heads") if detector.fixed_shapes else ("pyramid",):
                setattr(detector, stage, torch.compile(getattr(detector, stage), dynamic=False))
        elif self.hardware.device.type == "cpu":
            route_convolutions(self.model, self.hardware.bfloat16)
        self.replayed = on_gpu and settings.accumulate == 1 and pixels <= MOST_REPLAYED_PIXELS
        self.moves: list[Step] = [self.descend, self.ascend]
        if self.replayed:
            self.moves = [Replayed(move, self.optimizers) for move in self.moves]

    def step(self) -> Figures:
        """Run the next iteration, and give the figures that it measured."""
        stream, number = self.schedule.batch(self.iteration)
        # Seeding every iteration keeps dropout and sampling alike across arms, and after a restart.
        torch.manual_seed(
            int(np.random.SeedSequence([self.config.seed, stream, number]).generate_state(1)[0])
        )
        self.rate.fill_(self.schedule.rate(self.iteration))
        rows, ascending = self.ranks.rows(self.config.settings.batch), self.schedule.ascending(self.iteration)
        figures = self.moves[ascending](
            self.batches.make(stream, number, self.hardware.device, rows, self.replayed)
        )
        if not ascending:
            self.average.update(self.schedule.updates(self.iteration))
        self.iteration += 1
        return figures

    def ascend(self, batch: Batch) -> Figures:
        assert self.adversary
        pooled = self.passes.gathered(self.passes.pooled(batch.images, self.passes.seeds()))
        return {"adversary_correlation": self.adversary.ascend(*pooled)}

    def descend(self, batch: Batch) -> Figures:
        figures = self.passes.backward(batch)
        if clip := self.config.settings.clip:
            torch.nn.utils.clip_grad_norm_(self.model.detector.parameters(), clip, foreach=True)
        for optimizer in self.descenders:
            optimizer.step()
            optimizer.zero_grad()
        return figures

    def state(self) -> dict[str, Tensor]:
        """Everything that `restore` needs to go on as if the run had not stopped."""
        state = self.model.state_dict(prefix="model/") | self.average.model.state_dict(prefix="average/")
        for number, optimizer in enumerate(self.optimizers):
            for place, own in optimizer.state_dict()["state"].items():
                state |= {f"optimizer{number}/{place}/{name}": tensor for name, tensor in own.items()}
        return state | {"iteration": torch.tensor(self.iteration)}

    def restore(self, state: dict[str, Tensor]) -> None:
        def under(prefix: str) -> dict[str, Tensor]:
            return {
                key.removeprefix(prefix): tensor for key, tensor in state.items() if key.startswith(prefix)
            }

        self.model.load_state_dict(under("model/"))
        self.average.model.load_state_dict(under("average/"))
        for number, optimizer in enumerate(self.optimizers):
            weights = [weight for group in optimizer.param_groups for weight in group["params"]]
            for key, tensor in under(f"optimizer{number}/").items():
                place, name = key.split("/")
                weight = weights[int(place)]
                # Fused optimisers need their state laid out in memory as the weight is.
                like = torch.empty_like(weight).copy_(tensor) if tensor.dim() else tensor.to(weight.device)
                optimizer.state[weight][name] = like
        self.iteration = int(state["iteration"])
