# Figure 5.
base: default
sweeps:
  max_rewrites: [1, 2, 3, 4, 5]
  archive.capacity: [5, 15, 25, 35, 50]
