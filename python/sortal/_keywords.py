"""Generated from the library's options; run `scripts/keywords` after changing those."""

from typing import Literal, TypedDict

from ._values import Name, Names, Numbers, Settings, Shares


class General(TypedDict, total=False):
    quiet: bool
    threads: int | None
    seed: int
    no_cache: bool


class Format(TypedDict, total=False):
    no_header: bool
    decimal: Literal["point", "comma"]
    dates: Literal["day-first", "month-first", "year-first"]
    encoding: str
    sheet: str


class Target(TypedDict, total=False):
    target: Name


class Roles(TypedDict, total=False):
    classes: Names
    label_separator: str
    weight: Name
    group: Name


class Order(TypedDict, total=False):
    time: Name
    split: Literal["auto", "random"]


class Columns(TypedDict, total=False):
    ignore: Names
    keep: Names
    categories: Names


class Naming(TypedDict, total=False):
    id: Name


class Features(TypedDict, total=False):
    features: Names
    dtype: Literal["auto", "f32", "int8"]


class Hardware(TypedDict, total=False):
    device: Literal["cpu", "gpu"]


class Calibrating(TypedDict, total=False):
    calibration: Literal["auto", "none", "temperature", "platt", "beta", "vector", "matrix", "isotonic"]


class Training(TypedDict, total=False):
    model: str
    set: Settings
    class_weight: Literal["balanced"]
    multiclass: Literal["native", "ovr", "ovo"]
    loss: Literal["focal"]
    pca: int
    whiten: bool
    lda: int
    effort: Literal["quick", "normal", "best"]
    time_limit: float
    augment: Names
    epochs: int
    adversarial: float
    test_size: float
    no_examples: bool
    calibration: Literal["auto", "none", "temperature", "platt", "beta", "vector", "matrix", "isotonic"]
    features: Names
    dtype: Literal["auto", "f32", "int8"]


class Decisions(TypedDict, total=False):
    abstain_cost: float
    max_error: float
    positive: Name
    threshold: float
    min_recall: float
    min_precision: float
    coverage: float
    unfamiliar_rate: float
    priors: Shares


class Ordeal(TypedDict, total=False):
    only: Names
    epsilon: Numbers
    norm: Literal["linf", "l2"]
    limit: int


class Scoring(TypedDict, total=False):
    unseen: bool


class Explaining(TypedDict, total=False):
    limit: int


class Revising(TypedDict, total=False):
    reset: bool


class Address(TypedDict, total=False):
    port: int
    host: str
    allow_host: Names


class Limits(TypedDict, total=False):
    max_body: int
    max_queue: int
