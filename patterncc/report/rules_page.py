"""Renders the report of a rule set: its scores, each class's curves and rules, and the program."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from patterncc.evaluation.rule_statistics import RuleScore, get_target_class, score_rules
from patterncc.ir.cycles import BoolArray
from patterncc.ir.features import describe_sample_time
from patterncc.ir.interpreter import evaluate_rules
from patterncc.ir.plant import Plant
from patterncc.ir.rules import Rule, RuleSet
from patterncc.mining.experiments import EvaluationSet, ModelEvaluation
from patterncc.report.charts import Chart
from patterncc.report.descriptions import describe_predicate, describe_rule_effect
from patterncc.report.program_section import ProgramSection
from patterncc.report.rendering import render_report_template
from patterncc.report.rule_charts import RuleChartBuilder
from patterncc.report.score_section import (
    build_accuracy_charts,
    build_confusion_grid,
    build_roc_chart,
    find_perfect_classes,
)

# With more rules than this, a third as many are listed: those with the most support in each class.
MAX_LISTED_RULES = 300
_MAX_MARKERS = 60  # the predicates that are drawn on the curves of one class
_FINGERPRINT_LENGTH = 16

type _RuleAndScore = tuple[Rule, RuleScore | None]


@dataclass(frozen=True)
class RulesPageContent:
    title: str
    rules: RuleSet
    plant: Plant | None = None
    evaluation_set: EvaluationSet | None = None  # the cycles to draw
    evaluation: ModelEvaluation | None = None
    program: ProgramSection | None = None
    notes: tuple[str, ...] = ()


class RuleTableRow(NamedTuple):
    rule: Rule
    predicates: list[tuple[str, Chart | None]]  # a description and a box plot
    effect: str
    score: RuleScore | None


class ClassSection(NamedTuple):
    label: str
    description: str
    background_label: str  # names the cycles of the grey band
    charts: list[Chart]
    rows: list[RuleTableRow]
    omitted_count: int


class _SectionKey(NamedTuple):
    label: str  # the name of a class or of an alarm
    is_alarm: bool


def render_rules_page(content: RulesPageContent) -> str:
    rules = content.rules
    evaluation = content.evaluation
    digest = hashlib.sha256(rules.format_source().encode()).hexdigest()
    return render_report_template(
        "rules",
        title=content.title,
        rules=rules,
        evaluation_set=content.evaluation_set,
        evaluation=evaluation,
        program=content.program,
        notes=content.notes,
        decision_time=_describe_decision_time(content),
        fingerprint=digest[:_FINGERPRINT_LENGTH],
        confusion_grid=build_confusion_grid(evaluation.scores) if evaluation else None,
        roc_chart=build_roc_chart(evaluation.scores) if evaluation else None,
        perfect_classes=find_perfect_classes(evaluation.scores) if evaluation else [],
        accuracy_charts=build_accuracy_charts(evaluation, content.plant) if evaluation else [],
        sections=_build_sections(content),
        unconditional_rules=[
            (rule, describe_rule_effect(rule, rules.is_ordered))
            for rule in rules.rules
            if not rule.predicates
        ],
    )


def _describe_decision_time(content: RulesPageContent) -> str | None:
    plant = content.plant
    sample = content.evaluation.decision_sample if content.evaluation else content.rules.decide_at
    if not sample and plant and plant.sample_count > 1:
        sample = plant.sample_count
    return describe_sample_time(sample, plant) if sample else None


def _build_sections(content: RulesPageContent) -> list[ClassSection]:
    """Return a section for each class that has rules or cycles, then one for each alarm."""
    all_rules = (*content.rules.rules, *content.rules.alarms)
    rules_by_section: dict[_SectionKey, list[_RuleAndScore]] = defaultdict(list)
    scores: Sequence[RuleScore | None] = [None] * len(all_rules)
    chart_builder = None
    if evaluation_set := content.evaluation_set:
        scores = _get_rule_scores(content, evaluation_set)
        sensors = frozenset(sensor for rule in all_rules for sensor in rule.sensors)
        chart_builder = RuleChartBuilder(evaluation_set.cycles, content.plant, sensors)
        truth = evaluation_set.ground_truth
        for class_index in np.unique(truth.labels):
            rules_by_section[_SectionKey(truth.classes[class_index], is_alarm=False)] = []
    for rule, score in zip(all_rules, scores, strict=True):
        is_alarm = rule.alarm is not None
        if rule.predicates or is_alarm:
            rules_by_section[_SectionKey(get_target_class(rule), is_alarm)].append((rule, score))
    max_row_count = MAX_LISTED_RULES
    if len(all_rules) > MAX_LISTED_RULES:
        max_row_count = max(1, MAX_LISTED_RULES // 3 // len(rules_by_section))
    return [
        _build_section(content, chart_builder, key, scored_rules, max_row_count)
        for key, scored_rules in rules_by_section.items()
    ]


def _get_rule_scores(
    content: RulesPageContent, evaluation_set: EvaluationSet
) -> Sequence[RuleScore]:
    """Return the evaluation's rule scores if it has any, or else those on `evaluation_set`."""
    if content.evaluation and content.evaluation.rule_scores:
        return content.evaluation.rule_scores
    result = evaluate_rules(
        content.rules,
        evaluation_set.cycles,
        content.plant,
        ignore_faults=evaluation_set.ignore_sensor_faults,
    )
    return score_rules(result, evaluation_set.ground_truth)


