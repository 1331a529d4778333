# The gain as more and more rivals rewrite too.
base: default
agents: [seeds, agenticgeo]
arenas:
  one_rival: {competition: 1}
  two_rivals: {competition: 2}
  three_rivals: {competition: 3}
  four_rivals: {competition: 4}
