# `geo audit` and `geo optimize`. Naming a rewriter's model turns rewording on beside facts.
engine: calibrated
rewriter: {batch_size: 5}
