from geo_env.strategies.descriptors import Descriptors, describe
from geo_env.strategies.genotype import Constraints, Format, Genotype, Instruction, Reasoning, Tone
from geo_env.strategies.pool import load_pool, pool_fingerprint
from geo_env.strategies.seeds import seed_strategies
from geo_env.strategies.strategy import Lineage, Strategy

__all__ = [
    "Constraints",
    "Descriptors",
    "Format",
    "Genotype",
    "Instruction",
    "Lineage",
    "Reasoning",
    "Strategy",
    "Tone",
    "describe",
    "load_pool",
    "pool_fingerprint",
    "seed_strategies",
]
