"""Every tuned number, in one place.

Python and the kernels read them as they run, so `with tuned(easy=1.0): …` tries another value
without compiling. They are no part of a model or its checkpoint. Limits of size stand beside the
arrays that they bound. A `…_kept` is the share left after 100 rows, unless noted.
"""

import contextlib
from collections.abc import Iterator

from rbsrisea._native.entry import as_global
from rbsrisea._native.struct import Struct, scalar


class Tuning(Struct):
    # The loop
    patience: float = scalar(0.7)  # the quantile of delays past which a row holds none up
    alert_refit: int = scalar(50)  # rows between fits of the cut
    alerts_watched: float = scalar(20.0)  # a rate's cut is fitted on rows that hold so many
    payback: float = scalar(1000.0)  # rows over which too many or too few alerts are made up for
    rhythm_kept: float = scalar(0.7)  # from one period of a budget to the next
    rhythm_prior: float = scalar(0.3)  # periods of an even rhythm that are taken as seen
    budget_urgency: float = scalar(1.0)
    value_urgency: float = scalar(0.7)  # less, since a saved alert may catch a far larger value

    # Overdue rows
    least_contrast: float = scalar(0.25)  # between the classes' chances of silence, for it to teach
    silence_tail: float = scalar(3.0)  # labels still to come, for each one at the oldest ages

    # Entity history. The spans are in rows.
    entity_values: int = scalar(30)  # distinct values that make a category an entity
    short_span: float = scalar(200.0)
    middle_span: float = scalar(5000.0)
    long_span: float = scalar(100000.0)
    burst_span: float = scalar(1000.0)
    habit_span: float = scalar(30000.0)
    last_labels_rate: float = scalar(0.3)
    rate_prior: float = scalar(1.0)  # rare labels that an entity is taken to have had
    norm_rows: float = scalar(30.0)  # that an entity's own mean remembers
    stream_rows: float = scalar(20.0)  # that the whole stream's mean does
    max_norm_pairs: int = scalar(24)  # of an entity and a number

    # A concept's members
    n_active: int = scalar(3)  # concepts that can vote at once
    n_trees: int = scalar(20)
    n_estimators: int = scalar(5)  # copies of a user's model
    tree_batch: int = scalar(5)  # trees wait until this many are due, as they share a table
    draw_size: int = scalar(750)
    even_share: float = scalar(0.6)  # of a draw is split evenly, and the rest at random
    class_synthetic: int = scalar(20)  # SMOTE's rows for one class
    smallest_split: int = scalar(3)
    parent_pull: float = scalar(1.0)  # rows' worth of the parent's vote in a node
    linear_steps: int = scalar(140)  # for each chunk
    linear_rate: float = scalar(2.0)
    linear_decay: float = scalar(2e-5)  # the L2 penalty, per step
    distrust: float = scalar(0.01)  # a label that is less likely than this pulls less
    plenty: float = scalar(0.15)  # of a memory; a class with more rows …
    easy: float = scalar(0.1)  # … takes one that its concept got right with this chance

    # The stream's members
    recent_rate: float = scalar(1.7)
    recent_kept: float = scalar(0.8)
    wide_rate: float = scalar(0.22)
    wide_id_rate: float = scalar(0.25)
    wide_ridge: float = scalar(1.0)
    boosted_rate: float = scalar(0.15)
    l2_regularization: float = scalar(5.0)
    min_hessian_to_split: float = scalar(1.0)  # the least curvature in a leaf
    boosted_start: int = scalar(150)  # rows
    rows_per_label: float = scalar(300.0)  # of the sample that boosting passes over for each label
    least_interval: float = scalar(5.0)  # labels between trees
    split_share: float = scalar(0.16)  # of the sample chooses a tree's splits
    least_split_rows: int = scalar(450)
    least_gain: float = scalar(8.0)  # of a split
    source_kept: float = scalar(0.8)  # of a source's gain, each time that it is tried
    source_floor: float = scalar(0.3)  # so that one without gain is still tried
    full_weight: float = scalar(0.7)  # in the blend, below which trees are grown more slowly, …
    least_pace: float = scalar(0.15)  # … down to this share of the full pace
    first_search: int = scalar(1000)  # labels, before features of its own are tried
    sample_span: float = scalar(200000.0)  # rows over which a sampled row's weight fades

    # Which concept is running
    noise: float = scalar(0.01)  # the chance of a wrong label, which bounds what a row can prove
    full_pace: float = scalar(0.2)  # the labels' Gini impurity below which evidence is slower
    slowest_pace: float = scalar(0.03)
    active_share: float = scalar(0.0012)  # the weight that an active concept regains each row
    novel_share: float = scalar(0.001)  # the same for the two candidates that stand for none
    surprise: float = scalar(0.3)  # a label less likely than this is shown to dormant concepts
    waking_odds: float = scalar(2.5)  # how much better one must explain it to become active
    dormant_weight: float = scalar(0.002)
    scans_per_row: float = scalar(0.1)  # bounds the cost of G, however large it is
    switch_cost: float = scalar(7.0)  # in log-likelihood, to go to a stored concept
    novel_cost: float = scalar(5.5)  # to leave them all
    wariness: float = scalar(2.0)  # more for each trial since the last announcement, …
    most_wariness: float = scalar(20.0)  # … up to this
    handicap: float = scalar(0.014)  # for each row outside them
    first_training: int = scalar(6)  # rows; a young concept doesn't wait for whole chunks, …
    growth: float = scalar(0.2)  # … but trains each time that its rows have grown by this share
    young: int = scalar(200)  # rows before a concept's mistakes can found another
    proof: float = scalar(9.0)  # the lead that a concept on trial needs over each stored one
    defeat: float = scalar(20.0)  # the lead over it that ends its trial at once
    shortest_trial: int = scalar(100)
    longest_trial: int = scalar(600)
    alike: float = scalar(0.1)  # concepts whose balanced probabilities differ less are merged
    announced_gain: float = scalar(8.0)  # in log-likelihood, over the concept last announced, …
    announced_share: float = scalar(0.2)  # … beyond this share of the loss under that one
    late_announced_share: float = scalar(0.5)
    announced_weight: float = scalar(0.5)  # the least that concepts count for in that test
    announced_errors: float = scalar(2.0)  # standard errors that a feature's effect must move by
    shortest_return: int = scalar(50)  # rows that a concept holds before it is announced

    # Recall from the inputs
    short_delay: int = scalar(20)  # rows past which the latest labels say little of a row
    stretch_sharpness: float = scalar(8.0)  # a stretch ends this near to a length seen before, …
    random_end_weight: float = scalar(0.5)  # … or, with this weight, at any time
    fingerprint_rows: float = scalar(3000.0)
    cue_switch: float = scalar(0.001)
    cue_temper: float = scalar(0.7)
    trust_prior: float = scalar(100.0)  # wrong votes that are taken as seen
    trust_kept: float = scalar(0.97)

    # The output
    prior_kept: float = scalar(0.8)
    shares_kept: float = scalar(0.996)
    prior_rows: float = scalar(400.0)  # the long-run shares count as this many recent rows
    rarest: float = scalar(0.0015)  # "balanced" weighs no class as rarer, …
    benefit: float = scalar(6.0)  # … and adds these rows to each, or a hint would be an alarm
    swing_rows: float = scalar(100.0)  # over which "balanced" follows the classes' shares, …
    swing_proof: float = scalar(1.5)  # … as far as they are off by more than this many variances
    swing_prior: float = scalar(3.0)  # rows of each class, which damp that
    grace: int = scalar(8)  # rows without a label before the latest ones begin to fade
    trees_weight: float = scalar(1.0)
    linear_weight: float = scalar(0.5)
    concept_ridge: float = scalar(4.0)
    concept_kept: float = scalar(0.97)  # after some ten surprising labels
    leader_weight: float = scalar(0.85)
    other_weight: float = scalar(0.9)
    boosted_weight: float = scalar(0.15)
    oddness_weight: float = scalar(0.1)
    run_weight: float = scalar(0.6)
    late_leader_weight: float = scalar(0.03)
    late_other_weight: float = scalar(0.03)
    late_wide_weight: float = scalar(0.25)
    late_boosted_weight: float = scalar(0.78)
    late_level_weight: float = scalar(-1.0)
    level_delay: float = scalar(300.0)  # rows of delay at which half of a swing is taken back
    output_ridge: float = scalar(12.0)  # and one more for each row of delay, …
    most_output_ridge: float = scalar(800.0)  # … since a burst of late labels is soon out of date
    intercept_ridge: float = scalar(400.0)
    output_kept: float = scalar(0.995)  # likewise
    base_doubt: float = scalar(0.01)  # the variance of the weights that correct a base score, …
    base_drift: float = scalar(3e-5)  # … what it regains with the labels' variance, …
    base_burst: float = scalar(10.0)  # … and how much of that a burst lasts
    base_level_doubt: float = scalar(0.3)  # the variance of its intercept
    base_proof: float = scalar(4.0)  # standard errors at which most of the correction is made
    half_late: float = scalar(30.0)  # rows of delay at which the two sets of weights count alike
    clear_lead: float = scalar(6.5)  # in log-odds, by which a stored concept takes over a table
    mature_rows: float = scalar(150.0)  # after which a concept on trial does
    muted: int = scalar(0)  # a bit for each input of the blend that an ablation silences


TUNING = as_global(Tuning())


@contextlib.contextmanager
def tuned(**changes: float) -> Iterator[None]:
    """Change some of the numbers for a while, for every model in this process."""
    before = {name: getattr(TUNING, name) for name in changes}
    TUNING.update(**changes)
    try:
        yield
    finally:
        TUNING.update(**before)
