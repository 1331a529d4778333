from geo_env.envs.live import GEOEnv
from geo_env.envs.vector import GEOVectorEnv

__all__ = ["GEOEnv", "GEOVectorEnv"]
