# @package _global_
# What the study_* experiments share: five seeds, and little kept beyond the final analysis.
# `skillgeo analyze run=...` draws any one run's report.
gamma: 0.9
logs: 4
report: false
wandb:
  mode: disabled
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(5)
