"""Where the names of earlier releases are now."""

MODULES = {
    "geo_env.recordings": {
        "geo_env.surrogate": "METRICS RECORDING_FILE Chain RecordedTask Recording Trial "
        "load_recording save_recording task_digest"
    },
    "geo_env.simulation": {
        "geo_env.surrogate": "CriticSpec FastCritic Pessimistic Simulator open_critic "
        "predict_shares",
        "geo_agents.racing": "Evidence Guess PooledCritic Spreads",
    },
    "geo_env.tables": {
        "geo_env.surrogate.tables": "ChainTree PredictedTable RecordedTable ShareTable fits"
    },
}
NAMES = {"geo_agents.racing": "PooledCritic"}
