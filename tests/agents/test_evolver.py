import json
import math

import numpy as np
import pytest
import torch

import scripted
from geo_agents import LMEvolver
from geo_agents.agenticgeo.advantage import awr_weight, inversions, sibling_advantages
from geo_agents.search import OPERATORS
from geo_agents.search.proposals import Family, Move, Parents, propose_at_random
from geo_env import Genotype, State, seed_strategies

SEEDS = seed_strategies()
PARENTS = Parents(SEEDS[0], SEEDS[3])
TASK = scripted.make_tasks()[0]
STATE = State(task=TASK, text=TASK.document)


def test_advantages_are_equation_10():
    # The siblings' mean is 0.2, and only the loser gets its PND score.
    advantages = sibling_advantages([0.7, -0.1, 0.0], [9, 1.0, 9], 0.8)
    assert advantages == pytest.approx([0.54, 0.74, -0.16])
    assert inversions([0.7, -0.1, 0.0], advantages) == [True]


def test_weights_are_clipped():
    assert (awr_weight(1, 2, 20), awr_weight(1e6, 1, 20)) == pytest.approx((math.exp(0.5), 20))


def test_crossover_records_both_parents():
    child = PARENTS.breed(Move("cx_swap_T")).child
    assert child.genotype.tone == SEEDS[3].genotype.tone
    assert child.genotype.instruction == SEEDS[0].genotype.instruction
    assert child.lineage.parents == (SEEDS[0].id, SEEDS[3].id)
    assert (child.lineage.operators, child.lineage.generation) == (("cx_swap_T",), 1)


@pytest.mark.parametrize("operator", ["cx_swap_I", "cx_conflict_synthesis"])
def test_a_child_that_inherits_a_demand_for_facts_is_marked(operator):
    honest, *mates = seed_strategies()
    children = [Parents(honest, mate).breed(Move(operator)).child for mate in mates]
    assert [child.invents_facts for child in children] == [False] * 5 + [True] * 3


def test_symbolic_children_are_valid_new_and_reach_every_descriptor():
    rng, population, used = np.random.default_rng(0), list(SEEDS), set()
    for _ in range(100):
        parents = Parents(*(population[i] for i in rng.integers(len(population), size=2)))
        for proposal in propose_at_random(parents, 3, rng):
            action = json.loads(json.dumps(proposal.action))
            assert Genotype.model_validate(action["child_genotype"]) != parents.parent.genotype
            used.add(action["operator_id"])
            population.append(proposal.child)
    assert used == set(OPERATORS)
    columns = zip(*(strategy.descriptors for strategy in population), strict=True)
    assert all(len(set(column)) > 1 for column in columns)


def test_even_a_random_model_proposes_valid_children(tiny_model):
    proposals = LMEvolver(tiny_model).propose(STATE, PARENTS, 5)
    assert len({proposal.child.id for proposal in proposals} - {PARENTS.parent.id}) == 5


@pytest.mark.slow
def test_a_real_model_writes_phrases_of_its_own(small_model):
    proposals = LMEvolver(small_model).propose(STATE, PARENTS, 100)
    written = [p for p in proposals if OPERATORS[p.move.operator_id].free_text]
    assert any(p.move.value not in OPERATORS[p.move.operator_id].values for p in written)
    assert all(p.move.value in p.child.prompt for p in written)


def test_the_loss_is_equation_11_and_the_evolver_survives_saving(tiny_model, tmp_path):
    evolver = LMEvolver(tiny_model, lora_dropout=0)
    moves = (Move("cx_swap_T"), Move("mut_C_strengthen", "Be brief"))
    first, second = evolver.log_likelihood(STATE, PARENTS, moves).tolist()
    loss = evolver.learn([Family(STATE, PARENTS, moves, (1.0, -1.0))])
    assert loss == pytest.approx(-(math.e * first + second / math.e) / 2, rel=1e-4)
    evolver.save(tmp_path)
    torch.testing.assert_close(
        LMEvolver.load(tmp_path).log_likelihood(STATE, PARENTS, moves),
        evolver.log_likelihood(STATE, PARENTS, moves),
    )
