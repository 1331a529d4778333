"""The scale on which gains meet other terms."""

# A gain is about 0.05, while novelty and diversity run from 0 to 1 and would drown it.
# Eq. 5-11 and 22 therefore take gain x 10, the scale of the authors' critic.
REWARD_SCALE = 10.0