def _build_section(
    content: RulesPageContent,
    chart_builder: RuleChartBuilder | None,
    key: _SectionKey,
    scored_rules: list[_RuleAndScore],
    max_row_count: int,
) -> ClassSection:
    plant = content.plant
    listed = sorted(scored_rules, key=_get_support_count, reverse=True)[:max_row_count]
    foreground, background, background_label = _select_section_cycles(content.evaluation_set, key)

    def build_row(rule: Rule, score: RuleScore | None) -> RuleTableRow:
        predicates = []
        for predicate in rule.predicates:
            box_plot = (
                chart_builder.build_box_plot(predicate, foreground) if chart_builder else None
            )
            predicates.append((describe_predicate(predicate, plant), box_plot))
        effect = describe_rule_effect(rule, content.rules.is_ordered)
        return RuleTableRow(rule, predicates, effect, score)

    rows = [build_row(rule, score) for rule, score in listed]
    rows.sort(key=lambda row: row.rule.number)
    charts = []
    if chart_builder:
        marker_counts = np.cumsum([len(rule.predicates) for rule, _ in listed])
        charted_count = max(1, int(marker_counts.searchsorted(_MAX_MARKERS, "right")))
        charted_rules = [rule for rule, _ in listed[:charted_count]]
        charts = chart_builder.build_sensor_charts(foreground, background, charted_rules)
    faults = plant.faults if plant else ()
    return ClassSection(
        label=f"Alarm: {key.label}" if key.is_alarm else key.label,
        description=next((fault.description for fault in faults if fault.name == key.label), ""),
        background_label=background_label,
        charts=charts,
        rows=rows,
        omitted_count=len(scored_rules) - len(rows),
    )


def _get_support_count(scored_rule: _RuleAndScore) -> int:
    _, score = scored_rule
    return score.support.hit_count if score else 0


def _select_section_cycles(
    evaluation_set: EvaluationSet | None, key: _SectionKey
) -> tuple[BoolArray, BoolArray, str]:
    """Return the masks of a section's foreground and background cycles, and the latter's label."""
    if evaluation_set is None:
        return np.empty(0, np.bool_), np.empty(0, np.bool_), ""
    truth = evaluation_set.ground_truth
    is_normal = truth.normal_class_mask[truth.labels]
    foreground = ~is_normal if key.is_alarm else truth.labels == truth.classes.index(key.label)
    if is_normal.any() and not (foreground & is_normal).any():
        return foreground, is_normal, "normal cycles"
    return foreground, ~foreground, "all other cycles"
