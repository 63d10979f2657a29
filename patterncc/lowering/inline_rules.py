"""Lowers each rule to its own rungs: ALARM rules at their last sample, then votes and verdict."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import count, groupby
from typing import NamedTuple

from patterncc.ir.plant import INT_MAX, Plant
from patterncc.ir.rules import Predicate, Relation, Rule, RuleSet
from patterncc.ir.scan_program import (
    ALWAYS,
    Action,
    Coil,
    Compare,
    Condition,
    If,
    Move,
    Operand,
    Rung,
    Statement,
    Variable,
    VariableKind,
    Word,
    make_and,
    make_increment,
    make_or,
    make_rung,
    negate,
)
from patterncc.lowering.detector import RuleLogic
from patterncc.lowering.features import lower_accumulators
from patterncc.lowering.predicates import PredicateLowering, format_predicate_comment
from patterncc.lowering.scope import Scope
from patterncc.passes.prefix_sharing import PrefixNode, share_prefixes
from patterncc.passes.weight_scaling import get_max_score_magnitude

_MAX_LISTED_RULES = 6  # in the comment of a shared prefix


class _MatchEffect(NamedTuple):
    """What a rule does when it matches."""

    description: str
    actions: list[Action]


def get_alarm_output(scope: Scope, alarm_name: str) -> Variable:
    return scope.declare_bit(f"alarm {alarm_name}", "raised in this cycle")


def lower_rules(scope: Scope, rules: RuleSet) -> RuleLogic:
    """Lower `rules`, which are the result of `run_passes`."""
    features = (predicate.feature for predicate in rules.iterate_predicates())
    on_start, accumulator_rungs = lower_accumulators(scope, features)
    decision_sample = rules.get_decision_sample(scope.plant.sample_count)
    lower_verdict = _lower_decision_list if rules.is_ordered else _lower_voting
    body: list[Statement] = [
        *accumulator_rungs,
        *_lower_alarm_rules(scope, rules),
        make_rung(
            _get_sample_condition(scope, decision_sample),
            Coil(scope.decided),
            comment=f"Decide at sample {decision_sample}",
        ),
        If(make_and(scope.decided, negate(scope.faulty)), tuple(lower_verdict(scope, rules))),
    ]
    outputs: dict[str, Word] = {
        f"Alarm_{name}": get_alarm_output(scope, name) for name in rules.alarm_names
    }
    for alarm in scope.register_map.alarms:
        if alarm.kind == "rule" and alarm.name in rules.alarm_names:
            outputs[f"Raise_{alarm.code}"] = scope.get_raised_bit(alarm.code)
    return RuleLogic(body=body, on_start=on_start, fault_input=scope.faulty, outputs=outputs)


def _get_sample_condition(scope: Scope, sample: int) -> Condition:
    """Return the condition that holds in the scan that takes `sample`."""
    return make_and(scope.sample_taken, Compare(scope.get_register("sample"), Relation.EQ, sample))


def _lower_alarm_rules(scope: Scope, rules: RuleSet) -> Iterator[Rung]:
    codes = {alarm.name: alarm.code for alarm in scope.register_map.alarms if alarm.kind == "rule"}
    rules_by_name: dict[str, list[Rule]] = defaultdict(list)
    for rule in rules.alarms:
        rules_by_name[str(rule.alarm)].append(rule)
    for name, alarm_rules in rules_by_name.items():
        code = codes[name]
        raised = scope.get_raised_bit(code)
        description = f"ALARM {code}, {name}"
        if len(alarm_rules) == 1:
            yield from _lower_alarm_rule(scope, alarm_rules[0], raised, description)
        else:
            match_bits = [
                scope.declare_bit(f"hit {code} {index}") for index in range(len(alarm_rules))
            ]
            for rule, match_bit in zip(alarm_rules, match_bits, strict=True):
                yield from _lower_alarm_rule(scope, rule, match_bit, description)
            yield make_rung(make_or(*match_bits), Coil(raised))
        output = get_alarm_output(scope, name)
        yield make_rung(make_or(make_and(output, negate(scope.start)), raised), Coil(output))


def _lower_alarm_rule(
    scope: Scope, rule: Rule, match_bit: Variable, description: str
) -> list[Rung]:
    sensors = (scope.plant.sensors_by_name[name] for name in rule.sensors)
    is_due = make_and(
        _get_sample_condition(scope, rule.last_sample),
        *(negate(scope.get_fault_bit(sensor)) for sensor in sensors),
    )
    arithmetic, contacts = PredicateLowering(scope).lower_predicates(rule.predicates)
    comment = _format_rule_comment(rule, description, scope.plant)
    rung = Rung(make_and(is_due, *contacts), (Coil(match_bit),), comment, (rule.number,))
    return _prepend_arithmetic(rung, arithmetic, is_due)


def _lower_decision_list(scope: Scope, rules: RuleSet) -> list[Rung]:
    verdict = scope.get_register("verdict")
    get_verdict_code = scope.register_map.get_verdict_code

    def get_effect(rule: Rule) -> _MatchEffect:
        label = rule.votes[0].label
        return _MatchEffect(label, [Move(verdict, get_verdict_code(label))])

    # Consecutive rules of one class can run in any order, so they can share prefixes.
    groups = groupby(reversed(rules.rules), key=lambda rule: rule.votes[0].label)
    trees = [share_prefixes(list(group)) for _, group in groups]
    return [
        make_rung(
            ALWAYS,
            Move(verdict, get_verdict_code(rules.default)),
            comment="A decision list, last rule first: an earlier rule overwrites a later one",
        ),
        *_lower_prefix_trees(scope, trees, get_effect),
    ]


def _lower_voting(scope: Scope, rules: RuleSet) -> list[Rung]:
    score_kind: VariableKind = "long" if get_max_score_magnitude(rules) > INT_MAX else "int"
    voted_labels = {label for rule in rules.rules for label, weight in rule.votes if weight}
    scores = {
        label: scope.declare_variable(f"score of {label}", score_kind)
        for label in rules.classes
        if label in voted_labels
    }
    best_score = scope.declare_variable("best score", score_kind)
    # Simplification merges all rules without predicates into one.
    bias_rule = next((rule for rule in rules.rules if not rule.predicates), None)
    # A match of a rule whose weights are all positive shows in the best score. The other rules
    # count their matches, unless the bias rule always matches.
    counted_rules = set()
    if bias_rule is None:
        counted_rules = {
            rule for rule in rules.rules if any(vote.weight <= 0 for vote in rule.votes)
        }
    match_count = scope.declare_variable(
        "matches", "long" if len(counted_rules) > INT_MAX else "int"
    )

    def get_effect(rule: Rule) -> _MatchEffect:
        actions: list[Action] = [
            make_increment(scores[label], int(weight)) for label, weight in rule.votes if weight
        ]
        if rule in counted_rules:
            actions.append(make_increment(match_count))
        return _MatchEffect(_format_votes(rule), actions)

    biases = dict(bias_rule.votes) if bias_rule else {}
    initializers = [Move(score, int(biases.get(label, 0))) for label, score in scores.items()]
    if counted_rules:
        initializers.append(Move(match_count, 0))
    if bias_rule:
        comment = _format_rule_comment(bias_rule, _format_votes(bias_rule), scope.plant)
        rungs = [Rung(ALWAYS, tuple(initializers), comment, (bias_rule.number,))]
    else:
        rungs = [make_rung(ALWAYS, *initializers, comment="Clear the scores")]

    tree = share_prefixes([rule for rule in rules.rules if rule.predicates])
    rungs += _lower_prefix_trees(scope, [tree], get_effect)
    rungs += _lower_argmax(scope, rules.classes, scores, best_score)
    if bias_rule is None:
        has_no_match = make_and(
            Compare(best_score, Relation.LE, 0),
            Compare(match_count, Relation.EQ, 0) if counted_rules else ALWAYS,
        )
        default_code = scope.register_map.get_verdict_code(rules.default)
        set_default = Move(scope.get_register("verdict"), default_code)
        rungs.append(make_rung(has_no_match, set_default, comment="No rule matched"))
    return rungs


def _lower_argmax(
    scope: Scope, classes: tuple[str, ...], scores: dict[str, Variable], best_score: Variable
) -> Iterator[Rung]:
    """Write the class with the highest score to the verdict. A class not in `scores` has 0."""
    if not classes:
        yield make_rung(ALWAYS, Move(best_score, 0))
    # Of the classes without a score only the first can win, since it wins their tie.
    first_unscored = next((label for label in classes if label not in scores), None)
    candidates = [label for label in classes if label in scores or label == first_unscored]
    for index, label in enumerate(candidates):
        score: Operand = scores.get(label, 0)
        code = scope.register_map.get_verdict_code(label)
        actions = (Move(best_score, score), Move(scope.get_register("verdict"), code))
        if index == 0:
            comment = f"The highest score wins, and the earlier class wins a tie\n{code} = {label}"
            yield Rung(ALWAYS, actions, comment)
        else:
            yield Rung(Compare(best_score, Relation.LT, score), actions, f"{code} = {label}")


def _lower_prefix_trees(
    scope: Scope, trees: list[PrefixNode], get_effect: Callable[[Rule], _MatchEffect]
) -> list[Rung]:
    """Return rungs that apply the effect of each matching rule, tree by tree."""
    nodes = (node for tree in trees for node in tree.iterate_nodes())
    occurrences = (predicate for node in nodes for predicate in node.predicates)
    predicate_lowering = PredicateLowering(scope, occurrences)
    prefix_numbers = count(1)

    def lower_node(node: PrefixNode, parent_condition: Condition) -> Iterator[Rung]:
        arithmetic, contacts = predicate_lowering.lower_predicates(node.predicates)
        condition = child_condition = make_and(parent_condition, *contacts)
        rule_numbers = tuple(rule.number for rule in node.collect_rules())
        actions: list[Action] = []
        comments = []
        if node.children and contacts and not isinstance(condition, Variable):
            child_condition = scope.declare_bit(f"common {next(prefix_numbers)}")
            actions.append(Coil(child_condition))
            comments.append(_format_prefix_comment(node, rule_numbers, scope.plant))
        for rule in node.rules:
            effect = get_effect(rule)
            actions += effect.actions
            comments.append(_format_rule_comment(rule, effect.description, scope.plant))
        rung = Rung(condition, tuple(actions), "\n".join(comments), rule_numbers)
        yield from _prepend_arithmetic(rung, arithmetic, parent_condition)
        for child in node.children:
            yield from lower_node(child, child_condition)

    tree_rungs = [rung for tree in trees for rung in lower_node(tree, ALWAYS)]
    return [*predicate_lowering.shared_rungs, *tree_rungs]


def _prepend_arithmetic(rung: Rung, arithmetic: list[Action], guard: Condition) -> list[Rung]:
    """Return a rung that runs `arithmetic` under `guard`, and `rung`. The comment heads both."""
    if not arithmetic:
        return [rung]
    return [
        Rung(guard, tuple(arithmetic), rung.comment, rung.rule_numbers),
        Rung(rung.condition, rung.actions, "", rung.rule_numbers),
    ]


def _format_rule_comment(rule: Rule, effect: str, plant: Plant) -> str:
    condition = _format_conjunction(rule.predicates, plant) or "always"
    lines = [f"R{rule.number} {effect}: {condition}", rule.format_comment()]
    return "\n".join(filter(None, lines))


def _format_prefix_comment(node: PrefixNode, rule_numbers: tuple[int, ...], plant: Plant) -> str:
    rule_names = [f"R{number}" for number in rule_numbers[:_MAX_LISTED_RULES]]
    if len(rule_numbers) > _MAX_LISTED_RULES:
        rule_names.append("...")
    return f"Common to {', '.join(rule_names)}: {_format_conjunction(node.predicates, plant)}"


def _format_conjunction(predicates: Iterable[Predicate], plant: Plant) -> str:
    return " AND ".join(format_predicate_comment(predicate, plant) for predicate in predicates)


def _format_votes(rule: Rule) -> str:
    return ", ".join(f"{label} {int(weight):+}" for label, weight in rule.votes)
