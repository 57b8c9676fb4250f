"""A study's design and its link format: ``play#trials=…&scenes=v1.PAYLOAD,v1.PAYLOAD``."""

from typing import Annotated, Self
from urllib.parse import parse_qsl

from pydantic import Field, model_validator

from dashboard.server.request_limits import estimate_max_dataset_count
from geometry import InputError, Scene, to_link
from geometry.base.record import Record
from geometry.experiment import Trials, make_trials
from geometry.experiment.trials import extract_compared_pair, validate_experiment_scenes
from geometry.scene.links import from_link

PRACTICE_TRIAL_COUNT = 4
MAX_TRIALS = 1_000
MAX_DOTS = 100_000  # summed over all trials, which the browser receives at once
MAX_SEED = 2**32 - 1
_MAX_SCENES = 4

Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]


class Study(Record):
    trials: Annotated[int, Field(ge=1, le=MAX_TRIALS)]
    feedback: bool
    seed: Seed | None = None  # if None, each participant gets different trials
    scenes: Annotated[tuple[Scene, ...], Field(min_length=1, max_length=_MAX_SCENES)]

    @model_validator(mode="after")
    def _validate_playable(self) -> Self:
        validate_experiment_scenes(self.scenes)
        if (self.trials + PRACTICE_TRIAL_COUNT) * max(
            scene.total_n for scene in self.scenes
        ) > MAX_DOTS:
            raise InputError(
                f"each trial shows N dots, and trials × N is limited to {MAX_DOTS:,}; lower one "
                "of them"
            )
        if self.trials > min(estimate_max_dataset_count(scene, 3) for scene in self.scenes):
            raise InputError("these shapes are too intricate for so many trials")
        return self

    @property
    def fragment(self) -> str:
        # Strip the author's notes and data, which participants must not receive.
        payloads = ",".join(
            to_link(extract_compared_pair(scene).strip_to_problem(), "")[1:]
            for scene in self.scenes
        )
        seed = "" if self.seed is None else f"&seed={self.seed}"
        settings = f"trials={self.trials}&feedback={self.feedback:d}{seed}"
        return f"#{settings}&count={len(self.scenes)}&scenes={payloads}"

    @classmethod
    def from_fragment(cls, fragment: str) -> Self:
        fields = dict(parse_qsl(fragment.removeprefix("#")[:2_000_000]))
        payloads = fields.pop("scenes", "").split(",")[: _MAX_SCENES + 1]
        if fields.pop("count", "") != str(len(payloads)):
            raise InputError(
                "this link is cut short or holds no study: copy it again, to its very end"
            )
        return cls.parse(fields | {"scenes": [from_link(payload) for payload in payloads]})

    def generate_trials(self, participant_seed: int) -> tuple[Trials, Trials]:
        """Return one participant's practice trials and main trials.

        Parameters
        ----------
        participant_seed : int
            The random seed, used only if the study has no `seed`.

        Returns
        -------
        practice, main : Trials
        """
        seed = participant_seed if self.seed is None else self.seed
        practice = make_trials(self.scenes, PRACTICE_TRIAL_COUNT, seed + 2**32, dots=True)
        return practice, make_trials(self.scenes, self.trials, seed, dots=True)
