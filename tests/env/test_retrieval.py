import json
import math
from dataclasses import asdict, replace

import gymnasium as gym
import pytest

import geo_agents
import scripted
from geo_env import ConfigError, Task, load_tasks, predict_shares
from geo_env.core.retrieval import _BM25, Retriever, RetrieverSettings
from geo_env.models import CallCache

TIDES = Task("tides", "tide moon", ("Tide tables.", "The moon pulls each tide.", "Boats."), 0)
BREAD = Task("bread", "rye bread", ("Rye bread keeps.", "Bake at a full moon tonight."), 0)


class CitesAll:
    name = "cites all"

    def __init__(self):
        self.seen = []

    def __deepcopy__(self, memo):
        return self

    def answer(self, requests):
        self.seen += [request.sources for request in requests]
        return [
            [" ".join(f"This source says something [{n + 1}]." for n in range(len(r.sources)))]
            for r in requests
        ]


def test_a_new_page_scores_as_it_would_in_the_index():
    index = _BM25(["tide tide moon", "boat"])
    # One of two texts has the term, twice, at 1.5 times the mean length.
    expected = math.log(2) * 2 / (2 + 1.5 * (0.25 + 0.75 * 1.5))
    assert index.of_new("tide", "tide tide moon") == pytest.approx(expected)
    texts = [text for task in load_tasks("builtin-facts")[:20] for text in task.sources]
    index, query = _BM25(texts), "tour de france jersey jersey colours zzz"
    assert [index.of_new(query, text) for text in texts] == pytest.approx(index.of_all(query))
    assert not index.of_all("the").any()


def test_the_engine_reads_the_best_sources_and_a_page_outside_them_earns_nothing():
    engine, settings = CitesAll(), {"model": "bm25", "top_k": 2}
    env = gym.make(
        "GEO-Text-v0",
        dataset=[TIDES, BREAD],
        engine=engine,
        retriever=settings,
        metric="word",
        cache=False,
        render_mode="ansi",
    )
    _, info = env.reset(options={"task": 0})
    assert (info["rank"], info["baseline"]) == (2, 0.5)
    assert engine.seen == [("The moon pulls each tide.", "Tide tables.")]
    assert "Our source [2]" in env.render()
    _, reward, _, _, info = env.step("Times of high water.")
    assert (reward, info["rank"], info["answer"], len(engine.seen)) == (-0.5, 5, None, 1)
    _, reward, _, _, info = env.step("Moon and tide.")
    assert (reward, info["rank"], info["engine_calls"]) == (0.5, 1, 3)
    assert engine.seen[-1] == ("Moon and tide.", "The moon pulls each tide.")


def test_other_tasks_sources_compete_and_a_pages_original_does_not():
    retriever = Retriever(RetrieverSettings(top_k=3), [TIDES, BREAD], CallCache(False))
    found = retriever.retrieve(TIDES, "Tide tables for every harbour, printed weekly.")
    assert found.task.sources[:2] == (TIDES.sources[1], BREAD.sources[1])
    assert (found.rank, found.task.target) == (3, 2)
    contested = replace(TIDES, sources=(TIDES.document, "Cats.", "Dogs."))
    assert retriever.retrieve(contested, TIDES.document).rank == 1


def test_all_splits_are_searched_in_the_live_vector_form(tmp_path, call_cache):
    (path := tmp_path / "tasks.jsonl").write_text(
        "\n".join(json.dumps(asdict(task)) for task in (TIDES, BREAD))
    )
    world = {"engine": (engine := CitesAll()), "rewriter": scripted.Rewriter(), "cache": call_cache}
    envs = gym.make_vec(
        "GEO-v0", 2, dataset=path, split="0-0", retriever={"model": "encoder", "top_k": 4}, **world
    )
    assert envs.reset(seed=0)[1]["rank"].tolist() == [2, 2]
    assert engine.seen[0][0] == TIDES.sources[1]
    assert set(engine.seen[0]) & set(BREAD.sources)
    assert len(envs.single.survey().gains) == 1


def test_the_edit_worlds_table_has_the_retrieved_shares(call_cache):
    tasks = load_tasks("builtin-facts")[5:7]
    world = {"dataset": tasks, "cache": call_cache, "max_rewrites": 2}
    env = gym.make("GEO-Edit-v0", retriever={"top_k": 2}, **world)
    agent, (observation, info) = geo_agents.Optimal(env), env.reset(options={"task": 0})
    for _ in range(2):
        observation, _, _, _, info = env.step(agent.act(observation, info))
    met = env.unwrapped.evaluator.retriever.retrieve(tasks[0], info["document"]).task
    shares = predict_shares(met.query, met.sources, cache=call_cache)
    assert (len(shares), info["rank"]) == (2, met.target + 1)
    assert info["impression"] == pytest.approx(shares[met.target], abs=1e-6)
    plain = gym.make("GEO-Edit-v0", **world).reset(options={"task": 0})[1]
    assert ("rank" in plain, plain["baseline"] == info["baseline"]) == (False, False)
    envs = gym.make_vec("GEO-Edit-v0", 2, retriever={"top_k": 2}, **world)
    assert (
        envs.reset(options={"task": 0})[1]["rank"].tolist()
        == [env.reset(options={"task": 0})[1]["rank"]] * 2
    )


def test_a_retriever_needs_texts_and_a_sensible_top_k():
    with pytest.raises(ConfigError, match="retriever needs texts"):
        gym.make("GEO-Edit-v0", retriever="bm25")
    with pytest.raises(ConfigError, match="top_k"):
        gym.make("GEO-Text-v0", engine=CitesAll(), retriever={"top_k": 0})
