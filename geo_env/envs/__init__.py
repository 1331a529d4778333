from geo_env.envs.live import GEOEnv

__all__ = ["GEOEnv"]
