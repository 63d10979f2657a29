"""Raises, latches and clears alarms, and drives the horn, the lamps and the healthy contact."""

from collections.abc import Iterable, Iterator

from patterncc.abi.register_map import (
    BANK_VERSION_OFFSET,
    MAX_CYCLE_NUMBER,
    VALID_MARKER,
    Command,
    Status,
)
from patterncc.ir.alarms import (
    AGE_LOST,
    DRAIN_BLOCKED,
    FLAGS_PER_WORD,
    MEMORY_LOST,
    NO_SETTINGS,
    NOT_JUDGED,
    OVERDUE,
    RULE_SLOT_COUNT,
    SENSOR_FAULT,
    Alarm,
)
from patterncc.ir.plant import INT_MAX, Fault
from patterncc.ir.rules import Relation
from patterncc.ir.scan_program import (
    ALWAYS,
    FIRST_SCAN,
    NEVER,
    Action,
    ArrayElement,
    Coil,
    Compare,
    Compute,
    Condition,
    Copy,
    FlagWord,
    Move,
    Pack,
    Pulse,
    Rung,
    Section,
    Unpack,
    Variable,
    Word,
    make_and,
    make_increment,
    make_or,
    make_rung,
    negate,
)
from patterncc.lowering.scope import Scope

_BUTTON_COMMANDS = frozendict(acknowledge=Command.ACKNOWLEDGE, reset=Command.RESET)


def lower_alarms(
    scope: Scope, has_recipe: bool, overdue_timeout: int, drain_blocked: Condition
) -> Section:
    """Lower every alarm. `overdue_timeout` is in seconds, and 0 disables that alarm."""
    marker = scope.get_register("age_mark")
    has_settings = scope.register_map.bank_words > 0
    memory_lost = NEVER if has_settings else Compare(marker, Relation.NE, VALID_MARKER)
    body: list[Rung] = []
    if scope.plant.sensors:
        body += _lower_class_alarms(scope)
        body += _lower_cycle_alarms(scope, overdue_timeout)
    if overdue_timeout:
        body += _lower_overdue_alarm(scope, has_recipe, overdue_timeout)
    system_conditions = (
        (NO_SETTINGS, negate(scope.loaded) if has_settings else NEVER),
        (AGE_LOST, negate(scope.age_known) if has_recipe else NEVER),
        (MEMORY_LOST, memory_lost),
        (DRAIN_BLOCKED, drain_blocked),
    )
    for fault, condition in system_conditions:
        if condition != NEVER:
            body.append(_make_alarm_rung(scope, _get_system_alarm(scope, fault), condition))
    body += _lower_buttons(scope)
    body += _lower_latches(scope)
    body.append(
        make_rung(
            memory_lost,
            Move(marker, VALID_MARKER),
            comment="The alarm is latched: mark the memory valid",
        )
    )
    body += _lower_annunciators(scope)
    return Section("Alarms", tuple(body))


def get_button_condition(scope: Scope, button_name: str) -> Condition:
    """Return the rising edge of the "acknowledge" or "reset" button, or its Modbus command."""
    edge: Condition = NEVER
    if scope.plant.alarms.button_addresses[button_name]:
        edge = make_and(_get_button_edge(scope, button_name), negate(FIRST_SCAN))
    return make_or(edge, scope.get_command_bit(_BUTTON_COMMANDS[button_name]))


def lower_latch_test(scope: Scope, name: str, alarms: Iterable[Alarm]) -> tuple[Rung, Condition]:
    """Return a rung to run first, and then the condition that any of `alarms` is latched."""
    masks = _compute_masks(scope, alarms)
    latched = scope.get_register("latched")
    masked = scope.declare_variable(f"latched {name}", "int", len(masks))
    word_indices = [index for index, mask in enumerate(masks) if mask]
    apply_masks = (
        Compute(masked[index], latched[index], "AND", masks[index]) for index in word_indices
    )
    is_latched = make_or(*(Compare(masked[index], Relation.NE, 0) for index in word_indices))
    return make_rung(ALWAYS, *apply_masks), is_latched


def _lower_class_alarms(scope: Scope) -> Iterator[Rung]:
    alarms = scope.register_map.alarms
    confirmed_alarms = [alarm for alarm in alarms if alarm.fault.confirm[1] > 1]
    for alarm in alarms:
        if alarm.kind != "class":
            continue
        class_code = scope.register_map.get_verdict_code(alarm.name)
        is_class = Compare(scope.get_register("verdict"), Relation.EQ, class_code)
        if alarm in confirmed_alarms:
            history = scope.get_register("recent")[confirmed_alarms.index(alarm)]
            yield from _lower_confirmation(scope, alarm, is_class, history)
        else:
            yield _make_alarm_rung(scope, alarm, make_and(scope.decided, is_class))


