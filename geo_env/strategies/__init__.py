from geo_env.strategies.descriptors import Descriptors, describe
from geo_env.strategies.edit_rule import EditRule
from geo_env.strategies.genotype import Constraints, Format, Genotype, Instruction, Reasoning, Tone
from geo_env.strategies.pool import load_pool, pool_fingerprint
from geo_env.strategies.seeds import edit_seeds, edit_strategy, seed_strategies
from geo_env.strategies.strategy import Lineage, Strategy

__all__ = [
    "Constraints",
    "Descriptors",
    "EditRule",
    "Format",
    "Genotype",
    "Instruction",
    "Lineage",
    "Reasoning",
    "Strategy",
    "Tone",
    "describe",
    "edit_seeds",
    "edit_strategy",
    "load_pool",
    "pool_fingerprint",
    "seed_strategies",
]
