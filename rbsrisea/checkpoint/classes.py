"""The only classes that a checkpoint can instantiate.

The names on the left are part of the file format: when a class moves, change only its place.
"""

import functools
import pkgutil
from typing import Any

PLACES = {
    "Event": "_base.events:Event",
    "Labels": "_schema.labels:Labels",
    "Rows": "_schema.rows:Rows",
    "Schema": "_schema.schema:Schema",
    # The loop
    "Alerts": "_loop.alerts:Alerts",
    "Block": "_loop.pages:Block",
    "Clock": "_loop.clock:Clock",
    "Cooldown": "_loop.cooldown:Cooldown",
    "Delays": "_loop.delays:Delays",
    "Hasher": "_loop.ids:Hasher",
    "Loop": "_loop.loop:Loop",
    "Outcomes": "_loop.outcomes:Outcomes",
    "Pages": "_loop.pages:Pages",
    "Queue": "_loop.queue:Queue",
    "RiverModel": "_loop.river:RiverModel",
    "Schedule": "_loop.schedule:Schedule",
    "Shelf": "_loop.slots:Shelf",
    "Slots": "_loop.slots:Slots",
    "Span": "_loop.times:Span",
    "Store": "_loop.store:Store",
    "Watch": "_loop.watch:Watch",
    # RBSRISEA
    "RBSRISEA": "ensemble.model:RBSRISEA",
    "Announcer": "ensemble.concepts.announcer:Announcer",
    "Blend": "ensemble.output._blend:Blend",
    "Boosted": "ensemble.members._boosted:Boosted",
    "Candidate": "ensemble.concepts._state:Candidate",
    "Chunk": "ensemble.concepts._state:Chunk",
    "Concept": "ensemble.concepts.concept:Concept",
    "ConceptState": "ensemble.concepts._state:ConceptState",
    "Ensemble": "ensemble.ensemble:Ensemble",
    "Forest": "ensemble.members._forest:Forest",
    "History": "ensemble._history:History",
    "Memory": "ensemble.concepts._memory:Memory",
    "Output": "ensemble.output._output:Output",
    "Pool": "ensemble.concepts.pool:Pool",
    "Recogniser": "ensemble.concepts.recognition:Recogniser",
    "Sample": "ensemble.members._sample:Sample",
    "Scaler": "ensemble._scaler:Scaler",
    "Settings": "ensemble.ensemble:Settings",
    "Shares": "ensemble.output._shares:Shares",
    "Silence": "ensemble._silence:Silence",
    "State": "ensemble._state:State",
    "Stretches": "ensemble.concepts.stretches:Stretches",
    "Threshold": "ensemble.output.threshold:Threshold",
    "Tracker": "ensemble.concepts._state:Tracker",
    "Trial": "ensemble.concepts.trial:Trial",
    "Wide": "ensemble.members._wide:Wide",
    # The published ensembles
    "OriginalRBSRISEA": "original:OriginalRBSRISEA",
    "PoolMember": "original:PoolMember",
    "LearnCDS": "baselines.cds:LearnCDS",
    "LearnNIE": "baselines.nie:LearnNIE",
    "LearnNSE": "baselines.nse:LearnNSE",
    "MinorityStore": "baselines.minority:MinorityStore",
    "REA": "baselines.rea:REA",
    "Retrained": "baselines.retrained:Retrained",
    "SEA": "baselines.sea:SEA",
    "SERA": "baselines.sera:SERA",
    "SubEnsemble": "baselines.nie:SubEnsemble",
    "UCB": "baselines.ucb:UCB",
    # Members and samplers
    "Bayes": "_estimators.bayes:Bayes",
    "RiverMember": "_estimators.wrapped:RiverMember",
    "SklearnMember": "_estimators.wrapped:SklearnMember",
    "Tree": "_estimators.trees:Tree",
    "ACCSMOTE": "sampling.acc_smote:ACCSMOTE",
    "OVMEDPC": "sampling.ovmedpc:OVMEDPC",
    "RandomBalance": "sampling.random_balance:RandomBalance",
    # Serving
    "Service": "serving.service:Service",
}
_NAMES = {f"rbsrisea.{place}": name for name, place in PLACES.items()}
# These are saved as the service that they hold.
_NAMES |= {
    f"rbsrisea.serving.{place}": "Service"
    for place in ("replica:Replica", "key:Key", "saving:Copy")
}


def name_of(kind: type) -> str | None:
    return _NAMES.get(f"{kind.__module__}:{kind.__qualname__}")


@functools.cache
def class_named(name: str) -> Any:
    if name not in PLACES:
        raise ValueError(f"{name!r} is not a class that a checkpoint may hold")
    return pkgutil.resolve_name(f"rbsrisea.{PLACES[name]}")