def _lower_confirmation(
    scope: Scope, alarm: Alarm, is_class: Condition, history: Word
) -> Iterator[Rung]:
    """Raise `alarm` on N of M cycles. `history` is a shift register, with the newest bit lowest."""
    required_count, cycle_count = alarm.fault.confirm
    has_verdict = make_and(scope.decided, negate(scope.faulty), negate(scope.bench))
    hit_count = scope.declare_variable("recent hits", "int")
    bits = tuple(scope.declare_bit(f"recent {alarm.code} {age}") for age in range(cycle_count))
    flags = FlagWord(scope.declare_variable(f"recent {alarm.code}", "int", area="flags"), bits)
    yield make_rung(
        has_verdict,
        Compute(history, history, "AND", 2 ** (cycle_count - 1) - 1),
        make_increment(history, history),  # shift left
        comment=f"{alarm.name}: {required_count} of {cycle_count} cycles",
    )
    yield make_rung(make_and(has_verdict, is_class), make_increment(history))
    yield make_rung(ALWAYS, Move(flags.word, history), Unpack(flags), Move(hit_count, 0))
    for bit in bits:
        yield make_rung(bit, make_increment(hit_count))
    is_confirmed = Compare(hit_count, Relation.GE, required_count)
    yield _make_alarm_rung(scope, alarm, make_and(has_verdict, is_class, is_confirmed))


def _lower_cycle_alarms(scope: Scope, overdue_timeout: int) -> Iterator[Rung]:
    """Raise the "sensor fault" and "not judged" alarms, and count the cycles."""
    cycle_number = scope.get_register("cycles")
    unjudged_count = scope.get_register("unjudged")
    not_judged = _get_system_alarm(scope, NOT_JUDGED)
    sensor_fault = _get_system_alarm(scope, SENSOR_FAULT)
    yield _make_alarm_rung(scope, sensor_fault, make_and(scope.sample_taken, scope.faulty))

    ends_unjudged = make_or(make_and(scope.decided, scope.faulty), scope.start)
    is_at_limit = Compare(unjudged_count, Relation.GE, scope.plant.alarms.not_judged_limit)
    yield _make_alarm_rung(scope, not_judged, make_and(ends_unjudged, is_at_limit))
    has_verdict = make_and(scope.decided, negate(scope.faulty))
    yield make_rung(
        make_or(has_verdict, scope.get_raised_bit(not_judged.code)), Move(unjudged_count, 0)
    )

    on_start: list[Action] = [
        make_increment(unjudged_count),
        Compute(cycle_number, cycle_number, "AND", MAX_CYCLE_NUMBER - 1),
        make_increment(cycle_number),
        *(Move(word, 0) for word in _list_alarm_words(scope, "seen")),
    ]
    if overdue_timeout:
        on_start.append(Move(scope.get_register("quiet"), 0))
    yield make_rung(scope.start, *on_start, comment="Count the cycle")


def _lower_overdue_alarm(scope: Scope, has_recipe: bool, timeout: int) -> Iterator[Rung]:
    idle_seconds = scope.get_register("quiet")
    alarm = _get_system_alarm(scope, OVERDUE)
    if has_recipe:
        yield make_rung(negate(scope.growing), Move(idle_seconds, 0))
    yield _make_alarm_rung(scope, alarm, Compare(idle_seconds, Relation.GT, timeout))
    should_count = make_and(scope.second_pulse, negate(scope.get_raised_bit(alarm.code)))
    yield make_rung(should_count, make_increment(idle_seconds))


def _lower_buttons(scope: Scope) -> Iterator[Rung]:
    for name, address in scope.plant.alarms.button_addresses.items():
        if address:
            button = scope.get_port(f"alarms.{name}", f"{name} alarms")
            yield make_rung(button, Pulse(_get_button_edge(scope, name)))
    word_pairs = _pair_latched_with_acknowledged(scope)
    yield make_rung(
        get_button_condition(scope, "acknowledge"),
        *(Move(acknowledged, latched) for latched, acknowledged in word_pairs),
        comment="Acknowledge",
    )
    yield make_rung(
        get_button_condition(scope, "reset"),
        *(Compute(latched, latched, "XOR", acknowledged) for latched, acknowledged in word_pairs),
        *(Move(acknowledged, 0) for _, acknowledged in word_pairs),
        comment="Reset the acknowledged alarms",
    )


def _lower_latches(scope: Scope) -> Iterator[Rung]:
    yield make_rung(ALWAYS, *_pack_raised_bits(scope))

    shadow_alarms = [alarm for alarm in scope.register_map.alarms if alarm.fault.is_shadow]
    unmasked_words: list[Word] = []
    for index, shadow_mask in enumerate(_compute_masks(scope, shadow_alarms)):
        raised_word = scope.get_raised_word(index)
        if shadow_mask:
            unmasked_word = scope.declare_variable(f"ringing {index}", "int")
            yield make_rung(
                ALWAYS, Compute(unmasked_word, raised_word, "AND", INT_MAX - shadow_mask)
            )
            unmasked_words.append(unmasked_word)
        else:
            unmasked_words.append(raised_word)

    yield make_rung(
        _get_all_clear_condition(scope),
        *_record_first_alarm(scope, unmasked_words),
        comment="Record the first-out data until an alarm latches",
    )
    word_pairs = zip(_list_alarm_words(scope, "latched"), unmasked_words, strict=True)
    set_latches = (Compute(latched, latched, "OR", raised) for latched, raised in word_pairs)
    yield make_rung(negate(scope.bench), *set_latches, comment="Latch")

    for index, alarm in enumerate(shadow_alarms):
        counter = scope.get_register("counts")[index]
        is_unsaturated = Compare(counter, Relation.LT, INT_MAX)
        should_count = make_and(
            scope.get_raised_bit(alarm.code), negate(scope.bench), is_unsaturated
        )
        yield make_rung(
            should_count, make_increment(counter), comment=f"Shadow count of {alarm.name}"
        )
    if scope.plant.sensors:
        accumulate_raised = (
            Compute(word, word, "OR", scope.get_raised_word(index))
            for index, word in enumerate(_list_alarm_words(scope, "seen"))
        )
        yield make_rung(ALWAYS, *accumulate_raised)


