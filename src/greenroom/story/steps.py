"""The six steps. Each takes snapshots and returns new ones, and none stores or calls another."""

from greenroom.story.advance import Advanced, advance_world
from greenroom.story.casting import for_player
from greenroom.story.deal import Beat, Dealt, deal_beat
from greenroom.story.evidence import Evidence
from greenroom.story.narrative import Narrative, opening_narrative
from greenroom.story.options import choices
from greenroom.story.plan import Replanned, plan_cycle, rebranch
from greenroom.story.prepare import Prepared, prepare_turn
from greenroom.story.rules import opening_world, with_objectives_done
from greenroom.story.settle import Settlement, settle_event
from greenroom.story.stage import Stage, stage_of
from greenroom.story.world import Intent, World

__all__ = [
    "Advanced",
    "Beat",
    "Dealt",
    "Evidence",
    "Intent",
    "Narrative",
    "Prepared",
    "Replanned",
    "Settlement",
    "Stage",
    "World",
    "advance_world",
    "choices",
    "deal_beat",
    "for_player",
    "opening_narrative",
    "opening_world",
    "plan_cycle",
    "prepare_turn",
    "rebranch",
    "settle_event",
    "stage_of",
    "with_objectives_done",
]
