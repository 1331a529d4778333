"""Where the names of earlier releases are now."""

MODULES = {
    "geo_agents.critic": {
        "geo_agents": "CriticSettings LMCritic",
        "geo_agents.search.ranking": "mean_gains ndcg ranking_quality",
        "geo_env": "Labelled",
    },
    "geo_agents.evolution": {
        "geo_agents": "CoEvolution EvolutionSettings EvolverSettings LMEvolver",
        "geo_agents.agenticgeo.coevolution": "Iteration",
        "geo_agents.racing.rounds": "Racing RacingSettings Round",
        "geo_agents.search.operators": "OPERATORS",
        "geo_agents.search.proposals": "Family Move Parents Proposal propose_at_random",
    },
}