def _pack_raised_bits(scope: Scope) -> Iterator[Action]:
    """Pack the raised bits into words. A table engine writes its bits as a word, so unpack it."""
    register_map = scope.register_map
    used_codes = {alarm.code for alarm in register_map.alarms}
    for index in range(register_map.alarm_words):
        codes = range(index * FLAGS_PER_WORD + 1, (index + 1) * FLAGS_PER_WORD + 1)
        bits = tuple(scope.get_raised_bit(code) if code in used_codes else None for code in codes)
        if register_map.table_mode and scope.plant.sensors and index == 0:
            yield Unpack(FlagWord(scope.get_raised_word(index), bits[:RULE_SLOT_COUNT]))
        yield Pack(FlagWord(scope.get_raised_word(index), bits))


def _record_first_alarm(scope: Scope, raised_words: list[Word]) -> Iterator[Action]:
    """Save the first-out evidence: `raised_words`, the settings version and the samples."""
    get_register = scope.get_register
    yield from map(Move, _list_alarm_words(scope, "first"), raised_words, strict=True)
    if scope.register_map.bank_words:
        yield Move(get_register("first_version"), get_register("live")[BANK_VERSION_OFFSET])
    if scope.plant.sensors:
        word_count = scope.register_map.history_words
        yield Move(get_register("first_sample"), get_register("sample"))
        yield Copy(get_register("first_history")[0], get_register("history")[0], word_count)


def _lower_annunciators(scope: Scope) -> Iterator[Rung]:
    config = scope.plant.alarms
    healthy = scope.get_status_bit(Status.HEALTHY)
    is_healthy = make_and(_get_all_clear_condition(scope), negate(scope.bench))
    yield make_rung(
        is_healthy, Coil(healthy), comment="Healthy: no alarm is latched, and bench mode is off"
    )
    if config.healthy:
        yield make_rung(healthy, Coil(scope.get_port("alarms.healthy", "healthy contact")))
    if config.horn:
        has_unacknowledged = (
            Compare(latched, Relation.NE, acknowledged)
            for latched, acknowledged in _pair_latched_with_acknowledged(scope)
        )
        yield make_rung(
            make_or(*has_unacknowledged),
            Coil(scope.get_port("alarms.horn", "horn")),
            comment="On until every alarm is acknowledged",
        )
    for index in range(len(config.lamps)):
        priority = index + 1
        name = f"priority {priority}"
        alarms = [alarm for alarm in scope.register_map.alarms if alarm.fault.priority == priority]
        mask_rung, is_latched = lower_latch_test(scope, name, alarms)
        yield mask_rung
        yield make_rung(
            is_latched, Coil(scope.get_port(f"alarms.lamps.{index}", f"lamp for {name}"))
        )


def _make_alarm_rung(scope: Scope, alarm: Alarm, condition: Condition) -> Rung:
    comment = f"Alarm {alarm.code}, {alarm.name}"
    if alarm.fault.description:
        comment += f": {alarm.fault.description}"
    return make_rung(condition, Coil(scope.get_raised_bit(alarm.code)), comment=comment)


def _get_system_alarm(scope: Scope, fault: Fault) -> Alarm:
    return next(alarm for alarm in scope.register_map.alarms if alarm.fault is fault)


def _get_button_edge(scope: Scope, button_name: str) -> Variable:
    return scope.declare_bit(f"{button_name} pressed")


def _get_all_clear_condition(scope: Scope) -> Condition:
    latched_words = _list_alarm_words(scope, "latched")
    return make_and(*(Compare(word, Relation.EQ, 0) for word in latched_words))


def _compute_masks(scope: Scope, alarms: Iterable[Alarm]) -> list[int]:
    """Return the bits of `alarms` in each alarm word."""
    masks = [0] * scope.register_map.alarm_words
    for alarm in alarms:
        masks[alarm.word_index] |= alarm.mask
    return masks


def _list_alarm_words(scope: Scope, register_name: str) -> list[ArrayElement]:
    register = scope.get_register(register_name)
    return [register[index] for index in range(scope.register_map.alarm_words)]


def _pair_latched_with_acknowledged(scope: Scope) -> list[tuple[ArrayElement, ArrayElement]]:
    latched_words = _list_alarm_words(scope, "latched")
    return list(zip(latched_words, _list_alarm_words(scope, "acknowledged"), strict=True))
